"""The best way to cut a series into flat stretches."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bench_core.judge.noise import Floats

# Ends that are settled together. NumPy's cost per call would dominate if they were taken one at a time.
_BLOCK = 72


def best_cuts(signal: Floats, penalty: float, min_length: int) -> list[int]:
    """The bounds, from 0 to `len(signal)`, that minimise the squared error plus `penalty` for each stretch.

    This is optimal partitioning with the pruning of PELT (Killick et al., 2012), so the result is exact. No
    stretch is shorter than `min_length`, which the signal itself must reach.

    A stretch costs -sum² / length: its squared error less its sum of squares, which all partitions share.
    """
    size = len(signal) + 1
    sums = np.zeros(size)
    signal.cumsum(out=sums[1:])
    lengths = np.arange(size - 1, -size, -1)
    weights = _by_end_and_start(-1 / np.maximum(lengths, 1))
    too_short = _by_end_and_start(np.where(lengths < min_length, np.inf, 0.0))

    best = np.full(size, np.inf)  # The least total for signal[:end].
    best[0] = 0.0
    last_start = np.zeros(size, dtype=np.intp)
    oldest = 0
    for first in range(min_length, size, _BLOCK):
        stop = min(first + _BLOCK, size)
        ends, starts, rows = slice(first, stop), slice(oldest, stop), np.arange(stop - first)
        costs = sums[ends, None] - sums[starts]
        costs *= costs
        costs *= weights[ends, starts]
        near = max(oldest, first - min_length)
        costs[:, near - oldest :] += too_short[ends, near:stop]

        # First the starts before the block. Then each round allows one more cut inside it.
        offset, width = oldest, first - oldest
        while True:
            options = costs[:, offset - oldest :][:, :width] + best[offset : offset + width]
            choices = options.argmin(axis=1)
            totals = options[rows, choices] + penalty
            better = totals < best[ends]
            if not better.any():
                break
            np.copyto(best[ends], totals, where=better)
            np.copyto(last_start[ends], choices + offset, where=better)
            offset, width = first, stop - first

        # A start that is a whole penalty behind at some end never catches up, once that end can begin a stretch.
        if stop < size:
            oldest += int((best[starts] + costs[-min_length] <= best[stop - min_length]).argmax())

    bounds = [size - 1]
    while bounds[-1]:
        bounds.append(int(last_start[bounds[-1]]))
    return bounds[::-1]


def _by_end_and_start(by_length: Floats) -> Floats:
    """A square view `[end, start]` of values that are listed by falling `end - start`."""
    size, (stride,) = (len(by_length) + 1) // 2, by_length.strides
    return as_strided(by_length[size - 1 :], (size, size), (-stride, stride), writeable=False)
