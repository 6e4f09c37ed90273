"""Which step each newly written step follows.

Steps are numbered as written, and number k is in slot k % capacity.
"""

import math
import warnings
import zlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlcore.buffers._arguments import Flags, Slots, State, as_array, as_bytes
from rlcore.buffers._batch import BARE, Batch, Key, describe

NONE = -1

_USUAL_ID_KEYS = (("traj_id",), ("collector", "traj_ids"))
_USUAL_END_KEYS = (("next", "done"), ("next", "terminated"), ("next", "truncated"))
_OBSERVATION_NAMES = ("observation", "pixels")
_RAW_PREFIX = "raw_observation"
_FIRST_STEP = ("is_init",)
_BROKEN_WRITES_TO_WARN = 10
_CRC_RANGE = 2**32


class Links(NamedTuple):
    """What a write changes. The arrays have an entry for each of its steps."""

    previous: Slots
    """The number of the step that each new one follows, or NONE."""
    altered: Flags
    """Whether a step's observation was normalised anew since the step that it follows led to it."""
    ends: Flags
    tails: dict[int, tuple[int, int] | None]
    """The new tail of each trajectory in the write, or None if it has ended."""
    rows: int
    """0, unless row numbers stand in for ids."""
    broken_writes: int
    """In how many writes in a row, up to this one, most resumed trajectories did not go on where they stopped."""


class Linker:
    """Follows the writes to one ring. `user` is what its errors say needs the links.

    A step follows the last one written with its trajectory id, unless that one ended an episode or, being of an
    earlier write, led to another observation. Without ids, a step's row in the batch is its id.
    """

    _broken_writes = 0

    def __init__(self, capacity: int, user: str, traj_key: Key | None = None, done_key: Key | None = None) -> None:
        self._capacity, self._user = capacity, user
        self._traj_key, self._done_key = traj_key, done_key
        self.rows = 0
        self.tails: dict[int, tuple[int, int]] = {}
        """Of each unfinished trajectory: its latest step's number, and the fingerprint of what that step led to."""

    def inspect(self, batch: Batch, first: int) -> Links:
        """The links of the steps numbered from `first`, or an error. It changes nothing."""
        ids, ends, rows = self._marks(batch)
        # Within a run of one id and no end, a step follows its neighbour. Only a run's head is looked up.
        lasts = np.append(np.flatnonzero((ids[1:] != ids[:-1]) | ends[:-1]), len(ids) - 1)
        previous, head = np.arange(first - 1, first + len(ids) - 1), 0
        earlier = self.tails if rows == self.rows else {}
        latest: dict[int, int] = {}
        resumed: dict[int, tuple[int, int]] = {}
        for last, trajectory, ended in zip(lasts.tolist(), ids[lasts].tolist(), ends[lasts].tolist(), strict=True):
            if trajectory not in latest and trajectory in earlier:
                resumed[head] = earlier[trajectory]
            previous[head] = latest.get(trajectory, NONE)
            latest[trajectory] = NONE if ended else first + last
            head = last + 1

        if _FIRST_STEP in batch.tensors and _FIRST_STEP not in batch.uneven:
            starts = np.asarray(as_array(batch.tensors[_FIRST_STEP]).reshape(len(ids), -1).any(-1))
            previous[starts] = NONE
            resumed = {head: tail for head, tail in resumed.items() if not starts[head]}

        # A reset between two writes may leave no flag, and a new collector uses the same ids again.
        altered, broken = np.zeros(len(ids), np.bool_), 0
        for head, fingerprint in _fingerprints(batch, (), list(resumed)).items():
            number, expected = resumed[head]
            (raw, seen), (expected_raw, expected_seen) = divmod(fingerprint, _CRC_RANGE), divmod(expected, _CRC_RANGE)
            if seen == expected_seen or (raw and raw == expected_raw):
                previous[head], altered[head] = number, seen != expected_seen
            else:
                broken += 1
        broken_writes = self._count_broken_writes(broken, len(resumed))

        unfinished = [number - first for number in latest.values() if number != NONE]
        led_to = _fingerprints(batch, ("next",), unfinished)
        tails = {each: None if at == NONE else (at, led_to[at - first]) for each, at in latest.items()}
        return Links(previous, altered, ends, tails, rows, broken_writes)

    def record(self, first: int, links: Links) -> None:
        self._broken_writes = links.broken_writes
        if links.rows != self.rows:
            self.rows, self.tails = links.rows, {}
        for trajectory, tail in links.tails.items():
            if tail is None:
                self.tails.pop(trajectory, None)
            else:
                self.tails[trajectory] = tail
        if len(self.tails) > 2 * self._capacity:
            oldest = first + len(links.previous) - self._capacity
            self.tails = {trajectory: tail for trajectory, tail in self.tails.items() if tail[0] >= oldest}

    def state(self) -> State:
        return {"tails": np.array([(each, *tail) for each, tail in self.tails.items()], np.int64).reshape(-1, 3)}

    def restore(self, state: State, rows: int) -> None:
        self.rows = rows
        self.tails = {each: (number, checksum) for each, number, checksum in state["tails"].tolist()}

    def _count_broken_writes(self, broken: int, resumed: int) -> int:
        if 2 * broken <= resumed:
            return 0 if resumed else self._broken_writes
        if self._broken_writes + 1 == _BROKEN_WRITES_TO_WARN:
            warnings.warn(
                f"in {_BROKEN_WRITES_TO_WARN} writes in a row, most trajectories did not start from the observation "
                f"that their last step led to, so for {self._user} they end with each write; if a normaliser changes "
                "between writes, store 'raw_observation' too, with ObservationNorm(keep_raw=True); if the envs are "
                "reset between writes, mark their first steps with 'is_init'",
                stacklevel=7,  # The caller of `extend`, which torch wraps.
            )
        return self._broken_writes + 1

    def _marks(self, batch: Batch) -> tuple[Slots, Flags, int]:
        """Each step's trajectory id and end flag, in the order they are stored, and `Links.rows`."""
        if BARE in batch.tensors:
            raise TypeError(f"{self._user} needs TensorDicts, to read trajectory ids or done flags from")
        id_keys = self._present(batch, self._traj_key, _USUAL_ID_KEYS)
        end_keys = self._present(batch, self._done_key, _USUAL_END_KEYS)
        if not id_keys and not end_keys:
            raise ValueError(
                f"{self._user} finds neither 'traj_id' nor ('next', 'done') in the items; add one of them, "
                "or name their trajectory ids with SliceSampler's traj_key, or their end flags with its done_key"
            )
        count = math.prod(batch.shape)
        ends = np.zeros(count, np.bool_)
        for key in end_keys:
            ends |= per_step(batch, key, self._user) != 0
        if not id_keys:
            rows = math.prod(batch.shape[:-1])
            return np.arange(rows).repeat(count // rows), ends, rows
        ids = per_step(batch, id_keys[0], self._user)
        if ids.dtype.kind not in "iu":
            raise TypeError(f"the trajectory ids {describe(id_keys[0])} must be integers, not {ids.dtype}")
        return ids.astype(np.int64, copy=False), ends, 0

    def _present(self, batch: Batch, chosen: Key | None, usual: Sequence[Key]) -> list[Key]:
        if chosen is None:
            return [key for key in usual if key in batch.tensors]
        require(batch, chosen, self._user)
        return [chosen]


def observation_keys(keys: Collection[Key]) -> list[Key]:
    """The observations that the items have both at their root and under "next"."""
    return sorted(key for key in keys if key and key[0] in _OBSERVATION_NAMES and ("next", *key) in keys)


def _raw_keys(batch: Batch) -> list[Key]:
    """What tells observations apart however they were normalised, or nothing if a float one may lack a raw copy."""
    keys = batch.tensors
    raw = sorted(key for key in keys if key[0].startswith(_RAW_PREFIX) and ("next", *key) in keys)
    if not raw:
        return []
    seen = observation_keys(keys)
    exact = [key for key in seen if not keys[key].is_floating_point()]
    return raw + exact if len(raw) + len(exact) >= len(seen) else []


def cut_at_gaps(batch: Batch, first: int, links: Links) -> None:
    """Unlink each step whose predecessor is in this same write, but led to another observation.

    That is so where the rows of a batch without ids were laid end to end, or where steps were filtered out.
    If it is so for most steps, the batch is not what its shape says, and a warning tells the user.
    """
    later = np.flatnonzero(links.previous >= first)
    earlier = links.previous[later] - first
    gaps = _differ(batch, observation_keys(batch.tensors), later, earlier)
    if gaps.any() and (raw := _raw_keys(batch)):
        links.altered[later[gaps]] = True
        gaps &= _differ(batch, raw, later, earlier)
    links.previous[later[gaps]] = NONE
    if 2 * np.count_nonzero(gaps) > later.size:
        warnings.warn(
            "most steps of this batch do not start from the observation that the step before them led to, so their "
            "returns sum one reward and their stacks share no frames; write [envs, time] batches, such as "
            "batch.unsqueeze(1) for one step of several envs, or give the steps a 'traj_id'",
            stacklevel=6,  # The caller of `extend`, which torch wraps.
        )


def _differ(batch: Batch, keys: Sequence[Key], later: Slots, earlier: Slots) -> Flags:
    """Whether each `later` step has other values under `keys` than its `earlier` one has under "next"."""
    differ = np.zeros(later.size, np.bool_)
    for key in keys if later.size else ():
        following = ("next", *key)
        if key in batch.uneven or following in batch.uneven:
            found, led_to = _checksums(batch, [key], later.tolist()), _checksums(batch, [following], earlier.tolist())
            differ |= np.not_equal(list(found.values()), list(led_to.values()))
        else:
            starts, ends = (as_bytes(batch.tensors[each], len(batch.shape)) for each in (key, following))
            if starts.shape != ends.shape:
                raise ValueError(f"{describe(key)} and {describe(following)} differ in their shape or dtype")
            differ |= (starts[later] != ends[earlier]).any(-1)
    return differ


def require(batch: Batch, key: Key, user: str) -> None:
    if key not in batch.tensors:
        found = ", ".join(map(describe, batch.tensors))
        raise ValueError(f"{user} needs {describe(key)}, but the items have only {found}")


def per_step(batch: Batch, key: Key, user: str) -> NDArray[Any]:
    """The one number that each step has under `key`, in the order of storing."""
    values = as_array(batch.tensors[key])
    if values.size != math.prod(batch.shape) or key in batch.uneven:
        shape = list(values.shape[len(batch.shape) :])
        raise ValueError(f"{user} needs one value of {describe(key)} per step, not {shape}")
    return values.ravel()


def _fingerprints(batch: Batch, under: Key, steps: list[int]) -> dict[int, int]:
    """An int64 for each of `steps`: a CRC of its observations in the low half, and of any raw ones in the high half."""
    seen = _checksums(batch, [(*under, *key) for key in observation_keys(batch.tensors)], steps)
    raw = _checksums(batch, [(*under, *key) for key in _raw_keys(batch)], steps)
    return {step: raw[step] // 2 * _CRC_RANGE + seen[step] for step in steps}


def _checksums(batch: Batch, keys: Sequence[Key], steps: list[int]) -> dict[int, int]:
    """A CRC of the values under `keys` at each of `steps`, which count in the order of storing."""
    checksums = dict.fromkeys(steps, 0)
    for key in keys if steps else ():
        if key in batch.uneven:
            rows: Any = [as_array(batch.uneven[key][step]) for step in steps]
        else:
            tensor = batch.tensors[key] if batch.shape else batch.tensors[key][None]
            source: Any = as_array(tensor) if tensor.is_cpu else tensor
            rows = as_array(source[np.unravel_index(steps, batch.shape or 1)])
        for step, row in zip(steps, rows, strict=True):
            checksums[step] = zlib.crc32(row.tobytes(), checksums[step])
    return checksums
