"""What a buffer asks of a sampler, and the two samplers that need to know nothing about the items."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlcore.buffers._arguments import Slots, State, as_slots
from rlcore.buffers._batch import Batch, Key

Draw = tuple[Slots, NDArray[np.float32] | None]


def uniform_below(limit: int, count: int, rng: np.random.Generator) -> Slots:
    """Twice as fast as `Generator.integers` for a batch. The product never rounds up to `limit`."""
    return (rng.random(count) * limit).astype(np.int64)


class Sampler(ABC):
    """A sampler follows the writes of the one buffer that it serves."""

    _attached = False
    # Where the items keep their trajectory ids and end flags, if not under the usual keys.
    _traj_key: Key | None = None
    _done_key: Key | None = None

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings().items())
        return f"{type(self).__name__}({settings})"

    def _settings(self) -> dict[str, Any]:
        """The constructor's keyword arguments, as JSON can hold them."""
        return {}

    def _reset(self, capacity: int) -> None:
        """Start again with an empty ring."""
        return

    def _inspect(self, batch: Batch, first: int) -> Any:
        """Read what `_record` will need of the items from number `first`, or refuse them. Change nothing."""
        return None

    def _record(self, first: int, count: int, inspected: Any) -> None:
        """Note `count` new items. Items are numbered as written, and number k is in slot k % capacity."""
        return

    @abstractmethod
    def _draw(self, count: int, size: int, rng: np.random.Generator) -> Draw:
        """Slots among the `size` filled ones, and their importance weights unless all are 1."""

    def _state(self) -> State:
        return {}

    def _restore(self, state: State, size: int) -> None:
        return


class UniformSampler(Sampler):
    """Independent draws, every item equally likely."""

    def _draw(self, count: int, size: int, rng: np.random.Generator) -> Draw:
        return uniform_below(size, count, rng), None


class EpochSampler(Sampler):
    """Without replacement: each slot once per epoch, in a new order every epoch.

    An epoch covers the slots that were filled when it began. Its last batch may be short; `drop_last` skips
    such a batch. Iterating over the buffer gives one whole epoch, apart from the one that `sample` is in.
    """

    def __init__(self, *, drop_last: bool = False) -> None:
        self._drop_last = bool(drop_last)
        self._remaining: Slots = np.empty(0, np.int64)

    def _settings(self) -> dict[str, Any]:
        return {"drop_last": self._drop_last}

    def _reset(self, capacity: int) -> None:
        self._remaining = np.empty(0, np.int64)

    def _epoch_is_over(self, count: int) -> bool:
        return len(self._remaining) < (count if self._drop_last else 1)

    def _draw(self, count: int, size: int, rng: np.random.Generator) -> Draw:
        if self._epoch_is_over(count):
            if self._drop_last and size < count:
                raise ValueError(f"with drop_last, {size} items cannot fill a batch of {count}")
            self._remaining = rng.permutation(size)
        slots, self._remaining = self._remaining[:count].copy(), self._remaining[count:]
        return slots, None

    def _state(self) -> State:
        return {"remaining": self._remaining}

    def _restore(self, state: State, size: int) -> None:
        self._remaining = as_slots(state["remaining"], size)
