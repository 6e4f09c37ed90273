"""The items of a buffer: a column per field, overwritten oldest first."""

import math
from typing import Any

import torch
from torch import Tensor

from rlcore.buffers._arguments import Slots
from rlcore.buffers._batch import Batch
from rlcore.buffers._columns import Column
from rlcore.buffers._layout import Layout
from rlcore.buffers._storages import Storage


class Ring:
    """`written` counts every item ever written, and item number k is in slot k % capacity."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.layout: Layout | None = None
        self.columns: list[Column] = []
        self.written = 0

    def __len__(self) -> int:
        return min(self.written, self.storage._capacity)

    def allocate(self, layout: Layout) -> list[Column]:
        return [self.storage._column(field, self.storage.capacity) for field in layout.fields]

    def write(self, batch: Batch) -> None:
        """Store a batch that is not empty, or raise and change nothing."""
        self._store(batch, *self._accept(batch))

    def _accept(self, batch: Batch) -> tuple[Layout, list[Column], list[Tensor]]:
        """The layout, its columns and the batch's tensor for each. A first write fixes them only once stored."""
        layout = self.layout or Layout.of(batch)
        tensors = layout.match(batch, ragged=self.storage._ragged)
        return layout, self.columns or self.allocate(layout), tensors

    def _store(self, batch: Batch, layout: Layout, columns: list[Column], tensors: list[Tensor]) -> None:
        count, lead, capacity = math.prod(batch.shape), len(batch.shape), self.storage._capacity
        encoded = [column.encode(tensor, count, lead) for column, tensor in zip(columns, tensors, strict=True)]
        for key, items in batch.uneven.items():
            position = [field.key for field in layout.fields].index(key)
            encoded[position] = [columns[position].encode(item, 1, 0)[0] for item in items]

        skipped = max(0, count - capacity)
        start = (self.written + skipped) % capacity
        wrap = skipped + capacity - start
        for column, rows in zip(columns, encoded, strict=True):
            if count <= wrap and not skipped:
                column.write(start, rows)
            else:
                column.write(start, rows[skipped:wrap])
                column.write(0, rows[wrap:])
        self.layout, self.columns = layout, columns
        self.written += count

    def read(self, slots: Slots, extra: dict[str, Tensor]) -> Any:
        """A copy of the items in `slots`, in its shape. A TensorDict also gets the `extra` entries."""
        if self.layout is None:
            raise IndexError("the buffer is empty")
        if not slots.ndim:
            return self.read(slots[None], extra)[0]
        return self._build(self.layout, [column.read(slots) for column in self.columns], slots, extra)

    def sample(self, slots: Slots, extra: dict[str, Tensor]) -> Any:
        """What a draw of `slots` gives."""
        return self.read(slots, extra)

    def _build(self, layout: Layout, tensors: list[Any], slots: Slots, extra: dict[str, Tensor]) -> Any:
        if self.storage._ragged and any(isinstance(tensor, list) for tensor in tensors):
            return layout.build_ragged(tensors, torch.Size(slots.shape), extra)
        return layout.build(tensors, torch.Size(slots.shape), extra)
