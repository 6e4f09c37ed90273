"""The inner loops of the MLP kernels, written as LLVM vector instructions.

LLVM will not keep a tile of sums in registers from a scalar loop, so numba alone cannot express them.
Every argument is an int64. Addresses and strides are in bytes, and the elements are float32.
"""

from collections.abc import Callable
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Any shape is correct on any processor. These fill the 32 registers of AVX-512, or the 16 of AVX2.
LANES, WIDE_VECTORS = (16, 4) if torch.backends.cpu.get_cpu_capability() == "AVX512" else (8, 2)
WIDE_ROWS, NARROW_ROWS = 6, 8
SQUARE = 64  # The terms and columns of a sparse tile. Its terms fit one word of flags, and its weights the L1 cache.

_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZEROS = ir.Constant(_VECTOR, [0.0] * LANES)


def _lanes(indices: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT32, LANES), indices)


class _Emitter:
    """Vector loads, stores and arithmetic on an LLVM builder. A mask of None means every lane."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def at(self, address: Any, index: Any, stride: Any) -> Any:
        index, stride = (_INT64(x) if isinstance(x, int) else x for x in (index, stride))
        return self.builder.add(address, self.builder.mul(index, stride))

    def row(self, address: Any, index: int, count: Any, stride: Any) -> Any:
        """The address of row `index`, or of the last of `count` rows if there are too few."""
        exists = self.builder.icmp_signed("<", _INT64(index), count)
        last = self.builder.sub(count, _INT64(1))
        return self.at(address, self.builder.select(exists, _INT64(index), last), stride)

    def splat(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
        first = self.builder.insert_element(empty, scalar, _INT32(0))
        return self.builder.shuffle_vector(first, empty, _lanes([0] * LANES))

    def first_lanes(self, count: Any) -> Any:
        limit = self.splat(self.builder.trunc(count, _INT32))
        return self.builder.icmp_signed("<", _lanes(list(range(LANES))), limit)

    def broadcast(self, address: Any) -> Any:
        return self.splat(self.builder.load(self.builder.inttoptr(address, _FLOAT.as_pointer())))

    def load(self, address: Any, mask: Any = None) -> Any:
        pointer = self.builder.inttoptr(address, _VECTOR.as_pointer())
        if mask is None:
            return self.builder.load(pointer, align=4)
        return self.call(f"masked.load.v{LANES}f32.p0", _VECTOR, pointer, _INT32(4), mask, _ZEROS)

    def store(self, value: Any, address: Any, mask: Any = None) -> None:
        pointer = self.builder.inttoptr(address, _VECTOR.as_pointer())
        if mask is None:
            self.builder.store(value, pointer, align=4)
        else:
            self.call(f"masked.store.v{LANES}f32.p0", ir.VoidType(), value, pointer, _INT32(4), mask)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self.builder.call(function, arguments)


def _intrinsic(emit: Callable[..., None], *settings: Any) -> Any:
    """Make `emit` callable from numba code, with its int64 arguments in one tuple."""

    def typer(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            emit(_Emitter(builder), *settings, *cgutils.unpack_tuple(builder, values[0]))
            return context.get_dummy_value()

        return types.void(types.UniTuple(types.int64, len(arguments))), generate

    return intrinsic(typer)


def _tile(emit: _Emitter, height: int, vectors: int, *arguments: Any) -> None:
    """`c = a @ b + d` for `rows ≤ height` rows. One vector may be part filled; several must be full.

    `a` has any strides. The rows of `b`, `c` and `d` are contiguous.
    """
    rows, columns, depth, a, a_row, a_column, b, b_row, c, c_row, d, d_row = arguments
    builder, size = emit.builder, 4 * LANES
    mask = emit.first_lanes(columns) if vectors == 1 else None
    sums = [[cgutils.alloca_once_value(builder, _ZEROS) for _ in range(vectors)] for _ in range(height)]
    a_rows = [emit.row(a, i, rows, a_row) for i in range(height)]
    with cgutils.for_range(builder, depth) as loop:
        right = [emit.load(emit.at(emit.at(b, loop.index, b_row), j, size), mask) for j in range(vectors)]
        for a_start, row_sums in zip(a_rows, sums, strict=True):
            left = emit.broadcast(emit.at(a_start, loop.index, a_column))
            for vector, total in zip(right, row_sums, strict=True):
                added = emit.call(f"fmuladd.v{LANES}f32", _VECTOR, left, vector, builder.load(total))
                builder.store(added, total)
    for i, row_sums in enumerate(sums):
        with builder.if_then(builder.icmp_signed("<", _INT64(i), rows), likely=True):
            for j, total in enumerate(row_sums):
                addend = emit.load(emit.at(emit.at(d, i, d_row), j, size), mask)
                result = builder.fadd(builder.load(total), addend)
                emit.store(result, emit.at(emit.at(c, i, c_row), j, size), mask)


def _sparse_row(emit: _Emitter, *arguments: Any) -> None:
    """`c = a @ b + d` for one row of `SQUARE` terms and columns, without the terms that are zero in `a`."""
    a, b, c, d = arguments
    builder, size, vectors = emit.builder, 4 * LANES, range(SQUARE // LANES)
    flags = _INT64(0)
    for j in vectors:
        nonzero = builder.fcmp_unordered("!=", emit.load(emit.at(a, j, size)), _ZEROS)
        bits = builder.zext(builder.bitcast(nonzero, ir.IntType(LANES)), _INT64)
        flags = builder.or_(flags, builder.shl(bits, _INT64(j * LANES)))
    left = cgutils.alloca_once_value(builder, flags)
    sums = [cgutils.alloca_once_value(builder, _ZEROS) for _ in vectors]
    with cgutils.for_range(builder, emit.call("ctpop.i64", _INT64, flags)):
        remaining = builder.load(left)
        term = emit.call("cttz.i64", _INT64, remaining, ir.IntType(1)(1))
        builder.store(builder.and_(remaining, builder.sub(remaining, _INT64(1))), left)
        factor, row = emit.broadcast(emit.at(a, term, 4)), emit.at(b, term, 4 * SQUARE)
        for j, total in enumerate(sums):
            right = emit.load(emit.at(row, j, size))
            builder.store(emit.call(f"fmuladd.v{LANES}f32", _VECTOR, factor, right, builder.load(total)), total)
    for j, total in enumerate(sums):
        emit.store(builder.fadd(builder.load(total), emit.load(emit.at(d, j, size))), emit.at(c, j, size))


def _copy_row(emit: _Emitter, source: Any, target: Any) -> None:
    """Copy `SQUARE` elements."""
    for j in range(SQUARE // LANES):
        emit.store(emit.load(emit.at(source, j, 4 * LANES)), emit.at(target, j, 4 * LANES))


def _transpose(emit: _Emitter, *arguments: Any) -> None:
    """Write the transpose of up to `LANES × LANES` elements. The target must have room for all of those."""
    rows, columns, source, source_row, target, target_row = arguments
    half, mask = LANES // 2, emit.first_lanes(columns)
    block = [emit.load(emit.row(source, i, rows, source_row), mask) for i in range(LANES)]
    zips = [_lanes([start + i // 2 + i % 2 * LANES for i in range(LANES)]) for start in (0, half)]
    # log2(LANES) perfect shuffles of the rows make a transpose.
    for _ in range(LANES.bit_length() - 1):
        block = [emit.builder.shuffle_vector(block[i], block[i + half], z) for i in range(half) for z in zips]
    for i, vector in enumerate(block):
        emit.store(vector, emit.at(target, i, target_row))


def _sum_rows(emit: _Emitter, *arguments: Any) -> None:
    """`target = addend + the sum of the rows`, for up to `LANES` columns."""
    rows, columns, source, source_row, target, addend = arguments
    builder, mask = emit.builder, emit.first_lanes(columns)
    total = cgutils.alloca_once_value(builder, _ZEROS)
    with cgutils.for_range(builder, rows) as loop:
        row = emit.load(emit.at(source, loop.index, source_row), mask)
        builder.store(builder.fadd(builder.load(total), row), total)
    emit.store(builder.fadd(builder.load(total), emit.load(addend, mask)), target, mask)


def _float_pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(types.int64), generate


float_pointer: Any = intrinsic(_float_pointer)
sum_rows = _intrinsic(_sum_rows)
wide_tile = _intrinsic(_tile, WIDE_ROWS, WIDE_VECTORS)
narrow_tile = _intrinsic(_tile, NARROW_ROWS, 1)
sparse_row = _intrinsic(_sparse_row)
copy_row = _intrinsic(_copy_row)
transpose_block = _intrinsic(_transpose)
