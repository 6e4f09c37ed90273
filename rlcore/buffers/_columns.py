"""The ways to hold one field of every item.

Host memory is handled as NumPy arrays, whose indexing costs a fraction of torch's at these sizes.
"""

import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rlcore import _fast
from rlcore._fast import gather
from rlcore.buffers._arguments import Slots
from rlcore.buffers._layout import Field

Array = NDArray[Any]

_BLOCK_BYTES = 1 << 24
_INTEGER_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Column(ABC):
    """Only `encode` may fail, so a write to several columns happens whole or not at all."""

    def __init__(self, field: Field) -> None:
        self.field = field
        self._carrier = field.dtype
        try:
            self.dtype = torch.empty(0, dtype=field.dtype, device="cpu").numpy().dtype
        except TypeError:  # NumPy has no bfloat16 or float8, so their bits travel as integers.
            self._carrier = _INTEGER_OF_SIZE[field.dtype.itemsize]
            self.dtype = torch.empty(0, dtype=self._carrier, device="cpu").numpy().dtype
        self.item_bytes = math.prod(field.shape) * field.dtype.itemsize

    def encode(self, tensor: Tensor, count: int, lead: int) -> Any:
        """The `count` items along the first `lead` axes of `tensor`, as the rows that `write` takes."""
        array = self._to_array(tensor)
        return array if lead == 1 else array.reshape(count, *array.shape[lead:])

    @abstractmethod
    def write(self, start: int, rows: Any) -> None: ...

    @abstractmethod
    def put(self, slots: Slots, rows: Any) -> None:
        """As `write`, to scattered slots."""

    @abstractmethod
    def read(self, slots: Slots) -> Any:
        """A copy of the items in `slots`, which has at least one axis."""

    def read_into(self, target: Tensor, places: tuple[Slots, ...], slots: Slots) -> None:
        """`target[places] = read(slots)`. NumPy copies whole rows, where torch would go byte by byte."""
        self._to_array(target)[places] = self._to_array(self.read(slots))

    @abstractmethod
    def dump(self, size: int) -> Iterator[Array]:
        """The first `size` items, in blocks small enough to save a buffer larger than memory."""

    def restore(self, blocks: Iterator[Array]) -> int:
        """Take in what `dump` gave, and count the items."""
        size = 0
        for block in blocks:
            if block.dtype != self.dtype or not self._fits(block.shape[1:]):
                raise ValueError(f"items of {block.dtype} {list(block.shape[1:])} do not fit {self.field}")
            self.write(size, self.encode(self.to_tensor(block), len(block), 1))
            size += len(block)
        return size

    def _fits(self, shape: tuple[int, ...]) -> bool:
        return shape == self.field.shape

    def _spans(self, size: int) -> Iterator[slice]:
        rows = max(1, _BLOCK_BYTES // max(1, self.item_bytes))
        return (slice(start, min(start + rows, size)) for start in range(0, size, rows))

    def _to_array(self, tensor: Tensor) -> Array:
        if self._carrier is not self.field.dtype:
            tensor = tensor.view(self._carrier)
        # `force` costs as much again, so it is kept for the tensors that need it.
        plain = tensor.is_cpu and not tensor.requires_grad and self.dtype.kind != "c"
        return tensor.numpy() if plain else tensor.numpy(force=True)

    def to_tensor(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._carrier is self.field.dtype else tensor.view(self.field.dtype)


class ArrayColumn(Column):
    """One array, in memory or over a mapped file."""

    def __init__(self, field: Field, capacity: int, memory: Any = None) -> None:
        super().__init__(field)
        self._array: Array = np.ndarray((capacity, *field.shape), self.dtype, memory)

    def as_bytes(self) -> NDArray[np.uint8]:
        """The memory itself, with a row for each item."""
        return np.ndarray((len(self._array), self.item_bytes), np.uint8, self._array)

    def write(self, start: int, rows: Array) -> None:
        self._array[start : start + len(rows)] = rows

    def put(self, slots: Slots, rows: Array) -> None:
        self._array[slots] = rows

    def read(self, slots: Slots) -> Tensor:
        if self.item_bytes not in gather.WORTHWHILE_BYTES or not _fast.enabled("gather"):
            return self.to_tensor(self._array.take(slots, 0))
        rows = np.empty(slots.shape + self.field.shape, self.dtype)
        gather.copy_rows(self.as_bytes(), slots.ravel(), rows.ravel().view(np.uint8))
        return self.to_tensor(rows)

    def dump(self, size: int) -> Iterator[Array]:
        return (self._array[span] for span in self._spans(size))


class DeviceColumn(Column):
    """One tensor on an accelerator."""

    def __init__(self, field: Field, capacity: int, device: torch.device) -> None:
        super().__init__(field)
        with torch.inference_mode(False):  # Or a first write in inference mode would forbid later ones.
            self._tensor = torch.empty((capacity, *field.shape), dtype=field.dtype, device=device)

    def encode(self, tensor: Tensor, count: int, lead: int) -> Tensor:
        return tensor.detach().to(self._tensor.device).reshape(count, *self.field.shape)

    def write(self, start: int, rows: Tensor) -> None:
        self._tensor[start : start + len(rows)] = rows

    def put(self, slots: Slots, rows: Tensor) -> None:
        self._tensor[torch.from_numpy(slots)] = rows

    def read(self, slots: Slots) -> Tensor:
        return self._tensor[torch.from_numpy(slots)]

    def read_into(self, target: Tensor, places: tuple[Slots, ...], slots: Slots) -> None:
        target[tuple(map(torch.from_numpy, places))] = self.read(slots)

    def dump(self, size: int) -> Iterator[Array]:
        return (self._to_array(self._tensor[span]) for span in self._spans(size))


class _GrowingColumn(Column):
    """A list that grows as the ring fills, so unused capacity costs nothing."""

    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self._items: list[Any] = []

    def write(self, start: int, rows: list[Any]) -> None:
        # A write longer than the ring can begin beyond the list's end, and then wraps to fill the gap.
        self._items.extend([None] * (start - len(self._items)))
        self._items[start : start + len(rows)] = rows

    def put(self, slots: Slots, rows: list[Any]) -> None:
        for slot, row in zip(slots.tolist(), rows, strict=True):
            self.write(slot, [row])


class ListColumn(_GrowingColumn):
    """An array per item, each of any size."""

    def encode(self, tensor: Tensor, count: int, lead: int) -> list[Any]:
        return list(super().encode(tensor, count, lead).copy())

    def read(self, slots: Slots) -> Tensor | list[Any]:
        """Items that cannot be stacked come as lists, nested like `slots`."""
        items = [self._items[slot] for slot in slots.ravel().tolist()]
        try:
            stacked = np.array(items, self.dtype)
        except ValueError:
            if slots.ndim > 1:
                return [self.read(row) for row in slots]
            return [self.to_tensor(item.copy()) for item in items]
        return self.to_tensor(stacked.reshape(slots.shape + (stacked.shape[1:] if items else self.field.shape)))

    def dump(self, size: int) -> Iterator[Array]:
        for span in self._spans(size):
            for _, alike in groupby(self._items[span], key=np.shape):
                yield np.array(list(alike), self.dtype)

    def _fits(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == len(self.field.shape)


class CompressedColumn(_GrowingColumn):
    """A zlib stream per item."""

    def __init__(self, field: Field, level: int) -> None:
        super().__init__(field)
        self._level = level

    def encode(self, tensor: Tensor, count: int, lead: int) -> list[bytes]:
        rows = super().encode(tensor, count, lead)
        return [zlib.compress(np.ascontiguousarray(row).data, self._level) for row in rows]

    def read(self, slots: Slots) -> Tensor:
        array = np.empty(slots.shape + self.field.shape, self.dtype)
        rows = array.reshape(-1).view(np.uint8).reshape(slots.size, self.item_bytes)
        for row, slot in zip(rows, slots.ravel().tolist(), strict=True):
            row.data[:] = zlib.decompress(self._items[slot], bufsize=self.item_bytes)
        return self.to_tensor(array)

    def dump(self, size: int) -> Iterator[Array]:
        """The streams as they are: for each block, where each one ends, then their bytes."""
        for span in self._spans(size):
            yield np.cumsum([len(stream) for stream in self._items[span]])
            yield np.frombuffer(b"".join(self._items[span]), np.uint8)

    def restore(self, blocks: Iterator[Array]) -> int:
        for ends, joined in zip(blocks, blocks, strict=True):
            self._items.extend(joined[start:end].tobytes() for start, end in pairwise([0, *ends.tolist()]))
        return len(self._items)
