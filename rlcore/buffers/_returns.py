"""n-step returns, summed at each draw over the steps that have been written by then."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from rlcore.buffers._arguments import Slots, State
from rlcore.buffers._links import NONE

Numbers = NDArray[np.floating[Any]]


class Windows(NamedTuple):
    """For each drawn step, the m ≤ n steps from it on that the ring holds of its episode."""

    last: Slots
    """The slot of the last of them."""
    reward: Numbers
    """r₀ + γ r₁ + … + γ^(m−1) r_(m−1)."""
    discount: Numbers
    """γ^m."""


class Returns:
    """A step is overwritten before its successor is, so a slot's link never leads to an unrelated step."""

    def __init__(self, capacity: int, n_step: int, gamma: float) -> None:
        self._n_step, self._gamma = n_step, gamma
        self._following = np.full(capacity, NONE, np.int64)
        self._rewards = np.zeros(capacity)

    def record(self, slots: Slots, previous: Slots, rewards: NDArray[Any]) -> None:
        """Note new steps, given the slot of each one's predecessor, or NONE."""
        self._rewards[slots] = rewards
        self._following[slots] = NONE
        linked = previous != NONE
        self._following[previous[linked]] = slots[linked]

    def windows(self, slots: Slots, reward_shape: tuple[int, ...], dtype: type[np.floating[Any]]) -> Windows:
        shape = slots.shape + reward_shape
        windows = Windows(slots.copy(), np.empty(shape, dtype), np.empty(shape, dtype))
        _sum(self._following, self._rewards, self._n_step, self._gamma, *windows)
        return windows

    def state(self) -> State:
        return {"following": self._following, "rewards": self._rewards}

    def restore(self, state: State) -> None:
        self._following[:] = state["following"]
        self._rewards[:] = state["rewards"]


# The links may come from a file, hence the bounds checks.
@numba.njit(cache=True, boundscheck=True)
def _sum(
    following: Slots,
    rewards: Numbers,
    n_step: int,
    gamma: float,
    slots: Slots,
    total: Numbers,
    discount: Numbers,
) -> None:
    """Fill `total` and `discount`, and move each of `slots` on to its window's last step."""
    slots, total, discount = slots.reshape(-1), total.reshape(-1), discount.reshape(-1)
    for row in range(slots.size):
        slot = slots[row]
        summed, factor = rewards[slot], gamma
        for _ in range(n_step - 1):
            if following[slot] == NONE:
                break
            slot = following[slot]
            summed += factor * rewards[slot]
            factor *= gamma
        slots[row], total[row], discount[row] = slot, summed, factor
