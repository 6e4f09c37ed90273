"""Sampling consecutive steps of one trajectory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlcore.buffers._arguments import State, whole_number
from rlcore.buffers._batch import Batch, Key
from rlcore.buffers._chains import Chains
from rlcore.buffers._links import Linker, Links
from rlcore.buffers._samplers import Draw, Sampler, uniform_below


class SliceSampler(Sampler):
    """Samples of shape `[batch_size, slice_len]`, each row consecutive steps of one episode.

    Every whole slice in the buffer is equally likely. A step follows the last one written with its trajectory
    id, unless that one ended an episode, so a slice may span several writes. Without ids, each row of an
    `[envs, time]` batch continues the same row of the write before, and `[n]` batches form one stream.
    A step continues an earlier write only if its observation is the one that the earlier step led to.

    `traj_key` defaults to "traj_id" or TorchRL's ("collector", "traj_ids"), and `done_key` to the flags under
    "next", where the items have them. Ids or flags are needed.
    """

    def __init__(
        self,
        slice_len: int,
        *,
        traj_key: str | Sequence[str] | None = None,
        done_key: str | Sequence[str] | None = None,
    ) -> None:
        self._length = whole_number("slice_len", slice_len)
        self._traj_key, self._done_key = _as_key(traj_key), _as_key(done_key)

    def _settings(self) -> dict[str, Any]:
        return {"slice_len": self._length, "traj_key": self._traj_key, "done_key": self._done_key}

    def _reset(self, capacity: int) -> None:
        if self._length > capacity:
            raise ValueError(f"a slice of {self._length} steps cannot fit a storage of capacity {capacity}")
        self._chains = Chains(capacity, self._length)
        self._linker = Linker(capacity, "SliceSampler", self._traj_key, self._done_key)

    def _inspect(self, batch: Batch, first: int) -> Links:
        return self._linker.inspect(batch, first)

    def _record(self, first: int, count: int, inspected: Links) -> None:
        self._linker.record(first, inspected)
        self._chains.append(first, inspected.previous)

    def _draw(self, count: int, size: int, rng: np.random.Generator) -> Draw:
        if not self._chains.count:
            raise ValueError(f"no episode among the buffer's {size} items has {self._length} steps in a row")
        return self._chains.slices(uniform_below(self._chains.count, count, rng)), None

    def _state(self) -> State:
        counts = np.array([self._chains.count, self._linker.rows], np.int64)
        return {"table": self._chains.table, "counts": counts, **self._linker.state()}

    def _restore(self, state: State, size: int) -> None:
        self._chains.table[...] = state["table"]
        self._chains.count, rows = state["counts"].tolist()
        self._linker.restore(state, rows)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_tails" in state:  # A released pickle keeps the linker's state in the sampler itself.
            self._linker = Linker(state["_capacity"], "SliceSampler", self._traj_key, self._done_key)
            self._linker.rows, self._linker.tails = vars(self).pop("_rows"), vars(self).pop("_tails")


def _as_key(key: str | Sequence[str] | None) -> Key | None:
    if key is None:
        return None
    return (key,) if isinstance(key, str) else tuple(key)
