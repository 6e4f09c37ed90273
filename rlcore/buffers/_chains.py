"""Which steps of a ring follow one another, and where a slice of a given length can start.

Steps are numbered as written, and number k is in slot k % capacity. A step is always written after its
predecessor, so it is overwritten after it too: a slice is whole for as long as its first step is held.
"""

import numba
import numpy as np

from rlcore.buffers._arguments import Slots
from rlcore.buffers._links import NONE

# The rows of the table, which has a column per slot.
_PREVIOUS = 0  # The number of the step before this one.
_NEXT = 1  # The slot of the step after it.
_DEPTH = 2  # How many steps of its trajectory have been written up to it.
_PLACE = 3  # Where this slot is among the starts, or NONE.
_STARTS = 4  # The slots that start a whole slice, packed to the left in no order.


class Chains:
    """A write costs O(steps + length × trajectories in it), and a draw O(length), whatever the capacity."""

    def __init__(self, capacity: int, length: int) -> None:
        self.table = np.full((5, capacity), NONE, np.int64)
        self.count = 0
        self._length = length

    def append(self, first: int, previous: Slots) -> None:
        """Add the steps numbered from `first`, given the number of each one's predecessor, or NONE."""
        self.count = _append(self.table, self.count, self._length, first, previous)

    def slices(self, picks: Slots) -> Slots:
        """The slots `[len(picks), length]` of the slices with these ranks among the `count` whole ones."""
        slots = np.empty((len(picks), self._length), np.int64)
        _follow(self.table, picks, slots)
        return slots


# The table may come from a file, hence the bounds checks.
@numba.njit(cache=True, boundscheck=True)
def _append(table: Slots, count: int, length: int, first: int, previous: Slots) -> int:
    capacity, end = table.shape[1], first + previous.size
    oldest = max(0, end - capacity)
    for number in range(max(first, oldest), end):
        slot = number % capacity
        place = table[_PLACE, slot]
        if place != NONE:
            count -= 1
            moved = table[_STARTS, count]
            table[_STARTS, place] = moved
            table[_PLACE, moved] = place
            table[_PLACE, slot] = NONE
    start = NONE
    for number in range(max(first, oldest), end):
        slot, before = number % capacity, previous[number - first]
        table[_PREVIOUS, slot] = before
        table[_DEPTH, slot] = 1
        if before >= oldest:
            table[_NEXT, before % capacity] = slot
            table[_DEPTH, slot] += table[_DEPTH, before % capacity]
        if table[_DEPTH, slot] < length:
            start = NONE
        elif start != NONE and before == number - 1 and length > 1:
            start = table[_NEXT, start]
        else:
            start = _walk_back(table, number, length - 1, oldest)
        if start != NONE:
            table[_STARTS, count] = start
            table[_PLACE, start] = count
            count += 1
    return count


@numba.njit(cache=True, boundscheck=True)
def _walk_back(table: Slots, number: int, steps: int, oldest: int) -> int:
    capacity: int = table.shape[1]
    for _ in range(steps):
        number = table[_PREVIOUS, number % capacity]
        if number < oldest:
            return NONE
    return number % capacity


@numba.njit(cache=True, boundscheck=True)
def _follow(table: Slots, picks: Slots, slots: Slots) -> None:
    for row in range(picks.size):
        slots[row, 0] = table[_STARTS, picks[row]]
    for step in range(1, slots.shape[1]):
        for row in range(picks.size):
            slots[row, step] = table[_NEXT, slots[row, step - 1]]
