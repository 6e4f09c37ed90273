"""A tree of the sum, least and greatest of non-negative masses, in float64.

Each node has eight children, which fill one cache line: a million leaves are seven levels deep. A node is
always recomputed from its children, never adjusted by a difference, so rounding errors do not build up. The
kernels finish one level for the whole batch before the next, which lets the cache misses overlap.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from rlcore.buffers._arguments import Slots

Masses = NDArray[np.float64]

_FAN = 8


class MassTree:
    """The levels lie end to end in `_sums`, leaves first. `_extremes` has a row for each node above them."""

    def __init__(self, capacity: int) -> None:
        widths = [capacity + -capacity % _FAN]
        while widths[-1] > _FAN:
            parents = widths[-1] // _FAN
            widths.append(parents + -parents % _FAN)
        self._starts = np.cumsum([0, *widths])
        nodes = int(self._starts[-1]) + 1
        spare = np.zeros(nodes + _FAN)
        to_cache_line = -spare.ctypes.data % 64 // spare.itemsize
        self._sums = spare[to_cache_line : to_cache_line + nodes]
        self._extremes = np.zeros((nodes - widths[0], 2))
        self._extremes[:, 0] = np.inf

    @property
    def masses(self) -> Masses:
        """The leaves, padded with zeros."""
        return self._sums[: self._starts[1]]

    @property
    def total(self) -> float:
        return float(self._sums[-1])

    @property
    def greatest(self) -> float:
        return float(self._extremes[-1, 1])

    def assign(self, slots: Slots, masses: Masses) -> None:
        """Set leaves, which must exist. Of a slot given twice, the last mass stays."""
        _assign(self._sums, self._extremes, self._starts, slots, masses)

    def draw(self, points: Masses, beta: float) -> tuple[Slots, NDArray[np.float32]]:
        """The leaf that each point in [0, total] falls in, and its weight, (least mass above zero / its mass)^`beta`.

        It is never a leaf of zero mass.
        """
        slots, weights = np.zeros(len(points), np.int64), np.empty(len(points), np.float32)
        _draw(self._sums, self._extremes, self._starts, points, beta, slots, weights)
        return slots, weights


@numba.njit(cache=True)
def _assign(sums: Masses, extremes: Masses, starts: Slots, slots: Slots, masses: Masses) -> None:
    for i in range(slots.size):
        sums[slots[i]] = masses[i]
    nodes, count, leaves = slots.copy(), slots.size, starts[1]
    for level in range(starts.size - 1):
        parents = 0
        for i in range(count):
            parent = nodes[i] // _FAN
            if parents == 0 or parent != nodes[parents - 1]:
                nodes[parents] = parent
                parents += 1
        count, width = parents, (starts[level + 1] - starts[level]) // _FAN
        if count > width:  # More paths than nodes: visit each node once instead.
            count = width
            for i in range(count):
                nodes[i] = i
        for i in range(count):
            first = starts[level] + nodes[i] * _FAN
            total, least, greatest = 0.0, np.inf, 0.0
            for child in range(_FAN):
                mass = sums[np.uint64(first + child)]
                total += mass
                if level == 0:
                    low, high = mass if mass > 0 else np.inf, mass
                else:
                    row = np.uint64(first + child - leaves)
                    low, high = extremes[row, 0], extremes[row, 1]
                least = low if low < least else least
                greatest = high if high > greatest else greatest
            node = starts[level + 1] + nodes[i]
            sums[node] = total
            extremes[node - leaves, 0] = least
            extremes[node - leaves, 1] = greatest


@numba.njit(cache=True)
def _find(sums: Masses, starts: Slots, points: Masses, nodes: Slots) -> None:
    for level in range(starts.size - 2, -1, -1):
        for i in range(points.size):
            first, point = starts[level] + nodes[i] * _FAN, points[i]
            chosen, before, running = 0, 0.0, 0.0
            # The last child with mass that starts at or before the point: a point that rounding has
            # carried past the end still lands on an item.
            for child in range(_FAN):
                mass = sums[np.uint64(first + child)]
                reached = (mass > 0) & (running <= point)
                chosen = max(chosen, child * reached)
                before = max(before, running * reached)
                running += mass
            nodes[i] = nodes[i] * _FAN + chosen
            points[i] = point - before


@numba.njit(cache=True)
def _draw(
    sums: Masses,
    extremes: Masses,
    starts: Slots,
    points: Masses,
    beta: float,
    slots: Slots,
    weights: NDArray[np.float32],
) -> None:
    _find(sums, starts, points.copy(), slots)
    for i in range(slots.size):
        weights[i] = (extremes[-1, 0] / sums[slots[i]]) ** beta
