"""A whole MLP's forward and backward pass in float32, each as one numba call on one thread.

At the sizes of RL networks, BLAS spends much of its time packing operands, `torch.tanh` costs as much
as the product before it, and Python costs as much again. Here a block of rows passes through every
layer while it is in the cache.

The kernels take raw addresses and check nothing; `rlcore._fast.dense` is their only caller.
Numba's cache watches this file alone, so touch it and `update_kernels.py` after editing `vectors.py`.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit
from numba.np.numpy_support import carray
from numpy.typing import NDArray

from rlcore._fast.vectors import (
    LANES,
    NARROW_ROWS,
    SQUARE,
    WIDE_ROWS,
    WIDE_VECTORS,
    copy_row,
    float_pointer,
    narrow_tile,
    sparse_row,
    sum_rows,
    transpose_block,
    wide_tile,
)

Addresses = NDArray[np.int64]

_WIDE = LANES * WIDE_VECTORS
_BLOCK = 256  # Rows, and terms of a sum, that are worked on at a time.
_MOST_SPARSE_ROWS = 512
_PANEL_BYTES = 4 * SQUARE * (SQUARE + _MOST_SPARSE_ROWS)  # Room for a sparse tile and its rows, or for any dense tile.
_SPARSE = 0.65 * 8 / LANES  # The share of nonzero terms under which skipping pays. Wider vectors gain less by it.

# tanh x = x P(x²) / Q(x²): a minimax fit on [0, 9], with a relative error of 2.2e-8 before rounding.
_P1, _P2, _P3, _P4 = map(np.float32, (0.133839804, 0.0034989962, 2.06612647e-05, 1.3419825e-08))
_Q1, _Q2, _Q3, _Q4 = map(np.float32, (0.467173019, 0.0258902068, 0.000329103858, 7.8047306e-07))
_ZERO, _ONE, _SATURATED = map(np.float32, (0, 1, 9))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use."""
    options: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
    try:
        compiled = njit(function, cache=True, **options)
    except RuntimeError:  # There is no writable folder for the cache.
        compiled = njit(function, **options)
    return cast(Callable[..., Any], compiled)


@kernel
def _is_sparse(address: int, rows: int, terms: int, columns: int) -> bool:
    """Whether these rows suit `_sparse_product`, going by the first few."""
    if rows % SQUARE or terms % SQUARE or columns % SQUARE or terms > _MOST_SPARSE_ROWS:
        return False
    values, nonzero = carray(float_pointer(address), 16 * terms), 0
    for i in range(len(values)):
        nonzero += values[i] != _ZERO
    return nonzero < _SPARSE * len(values)


@kernel
def _pack(source: int, row_stride: int, column_stride: int, rows: int, target: int) -> None:
    """Copy `rows × SQUARE` elements so that they are contiguous. One of the strides is 1."""
    if column_stride == 1:
        for i in range(rows):
            copy_row((source + 4 * i * row_stride, target + 4 * i * SQUARE))
        return
    for j in range(0, SQUARE, LANES):
        for i in range(0, rows, LANES):
            block, place = source + 4 * (j * column_stride + i), target + 4 * (i * SQUARE + j)
            transpose_block((LANES, LANES, block, 4 * column_stride, place, 4 * SQUARE))


@kernel
def _sparse_product(
    shape: tuple[int, int, int],
    a: tuple[int, int, int],
    b: tuple[int, int, int],
    c: int,
    addend: tuple[int, int],
    panel: int,
) -> None:
    """`_product` for an `a` with many zeros, where every size is a multiple of `SQUARE`."""
    rows, depth, columns = shape
    strip = panel + 4 * SQUARE * SQUARE
    for k in range(0, depth, SQUARE):
        d, d_row = (c, columns) if k else addend
        _pack(a[0] + 4 * k * a[2], a[1], a[2], rows, strip)
        for j in range(0, columns, SQUARE):
            _pack(b[0] + 4 * (k * b[1] + j * b[2]), b[1], b[2], SQUARE, panel)
            for i in range(rows):
                sparse_row((strip + 4 * i * SQUARE, panel, c + 4 * (i * columns + j), d + 4 * (i * d_row + j)))


@kernel
def _product(
    shape: tuple[int, int, int],
    a: tuple[int, int, int],
    b: tuple[int, int, int],
    c: int,
    addend: tuple[int, int],
    panel: int,
    sparse: bool,
) -> None:
    """`c = a @ b + addend`, for a `shape` of (rows, terms, columns).

    An operand is its address and its strides, in elements. One of `b`'s is 1, and `c` is contiguous.
    """
    if sparse:
        _sparse_product(shape, a, b, c, addend, panel)
        return
    rows, depth, columns = shape
    a_row, a_column, c_row = 4 * a[1], 4 * a[2], 4 * columns
    for k in range(0, depth, _BLOCK):
        terms, j = min(_BLOCK, depth - k), 0
        d, d_row = (c, c_row) if k else (addend[0], 4 * addend[1])
        while j < columns:
            width = _WIDE if columns - j >= _WIDE else min(LANES, columns - j)
            right, right_row = b[0] + 4 * (k * b[1] + j * b[2]), 4 * b[1]
            if b[2] != 1:
                for n in range(0, width, LANES):
                    for t in range(0, terms, LANES):
                        source, target = right + 4 * (n * b[2] + t), panel + 4 * (t * _WIDE + n)
                        transpose_block((width - n, terms - t, source, 4 * b[2], target, 4 * _WIDE))
                right, right_row = panel, 4 * _WIDE
            for i in range(0, rows, WIDE_ROWS if width == _WIDE else NARROW_ROWS):
                left = a[0] + i * a_row + k * a_column
                operands = (rows - i, width, terms, left, a_row, a_column, right, right_row)
                results = (c + i * c_row + 4 * j, c_row, d + i * d_row + 4 * j, d_row)
                if width == _WIDE:
                    wide_tile(operands + results)
                else:
                    narrow_tile(operands + results)
            j += width


@kernel
def _activate(address: int, count: int, tanh: bool) -> None:
    """The comparisons are written so that NaN stays NaN."""
    values = carray(float_pointer(address), count)
    if not tanh:
        for i in range(count):
            # Storing the value back unchanged would compile to a masked store, which is slow on AMD processors.
            values[i] = _ZERO if values[i] < _ZERO else values[i] + _ZERO
        return
    for i in range(count):
        x = values[i]
        x = _SATURATED if x > _SATURATED else x
        x = -_SATURATED if x < -_SATURATED else x
        z = x * x
        p = (((_P4 * z + _P3) * z + _P2) * z + _P1) * z + _ONE
        q = (((_Q4 * z + _Q3) * z + _Q2) * z + _Q1) * z + _ONE
        y = x * p / q
        y = _ONE if y > _ONE else y
        values[i] = -_ONE if y < -_ONE else y


@kernel
def _multiply_by_slope(address: int, activated: int, count: int, tanh: bool) -> None:
    grad, y = carray(float_pointer(address), count), carray(float_pointer(activated), count)
    if tanh:
        for i in range(count):
            grad[i] *= _ONE - y[i] * y[i]
    else:
        for i in range(count):
            grad[i] = _ZERO if y[i] <= _ZERO else grad[i]


@kernel
def _add_rows(address: int, rows: int, columns: int, target: int, addend: int) -> None:
    for j in range(0, columns, LANES):
        sum_rows((rows, columns - j, address + 4 * j, 4 * columns, target + 4 * j, addend + 4 * j))


@kernel
def _workspace(widths: Addresses) -> tuple[Any, ...]:
    """An array that holds a panel, a row of zeros and two blocks of rows; their addresses; a block's size."""
    widest = 0
    for layer in range(1, len(widths)):
        widest = max(widest, widths[layer])
    row_bytes = (4 * max(widest, widths[0]) + 63) // 64 * 64
    block_bytes = 4 * _BLOCK * widest
    memory = np.empty((64 + _PANEL_BYTES + row_bytes + 2 * block_bytes) // 4, np.float32)
    panel = (np.int64(memory.ctypes.data) + 63) // 64 * 64
    zeros = panel + _PANEL_BYTES
    row = carray(float_pointer(zeros), row_bytes // 4)
    for i in range(len(row)):
        row[i] = _ZERO
    return memory, panel, zeros, zeros + row_bytes, block_bytes


@kernel
def forward(
    widths: Addresses,
    parameters: Addresses,
    tanh: bool,
    skip_zeros: bool,
    groups: int,
    rows: int,
    x: int,
    x_is_shared: bool,
    hidden: int,
    output: int,
) -> None:
    """Run `groups` networks. Every array is contiguous, and `parameters` alternate weight and bias.

    Unless it is 0, `hidden` receives the activations, `groups × rows × sum(hidden widths)` in all.
    """
    memory, panel, _, blocks, block_bytes = _workspace(widths)
    last = len(widths) - 2
    for g in range(groups):
        for start in range(0, rows, _BLOCK):
            count, row = min(_BLOCK, rows - start), g * rows + start
            source = x + 4 * (start if x_is_shared else row) * widths[0]
            for layer in range(last + 1):
                n_in, n_out = widths[layer], widths[layer + 1]
                if layer == last:
                    target = output + 4 * row * n_out
                elif hidden:
                    target, hidden = hidden, hidden + 4 * count * n_out
                else:
                    target = blocks + layer % 2 * block_bytes
                weight = parameters[2 * layer] + 4 * g * n_out * n_in
                bias = parameters[2 * layer + 1] + 4 * g * n_out
                sparse = skip_zeros and layer > 0 and _is_sparse(source, count, n_in, n_out)
                _product((count, n_in, n_out), (source, n_in, 1), (weight, 1, n_in), target, (bias, 0), panel, sparse)
                if layer < last:
                    _activate(target, count * n_out, tanh)
                source = target
    memory[0] = 0  # Numba frees an array after its last use by name.


@kernel
def backward(
    widths: Addresses,
    parameters: Addresses,
    tanh: bool,
    skip_zeros: bool,
    groups: int,
    rows: int,
    x: int,
    x_is_shared: bool,
    hidden: int,
    output_grad: int,
    grads: Addresses,
) -> None:
    """Fill `grads`, the gradient of `x` and then of each parameter, skipping those whose address is 0."""
    memory, panel, zeros, blocks, block_bytes = _workspace(widths)
    for g in range(groups):
        for start in range(0, rows, _BLOCK):
            count, row = min(_BLOCK, rows - start), g * rows + start
            x_offset = 4 * (start if x_is_shared else row) * widths[0]
            grad = output_grad + 4 * row * widths[-1]
            for layer in range(1, len(widths) - 1):
                hidden += 4 * count * widths[layer]
            source = hidden
            for layer in range(len(widths) - 2, -1, -1):
                n_in, n_out = widths[layer], widths[layer + 1]
                source = source - 4 * count * n_in if layer else x + x_offset
                weight = parameters[2 * layer] + 4 * g * n_out * n_in
                weight_grad = grads[2 * layer + 1] + 4 * g * n_out * n_in if grads[2 * layer + 1] else 0
                out = blocks + layer % 2 * block_bytes if layer else grads[0] + x_offset
                if grads[2 * layer + 2]:
                    bias_grad = grads[2 * layer + 2] + 4 * g * n_out
                    _add_rows(grad, count, n_out, bias_grad, bias_grad if start else zeros)
                sparse = skip_zeros and layer < len(widths) - 2 and _is_sparse(grad, count, n_out, n_in)
                if weight_grad:
                    so_far = (weight_grad, n_in) if start else (zeros, 0)
                    left, right = (grad, 1, n_out), (source, n_in, 1)
                    _product((n_out, count, n_in), left, right, weight_grad, so_far, panel, sparse)
                if layer == 0 and not grads[0]:
                    break
                so_far = (out, n_in) if layer == 0 and x_is_shared and g else (zeros, 0)
                _product((count, n_out, n_in), (grad, n_out, 1), (weight, n_in, 1), out, so_far, panel, sparse)
                if layer:
                    _multiply_by_slope(out, source, count * n_in, tanh)
                grad = out
    memory[0] = 0  # Numba frees an array after its last use by name.
