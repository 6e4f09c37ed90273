"""Where a buffer keeps its items. A storage is a set of choices; the buffer owns the memory it allocates."""

import math
import mmap
import os
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch

from rlcore.buffers._arguments import whole_number
from rlcore.buffers._columns import Array, ArrayColumn, Column, CompressedColumn, DeviceColumn, ListColumn
from rlcore.buffers._layout import Field

# Below this size zlib's fixed cost, in time and in bytes, outweighs what it saves.
_SMALLEST_COMPRESSED_BYTES = 512
_CPU = torch.device("cpu")


class Storage(ABC):
    _ragged: ClassVar[bool] = False

    def __init__(self, capacity: int) -> None:
        self._capacity = whole_number("capacity", capacity)
        self._device = _CPU

    @property
    def capacity(self) -> int:
        """How many items are held before the oldest are overwritten."""
        return self._capacity

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self._settings().items())
        return f"{type(self).__name__}({self._capacity}{settings})"

    def _settings(self) -> dict[str, Any]:
        """The constructor's keyword arguments, as JSON can hold them."""
        return {}

    def _to_device(self, array: Array) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._device == _CPU else tensor.to(self._device)

    @abstractmethod
    def _column(self, field: Field, capacity: int) -> Column: ...


class TensorStorage(Storage):
    """One contiguous block per field on `device`, allocated at the first write."""

    def __init__(self, capacity: int, *, device: torch.device | str | int = "cpu") -> None:
        super().__init__(capacity)
        self._device = torch.device(device)

    def _settings(self) -> dict[str, Any]:
        return {"device": str(self._device)}

    def _column(self, field: Field, capacity: int) -> Column:
        if self._device.type == "cpu":
            return ArrayColumn(field, capacity)
        return DeviceColumn(field, capacity, self._device)


class MemmapStorage(Storage):
    """One mapped file per field, in `directory` or the system's temporary folder.

    The files have no name, so their space is freed however the process ends. `ReplayBuffer.save` keeps data.
    """

    def __init__(self, capacity: int, *, directory: str | os.PathLike[str] | None = None) -> None:
        super().__init__(capacity)
        self._directory = None if directory is None else Path(directory).expanduser().absolute()

    def _settings(self) -> dict[str, Any]:
        return {"directory": self._directory and str(self._directory)}

    def _column(self, field: Field, capacity: int) -> Column:
        size = max(1, capacity * math.prod(field.shape) * field.dtype.itemsize)
        if self._directory is not None:
            self._directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self._directory) as file:
            try:
                _reserve(file.fileno(), size)
            except OSError as error:
                folder = self._directory or tempfile.gettempdir()
                raise OSError(error.errno, f"cannot reserve {size:,} bytes in {folder}: {error.strerror}") from None
            return ArrayColumn(field, capacity, mmap.mmap(file.fileno(), size))


def _reserve(descriptor: int, size: int) -> None:
    # Writing to a sparse mapping on a full disk kills the process with SIGBUS, so claim the space now.
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, size)
    else:
        os.ftruncate(descriptor, size)


class ListStorage(Storage):
    """A list that grows with the items, whose tensors may differ in size from one item to the next."""

    _ragged = True

    def _column(self, field: Field, capacity: int) -> Column:
        return ListColumn(field)


class CompressedStorage(Storage):
    """For pixels: each field of 512 bytes or more is compressed item by item, without loss.

    `level` is zlib's, from 1 (fastest) to 9 (smallest).
    """

    def __init__(self, capacity: int, *, level: int = 1) -> None:
        super().__init__(capacity)
        self._level = whole_number("level", level)
        if self._level > 9:
            raise ValueError(f"level must be from 1 to 9, not {level}")

    def _settings(self) -> dict[str, Any]:
        return {"level": self._level}

    def _column(self, field: Field, capacity: int) -> Column:
        if math.prod(field.shape) * field.dtype.itemsize < _SMALLEST_COMPRESSED_BYTES:
            return ArrayColumn(field, capacity)
        return CompressedColumn(field, self._level)
