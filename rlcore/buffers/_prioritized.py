"""Proportional prioritized replay (Schaul et al., 2016)."""

import sys
from typing import Any

import numba
import numpy as np

from rlcore.buffers._arguments import Slots, State, non_negative
from rlcore.buffers._samplers import Draw, Sampler
from rlcore.buffers._tree import Masses, MassTree


class PrioritizedSampler(Sampler):
    """Independent draws, in proportion to each item's mass (|priority| + eps)^α.

    An item's weight is (mass / least mass in the buffer)^−β, so at most 1. A new item gets the greatest mass
    among the items that outlast its write, or 1 if none does: a large priority is forgotten with its item.
    """

    def __init__(self, *, alpha: float = 0.6, beta: float = 0.4, eps: float = 1e-8) -> None:
        self._alpha = non_negative("alpha", alpha)
        self._eps = non_negative("eps", eps)
        self.beta = beta

    @property
    def beta(self) -> float:
        """The exponent of the weights. It may be changed between draws, to anneal it towards 1."""
        return self._beta

    @beta.setter
    def beta(self, beta: float) -> None:
        self._beta = non_negative("beta", beta)

    def _settings(self) -> dict[str, Any]:
        return {"alpha": self._alpha, "beta": self._beta, "eps": self._eps}

    def _reset(self, capacity: int) -> None:
        self._capacity = capacity
        self._tree = MassTree(capacity)

    def _record(self, first: int, count: int, inspected: None) -> None:
        slots = np.arange(first, first + min(count, self._capacity)) % self._capacity
        if first + count > self._capacity:
            self._tree.assign(slots, np.zeros(len(slots)))
        self._tree.assign(slots, np.full(len(slots), self._tree.greatest or 1.0))

    def _update(self, slots: Slots, priorities: Masses) -> None:
        masses = np.empty(len(priorities))
        largest = _fill_masses(priorities, self._eps, self._alpha, masses)
        limit = (sys.float_info.max / 2 / self._capacity) ** (1 / max(self._alpha, 1))
        if not largest <= limit:
            raise ValueError(f"priorities must be finite, and small enough to sum, but one is {largest}")
        self._tree.assign(slots, masses)

    def _draw(self, count: int, size: int, rng: np.random.Generator) -> Draw:
        total = self._tree.total
        if total == 0:
            raise ValueError("every priority is zero, so nothing can be drawn; give the sampler a positive eps")
        return self._tree.draw(rng.random(count) * total, self._beta)

    def _state(self) -> State:
        return {"masses": self._tree.masses[: self._capacity]}

    def _restore(self, state: State, size: int) -> None:
        masses = state["masses"].astype(np.float64).reshape(self._capacity)[:size]
        self._tree.assign(np.arange(size), masses)


@numba.njit(cache=True)
def _fill_masses(priorities: Masses, eps: float, alpha: float, masses: Masses) -> float:
    """Returns the largest magnitude, which is NaN if any is."""
    largest = 0.0
    for i in range(priorities.size):
        magnitude = abs(priorities[i]) + eps
        masses[i] = magnitude**alpha
        largest = np.maximum(largest, magnitude)
    return largest
