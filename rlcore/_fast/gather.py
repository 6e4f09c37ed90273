"""Copying scattered wide rows faster than `ndarray.take`.

Each row starts with a cache miss, and copying rows one by one waits for each miss in turn. Here six rows are
copied side by side, a cache line at a time, while the next six are prefetched.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Numbers = NDArray[np.int64]

PIECE = 64
"""The bytes copied at a time, and so the least that a row may have."""
# Narrower rows overlap their misses anyway, and wider ones stream well by themselves.
WORTHWHILE_BYTES = range(1024, 16384)

_ROWS = 6


@numba.njit(cache=True)
def copy_rows(source: Array, slots: Numbers, target: Array) -> None:
    """`target[...] = source[slots]`, for contiguous arrays of bytes, `[rows, width]`."""
    addresses = np.empty(slots.size, np.int64)
    for row, slot in enumerate(slots):
        addresses[row] = _address(source, slot)
    _copy(addresses, source.shape[1], target)


@numba.njit(cache=True)
def copy_stacks(ids: NDArray[np.int32], slots: Numbers, main: Array, extra: Array, target: Array) -> None:
    """As `copy_rows`, of the rows `ids[slots]`. The ids count through `main` and then through `extra`."""
    addresses = np.empty((slots.size, ids.shape[1]), np.int64)
    for row, slot in enumerate(slots):
        if not 0 <= slot < len(ids):
            raise IndexError("a slot is outside the storage")
        for place, frame in enumerate(ids[slot]):
            addresses[row, place] = _address(main, frame) if frame < len(main) else _address(extra, frame - len(main))
    _copy(addresses.ravel(), main.shape[1], target)


@numba.njit(cache=True)
def _address(rows: Array, row: int) -> int:
    if not 0 <= row < len(rows):
        raise IndexError("a slot is outside the storage")
    start: Any = np.intp(rows.ctypes.data)
    return int(start + row * rows.shape[1])


@intrinsic
def _copy_piece(typing_context, target, source, upcoming) -> Any:  # type: ignore[no-untyped-def]
    """Copy a piece between two addresses, and start loading the piece at a third into the L2 cache."""

    def generate(context: Any, builder: Any, signature: Any, addresses: Any) -> None:
        target, source, upcoming = (builder.inttoptr(address, cgutils.voidptr_t) for address in addresses)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        for_reading, into_l2, as_data = map(cgutils.int32_t, (0, 2, 1))
        builder.call(prefetch, [upcoming, for_reading, into_l2, as_data])
        cgutils.raw_memcpy(builder, target, source, cgutils.intp_t(PIECE), 1)

    return numba.void(target, source, upcoming), generate


@numba.njit(cache=True)
def _copy(addresses: Numbers, width: int, target: Array) -> None:
    if width < PIECE or target.nbytes != addresses.size * width:
        raise ValueError("the rows are too narrow, or do not fit the target")
    copied, last = np.intp(target.ctypes.data), addresses.size - 1
    for first in range(0, addresses.size, _ROWS):
        for piece in range(0, width, PIECE):
            # A short last piece or group copies some bytes twice, which keeps the loops' sizes constant.
            offset = min(piece, width - PIECE)
            for member in range(_ROWS):
                row, ahead = min(first + member, last), min(first + member + _ROWS, last)
                _copy_piece(  # type: ignore[call-arg]
                    copied + row * width + offset,
                    addresses[np.uint64(row)] + offset,
                    addresses[np.uint64(ahead)] + offset,
                )
