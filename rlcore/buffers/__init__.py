"""Replay buffers: a storage, which holds the items, and a sampler, which picks among them."""

from rlcore.buffers._buffer import ReplayBuffer
from rlcore.buffers._prioritized import PrioritizedSampler
from rlcore.buffers._samplers import EpochSampler, Sampler, UniformSampler
from rlcore.buffers._slices import SliceSampler
from rlcore.buffers._storages import CompressedStorage, ListStorage, MemmapStorage, Storage, TensorStorage

__all__ = [
    "CompressedStorage",
    "EpochSampler",
    "ListStorage",
    "MemmapStorage",
    "PrioritizedSampler",
    "ReplayBuffer",
    "Sampler",
    "SliceSampler",
    "Storage",
    "TensorStorage",
    "UniformSampler",
]
