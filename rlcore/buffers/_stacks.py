"""An observation that is a stack of frames, and the next one, stored as the ids of their frames."""

from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from rlcore.buffers._arguments import Flags, Slots, as_bytes
from rlcore.buffers._batch import Batch, Key, describe
from rlcore.buffers._columns import Array, ArrayColumn
from rlcore.buffers._frames import FramePool, Placement
from rlcore.buffers._layout import Field
from rlcore.buffers._links import NONE
from rlcore.buffers._storages import Storage


class StackColumn(ArrayColumn):
    """It is written, saved and restored as ids `[frames]`, and read as stacks."""

    def __init__(self, key: Key, size: int, capacity: int, pool: FramePool) -> None:
        super().__init__(Field(key, (size,), torch.int32), capacity)
        self._pool = pool

    def ids(self, slots: Slots) -> Slots:
        return self._array.take(slots, 0).astype(np.int64)

    def read(self, slots: Slots) -> Tensor:
        return self._pool.read(self._array, slots)


class Arrival(NamedTuple):
    """Where a write's steps go. Of a write longer than the ring, only the last steps are kept."""

    skipped: int
    slots: Slots
    """Of each kept step."""
    previous: Slots
    """The slot of each kept step's predecessor, or NONE if it has none that outlasts the write."""
    ends: Flags
    """Whether each kept step ends an episode."""
    overwritten: Slots


class StackWrite(NamedTuple):
    ids: dict[Key, Tensor]
    """What the two columns store in place of the stacks."""
    placement: Placement
    changes: tuple[Slots, Slots]
    """The ids of the frames that the new stacks refer to, and of those that the overwritten ones did."""


class Stacks:
    """A step shares frames with its predecessor and between its own two stacks. A frame stays while any refers to it.

    So every stored step reads back exactly as it was written, even after its predecessors are overwritten.
    """

    def __init__(self, field: Field, storage: Storage) -> None:
        self._field, self._size = field, field.shape[0]
        self.pool = FramePool(field._replace(shape=field.shape[1:]), storage)
        keys = (field.key, ("next", *field.key))
        self.columns = {key: StackColumn(key, self._size, storage.capacity, self.pool) for key in keys}
        self._capacity = storage.capacity
        self._references = np.zeros(storage.capacity, np.int32)

    def inspect(self, batch: Batch, arrival: Arrival) -> StackWrite:
        """Work out a write, or refuse it. No stored step changes."""
        count, size = len(arrival.slots), self._size
        stacks = [self._kept(batch, key, arrival.skipped) for key in self.columns]
        new = np.split(self._new_frames(stacks, arrival), 2, axis=1)
        picks = [torch.from_numpy(np.flatnonzero(flags)).to(stacks[0].device) for flags in new]
        frames = torch.cat([each.flatten(0, 1).index_select(0, at) for each, at in zip(stacks, picks, strict=True)])

        dropped = self._ids(arrival.overwritten).ravel()
        candidates, times = np.unique(dropped, return_counts=True)
        placement = self.pool.place(frames, released=candidates[self._references[candidates] == times])
        self._reserve(placement.used)

        table = np.full((arrival.skipped + count, 2 * size), NONE)
        ids = table[arrival.skipped :]
        ids[:, :size][new[0]], ids[:, size:][new[1]] = np.split(placement.ids, [len(picks[0])])
        # A predecessor's place among the kept steps is `count` or more if it came with an earlier write.
        places = np.where(arrival.previous == NONE, NONE, (arrival.previous - arrival.slots[0]) % self._capacity)
        resumed = places >= count
        ids[resumed, :size] = self._ids(arrival.previous[resumed])[:, size:]
        _share_frames(ids, places)
        halves = torch.from_numpy(table.astype(np.int32)).view(*batch.shape, 2, size).unbind(-2)
        return StackWrite(dict(zip(self.columns, halves, strict=True)), placement, (ids.ravel(), dropped))

    def record(self, write: StackWrite) -> None:
        self.pool.put(write.placement)
        added, dropped = write.changes
        np.add.at(self._references, added, np.int32(1))
        np.subtract.at(self._references, dropped, np.int32(1))

    def restore(self, blocks: dict[str, Iterator[Array]], used: int, size: int) -> None:
        """Take in the frames, once the columns hold the ids of their `size` items."""
        held = self._ids(np.arange(size)).ravel()
        self.pool.restore(blocks, used, held)
        self._references = np.bincount(held, minlength=max(used, self._capacity)).astype(np.int32)

    def _ids(self, slots: Slots) -> Slots:
        """`[len(slots), 2 × frames]`: the observation's, then the next observation's."""
        return np.concatenate([column.ids(slots) for column in self.columns.values()], axis=1)

    def _kept(self, batch: Batch, key: Key, skipped: int) -> Tensor:
        tensor = batch.tensors[key]
        if key in batch.uneven or (tensor.shape, tensor.dtype) != (batch.shape + self._field.shape, self._field.dtype):
            shape = list(self._field.shape)
            raise ValueError(f"with frame_stack, every {describe(key)} must be {self._field.dtype} {shape}")
        return tensor.detach().reshape(-1, *self._field.shape)[skipped:]

    def _new_frames(self, stacks: list[Tensor], arrival: Arrival) -> Flags:
        """`[steps, 2 × frames]`, true for each frame that `_share_frames` could not find elsewhere."""
        size = self._size
        now, then = (as_bytes(each, 2).reshape(len(each), size, -1) for each in stacks)
        jumps = (now[:, 1:] != then[:, :-1]).any((1, 2))
        if (jumps & ~arrival.ends).any():
            key, following = map(describe, self.columns)
            raise ValueError(
                f"frame_stack={size} needs {following} to be {key} without its first frame and with a new last one, "
                f"but it is not; stack the frames in the env, with FrameStack({size}) as the last transform"
            )
        new = np.zeros((len(now), 2 * size), np.bool_)
        starts = arrival.previous == NONE
        new[starts, 0] = True
        new[starts, 1:size] = (now[starts, 1:] != now[starts, :-1]).any(-1)
        new[jumps, size:] = True
        new[:, -1] = True
        return new

    def _reserve(self, used: int) -> None:
        if (lacking := used - len(self._references)) > 0:
            self._references = np.pad(self._references, (0, lacking + used // 64))


@numba.njit(cache=True, boundscheck=True)
def _share_frames(ids: Slots, previous: Slots) -> None:
    """Fill the gaps in `ids`, `[steps, 2 × frames]`. `previous` gives the row of each step's predecessor."""
    size = ids.shape[1] // 2
    for step in range(ids.shape[0]):
        for place in range(2 * size):
            if ids[step, place] != NONE:
                continue
            if place >= size:  # The next stack is this one, moved on by a frame.
                ids[step, place] = ids[step, place - size + 1]
            elif previous[step] != NONE:  # This stack is the predecessor's next one.
                ids[step, place] = ids[previous[step], size + place]
            else:  # An episode's first stack repeats a frame.
                ids[step, place] = ids[step, place - 1]
