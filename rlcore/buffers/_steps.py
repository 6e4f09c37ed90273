"""A ring that knows which of its steps follow one another, for n-step returns and shared frames."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlcore.buffers._arguments import Slots, State, non_negative, whole_number
from rlcore.buffers._batch import Batch, Key, describe
from rlcore.buffers._columns import Column
from rlcore.buffers._layout import Field, Layout
from rlcore.buffers._links import NONE, Linker, Links, cut_at_gaps, observation_keys, per_step, require
from rlcore.buffers._returns import Returns
from rlcore.buffers._ring import Ring
from rlcore.buffers._samplers import Sampler
from rlcore.buffers._stacks import Arrival, Stacks
from rlcore.buffers._storages import Storage

_REWARD, _DISCOUNT = ("next", "reward"), ("next", "discount")


class StepSettings(NamedTuple):
    n_step: int = 1
    gamma: float | None = None
    frame_stack: int | None = None

    def checked(self) -> "StepSettings":
        n_step = whole_number("n_step", self.n_step)
        gamma = None if self.gamma is None else non_negative("gamma", self.gamma)
        if gamma is None and n_step > 1:
            raise ValueError(f"n_step={n_step} needs gamma, to discount the rewards that it sums")
        if gamma is not None and gamma > 1:
            raise ValueError(f"gamma must be from 0 to 1, not {gamma}")
        frame_stack = None if self.frame_stack is None else whole_number("frame_stack", self.frame_stack)
        return StepSettings(n_step, gamma, frame_stack)


def make_ring(storage: Storage, sampler: Sampler, settings: StepSettings) -> Ring:
    return Ring(storage) if settings == StepSettings() else StepRing(storage, sampler, settings)


def settings_of(ring: Ring) -> StepSettings:
    return ring.settings if isinstance(ring, StepRing) else StepSettings()


class StepRing(Ring):
    """`read` gives steps as they were written, and `sample` gives their n-step returns."""

    def __init__(self, storage: Storage, sampler: Sampler, settings: StepSettings) -> None:
        super().__init__(storage)
        self.settings = settings
        n_step, gamma, _ = settings
        user = "frame_stack" if gamma is None else "n_step"
        self._linker = Linker(storage.capacity, user, sampler._traj_key, sampler._done_key)
        self._returns = None if gamma is None else Returns(storage.capacity, n_step, gamma)
        self.stacks: dict[Key, Stacks] = {}

    def allocate(self, layout: Layout) -> list[Column]:
        self.stacks = {field.key: Stacks(field, self.storage) for field in self._stacked(layout)}
        shared = {key: column for each in self.stacks.values() for key, column in each.columns.items()}
        if self._returns is not None:
            self._sampled = _with_discount(layout)
        capacity = self.storage.capacity
        return [shared.get(field.key) or self.storage._column(field, capacity) for field in layout.fields]

    def write(self, batch: Batch) -> None:
        first = self.written
        rewards = None if self._returns is None else _rewards(batch)
        layout, columns, tensors = self._accept(batch)
        links = self._linker.inspect(batch, first)
        cut_at_gaps(batch, first, links)
        arrival = self._arrival(links)
        # An observation that was normalised anew has none of its predecessor's frames.
        sharing = arrival._replace(previous=np.where(links.altered[arrival.skipped :], NONE, arrival.previous))
        writes = [(each, each.inspect(batch, sharing)) for each in self.stacks.values()]
        ids = {key: tensor for _, write in writes for key, tensor in write.ids.items()}
        self._store(batch, layout, columns, [ids.get(x.key, t) for x, t in zip(layout.fields, tensors, strict=True)])

        self._linker.record(first, links)
        for stacks, write in writes:
            stacks.record(write)
        if self._returns is not None and rewards is not None:
            self._returns.record(arrival.slots, arrival.previous, rewards[arrival.skipped :])

    def sample(self, slots: Slots, extra: dict[str, Tensor]) -> Any:
        if self._returns is None:
            return self.read(slots, extra)
        *fields, discount = self._sampled.fields
        dtype = np.float64 if discount.dtype is torch.float64 else np.float32
        last, *numbers = self._returns.windows(slots, discount.shape, dtype)
        total, factor = map(self.storage._to_device, numbers)
        tensors = [
            total if key == _REWARD else column.read(last if key[0] == "next" else slots)
            for (key, _, _), column in zip(fields, self.columns, strict=True)
        ]
        return self._build(self._sampled, [*tensors, factor], slots, extra)

    def state(self) -> State:
        returns = {} if self._returns is None else self._returns.state()
        return {**self._linker.state(), "rows": np.array(self._linker.rows), **returns}

    def restore(self, state: State) -> None:
        self._linker.restore(state, int(state["rows"]))
        if self._returns is not None:
            self._returns.restore(state)

    def _arrival(self, links: Links) -> Arrival:
        capacity, end = self.storage.capacity, self.written + len(links.previous)
        oldest = max(0, end - capacity)
        skipped = max(0, oldest - self.written)
        previous = links.previous[skipped:]
        return Arrival(
            skipped,
            slots=np.arange(self.written + skipped, end) % capacity,
            previous=np.where(previous >= oldest, previous % capacity, NONE),
            ends=links.ends[skipped:],
            overwritten=np.arange(self.written - len(self), min(oldest, self.written)) % capacity,
        )

    def _stacked(self, layout: Layout) -> list[Field]:
        """The observations that are stacks. A vector of the right length is one only if nothing else is."""
        size = self.settings.frame_stack
        if size is None:
            return []
        fields = {field.key: field for field in layout.fields}
        observed = [fields[key] for key in observation_keys(fields)]
        fitting = [field for field in observed if field.shape[:1] == (size,) and 0 not in field.shape]
        if not fitting:
            found = ", ".join(f"{describe(key)} is {list(shape)}" for key, shape, _ in observed) or "they have none"
            raise ValueError(
                f"frame_stack={size} needs items with 'observation' and ('next', 'observation') of shape "
                f"[{size}, ...], but {found}; stack the frames in the env, with FrameStack({size})"
            )
        return [field for field in fitting if len(field.shape) > 1] or fitting


def _rewards(batch: Batch) -> Any:
    require(batch, _REWARD, "n_step")
    if _DISCOUNT in batch.tensors:
        raise ValueError("with gamma, samples add ('next', 'discount'), so an item cannot have it; write single steps")
    return per_step(batch, _REWARD, "n_step")


def _with_discount(layout: Layout) -> Layout:
    """The layout of a sample. The discount is shaped like the reward, and both are float32 or float64."""
    _, shape, dtype = next(field for field in layout.fields if field.key == _REWARD)
    discount = Field(_DISCOUNT, shape, torch.float64 if dtype is torch.float64 else torch.float32)
    return Layout((*layout.fields, discount), layout.groups)
