"""Memory for a draw's stacks of frames, from earlier draws that are finished with."""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlcore import _fast

# The allocator reuses smaller blocks by itself, and larger ones are too much to keep idle.
_RECYCLED_BYTES = range(2**20, 2**26)


class Recycler:
    """Uninitialised arrays. A large block fresh from the system costs more in page faults than it does to fill.

    A block is used again only once its array is gone, which every view and tensor of it keeps alive.
    """

    def __init__(self) -> None:
        self._spare: deque[NDArray[np.uint8]] = deque(maxlen=2)  # An observation and the next one.

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        if size not in _RECYCLED_BYTES or not _fast.enabled("recycling"):
            return np.empty(shape, dtype)
        block = self._spare.pop() if self._spare else None
        if block is None or block.size != size:
            block = np.empty(size, np.uint8)
        # Given the block itself, NumPy would make views refer to it directly, and `lent` could go before them.
        lent = np.frombuffer(block.data, dtype)
        weakref.finalize(lent, self._spare.append, block)
        return lent.reshape(shape)
