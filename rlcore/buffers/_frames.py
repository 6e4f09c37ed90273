"""The frames that a ring's stacks are made of, each held once."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np
from torch import Tensor

from rlcore import _fast
from rlcore._fast import gather
from rlcore._fast.recycling import Recycler
from rlcore.buffers._arguments import Slots
from rlcore.buffers._columns import Array, ArrayColumn
from rlcore.buffers._layout import Field
from rlcore.buffers._storages import Storage

_LEAST_GROWTH = 16


class Placement(NamedTuple):
    """Where new frames will go, and what is free and in use once they are there."""

    ids: Slots
    rows: Any
    free: Slots
    used: int


class FramePool:
    """Frames by id. The ids below the storage's capacity are in one column, and the rest in a second that grows.

    A step brings one frame, so the second has only to hold what episodes' first stacks bring beyond that.
    """

    def __init__(self, field: Field, storage: Storage) -> None:
        self._field, self._storage, self._capacity = field, storage, storage.capacity
        self._main = storage._column(field, self._capacity)
        self._extra, self._room = storage._column(field, 0), 0
        self._free: Slots = np.empty(0, np.int64)
        self.used = 0
        """No id this high has been given out."""
        self._recycler = Recycler()

    def place(self, frames: Tensor, released: Slots) -> Placement:
        """Find room for `frames`, where the `released` ids may be used again. No frame changes until `put`."""
        free = np.concatenate([self._free, released])
        unused = np.arange(self.used, self.used + max(0, len(frames) - len(free)))
        ids = np.concatenate([np.sort(free[: len(frames)]), unused])
        self._reserve(self.used + len(unused))
        return Placement(ids, self._main.encode(frames, len(frames), 1), free[len(frames) :], self.used + len(unused))

    def put(self, placement: Placement) -> None:
        ids, rows, self._free, self.used = placement
        split = int(np.searchsorted(ids, self._capacity))
        self._main.put(ids[:split], rows[:split])
        if split < len(ids):
            self._extra.put(ids[split:] - self._capacity, rows[split:])

    def read(self, table: Array, slots: Slots) -> Tensor:
        """A copy of the stacks whose ids are `table[slots]`."""
        main, extra = self._main, self._extra
        wide = main.item_bytes >= gather.PIECE
        if not (type(main) is ArrayColumn and type(extra) is ArrayColumn and wide and _fast.enabled("gather")):
            return self._read_columns(table.take(slots, 0).astype(np.int64))
        stacks = self._recycler.empty((*slots.shape, table.shape[1], *self._field.shape), main.dtype)
        gather.copy_stacks(table, slots.ravel(), main.as_bytes(), extra.as_bytes(), stacks.ravel().view(np.uint8))
        return main.to_tensor(stacks)

    def _read_columns(self, ids: Slots) -> Tensor:
        beyond = (ids >= self._capacity).nonzero()
        if not beyond[0].size:
            return cast(Tensor, self._main.read(ids))
        frames: Tensor = self._main.read(np.minimum(ids, self._capacity - 1))
        self._extra.read_into(frames, beyond, ids[beyond] - self._capacity)
        return frames

    def dump(self) -> dict[str, Iterator[Array]]:
        inside = min(self.used, self._capacity)
        return {"main": self._main.dump(inside), "extra": self._extra.dump(self.used - inside)}

    def restore(self, blocks: dict[str, Iterator[Array]], used: int, held: Slots) -> None:
        """Take in what `dump` gave. `held` has every id that a stack refers to."""
        self._reserve(used)
        self.used = self._main.restore(blocks["main"]) + self._extra.restore(blocks["extra"])
        if self.used != used or not 0 <= held.min() <= held.max() < used:
            raise ValueError(f"its {self.used} frames of {self._field.key} are not those that its stacks refer to")
        self._free = np.setdiff1d(np.arange(used), held)

    def _reserve(self, size: int) -> None:
        needed = size - self._capacity
        if needed > self._room:
            room, filled = needed + needed // 4 + _LEAST_GROWTH, max(0, self.used - self._capacity)
            larger = self._storage._column(self._field, room)
            larger.write(0, larger.encode(self._extra.read(np.arange(filled)), filled, 1))
            self._extra, self._room = larger, room
