"""The replay buffer."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor

from rlcore.buffers import _archive
from rlcore.buffers._arguments import as_array, as_slots, whole_number
from rlcore.buffers._batch import Batch, take_apart
from rlcore.buffers._prioritized import PrioritizedSampler
from rlcore.buffers._samplers import EpochSampler, Sampler, UniformSampler
from rlcore.buffers._steps import StepSettings, make_ring, settings_of
from rlcore.buffers._storages import Storage

Method = TypeVar("Method", bound=Callable[..., Any])


def _untraced(method: Method) -> Method:
    """Make `torch.compile` call the method as it is, rather than translate its NumPy into a graph."""
    return cast(Method, torch.compiler.disable(method))


class ReplayBuffer:
    """A ring of items, which are TensorDicts or bare tensors; when it is full, the oldest make room.

    The first write fixes the keys, shapes and dtypes. Writes and samples are copies without gradients, and a
    refused write changes nothing. Threads may share a buffer. Without a `seed`, one is drawn from torch's
    generator, so `torch.manual_seed` makes the samples repeat too.

    With `gamma`, a sample's ("next", "reward") is the discounted sum over the m ≤ `n_step` steps that the buffer
    holds of its episode from there on, ("next", "discount") is γ^m, and the rest of "next" is the last such step's.
    With `frame_stack`, observations of shape `[frame_stack, ...]` share their frames, and read back unchanged.
    """

    def __init__(
        self,
        storage: Storage,
        sampler: Sampler | None = None,
        *,
        batch_size: int | None = None,
        seed: int | None = None,
        n_step: int = 1,
        gamma: float | None = None,
        frame_stack: int | None = None,
    ) -> None:
        if not isinstance(storage, Storage):
            raise TypeError(f"storage must be a storage such as TensorStorage(100_000), not {storage!r}")
        sampler = UniformSampler() if sampler is None else sampler
        if not isinstance(sampler, Sampler):
            raise TypeError(f"sampler must be a sampler such as UniformSampler(), not {sampler!r}")
        if sampler._attached:
            raise ValueError(f"this {type(sampler).__name__} already serves a buffer; make a new one")
        if batch_size is not None:
            batch_size = whole_number("batch_size", batch_size)
        ring = make_ring(storage, sampler, StepSettings(n_step, gamma, frame_stack).checked())
        if seed is None:
            seed = int(torch.randint(2**62, (), device="cpu"))
        rng = np.random.Generator(np.random.PCG64(whole_number("seed", seed, least=0)))
        sampler._reset(storage.capacity)
        sampler._attached = True
        self.__setstate__(_archive.Contents(ring, sampler, rng, batch_size))

    def __getstate__(self) -> _archive.Contents:
        return _archive.Contents(self._ring, self._sampler, self._rng, self._batch_size)

    def __setstate__(self, contents: _archive.Contents) -> None:
        self._ring, self._sampler, self._rng, self._batch_size = contents
        self._lock = threading.RLock()

    @property
    def storage(self) -> Storage:
        return self._ring.storage

    @property
    def sampler(self) -> Sampler:
        return self._sampler

    @property
    def batch_size(self) -> int | None:
        return self._batch_size

    @property
    def n_step(self) -> int:
        return settings_of(self._ring).n_step

    @property
    def gamma(self) -> float | None:
        return settings_of(self._ring).gamma

    @property
    def frame_stack(self) -> int | None:
        return settings_of(self._ring).frame_stack

    def __len__(self) -> int:
        return len(self._ring)

    def __repr__(self) -> str:
        settings, usual = settings_of(self._ring)._asdict(), StepSettings()._asdict()
        chosen = "".join(f", {name}={value}" for name, value in settings.items() if value != usual[name])
        return f"<ReplayBuffer of {len(self)} items, {self.storage}, {self.sampler}{chosen}>"

    @_untraced
    def add(self, item: TensorDictBase | Tensor) -> int:
        """Store one item, a tensor or a TensorDict with no batch axes, and return its index."""
        return self._write(take_apart(item, single=True))

    @_untraced
    def extend(self, batch: TensorDictBase | Tensor | list[Any]) -> Tensor:
        """Store the steps of a `[n]` or `[envs, time]` TensorDict, the rows of a tensor, or a list of items.

        Returns the items' indices, in the batch's shape. Of more items than fit, the last ones stay.
        """
        parts = take_apart(batch, single=False)
        count, capacity = math.prod(parts.shape), self._ring.storage.capacity
        start = self._write(parts) if count else 0
        slots = np.arange(start, start + count)
        if start + count > capacity:
            slots %= capacity
        return torch.from_numpy(slots.reshape(parts.shape))

    def _write(self, batch: Batch) -> int:
        with self._lock:
            ring = self._ring
            first = ring.written
            inspected = self._sampler._inspect(batch, first)
            ring.write(batch)
            self._sampler._record(first, ring.written - first, inspected)
            return first % ring.storage.capacity

    @_untraced
    def sample(self, batch_size: int | None = None, *, return_info: bool = False) -> Any:
        """Draw a batch. A TensorDict also has each item's "index" (int64) and "weight" (float32).

        With `return_info`, the result is the batch and a dict of those two, which serves bare tensors too.
        """
        return self._sample(self._sampler, self._count(batch_size), return_info)

    def _sample(self, sampler: Sampler, count: int, return_info: bool = False) -> Any:
        with self._lock:
            size = len(self._ring)
            if not size:
                raise ValueError("cannot sample from an empty buffer")
            slots, weights = sampler._draw(count, size, self._rng)
            if weights is None:
                weights = np.empty(slots.shape, np.float32)
                weights.fill(1)
            to_device = self._ring.storage._to_device
            info = {"index": to_device(slots), "weight": to_device(weights)}
            batch = self._ring.sample(slots, info)
        return (batch, info) if return_info else batch

    def _count(self, batch_size: int | None) -> int:
        if batch_size is not None:
            return whole_number("batch_size", batch_size)
        if self._batch_size is None:
            raise ValueError("no batch size: pass batch_size to ReplayBuffer, or to sample")
        return self._batch_size

    def __iter__(self) -> Iterator[Any]:
        """Batches without end, or one new epoch of them with an `EpochSampler`."""
        while not isinstance(self._sampler, EpochSampler):
            yield self.sample()
        # The loop has an epoch of its own, so that other loops and calls to `sample` take nothing from it.
        epoch, ring = EpochSampler(**self._sampler._settings()), self._ring
        count, sample = self._count(None), _untraced(self._sample)
        yield sample(epoch, count)
        while not epoch._epoch_is_over(count):
            if self._ring is not ring:
                raise RuntimeError("the buffer was cleared in the middle of an epoch")
            yield sample(epoch, count)

    @_untraced
    def __getitem__(self, index: Any) -> Any:
        """A copy of the items, as they were written, at an index, a slice, or a tensor or list of indices."""
        if isinstance(index, str | tuple):
            raise TypeError(f"a buffer has one axis and no keys; index its items, as in buffer[:][{index!r}]")
        with self._lock:
            if isinstance(index, slice):
                return self._ring.read(np.arange(*index.indices(len(self))), {})
            return self._ring.read(as_slots(index, len(self), from_end=True), {})

    @_untraced
    def update_priority(self, index: Any, priority: Any) -> None:
        """Set the items' priorities to the magnitude of `priority`, such as their TD errors.

        `priority` is one number, or has the shape of `index`, with or without a last axis of size 1. Of an
        index given twice, the last priority stays.
        """
        with self._lock:
            slots, priorities = as_slots(index, len(self)), as_array(priority).astype(np.float64)
            if not priorities.ndim:
                priorities = np.full(slots.shape, priorities)
            elif priorities.shape not in (slots.shape, (*slots.shape, 1)):
                raise ValueError(f"priority has shape {list(priorities.shape)}, but index has {list(slots.shape)}")
            if not isinstance(self._sampler, PrioritizedSampler):
                warnings.warn(f"{self._sampler} ignores priorities; use PrioritizedSampler", stacklevel=3)
            elif slots.size:
                self._sampler._update(slots.ravel(), priorities.ravel())

    def clear(self) -> None:
        """Forget every item, and their keys, shapes and dtypes."""
        with self._lock:
            self._sampler._reset(self.storage.capacity)
            self._ring = make_ring(self.storage, self._sampler, settings_of(self._ring))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole buffer to one file. An earlier file there stays until the new one is complete."""
        with self._lock:
            _archive.save(Path(path).expanduser(), self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, storage: Storage | None = None) -> Self:
        """A new buffer that goes on exactly as the saved one would have.

        `storage`, of the same capacity, puts the items on another device or in another folder.
        """
        buffer = cls.__new__(cls)
        buffer.__setstate__(_archive.load(Path(path).expanduser(), storage))
        return buffer
