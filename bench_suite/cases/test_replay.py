"""Replay buffers: sampling, writing and priorities. Only tensor storage follows `--device`."""

import itertools
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor

from bench_suite.footprint import held_bytes
from bench_suite.items import assert_numbered, numbered_items, transitions
from bench_suite.timing import Timer
from rlcore.buffers import (
    EpochSampler,
    ListStorage,
    MemmapStorage,
    PrioritizedSampler,
    ReplayBuffer,
    SliceSampler,
    TensorStorage,
    UniformSampler,
)

BATCH = 256
SAMPLERS: dict[str, Callable[[], Any]] = {
    "uniform": UniformSampler,
    "epoch": EpochSampler,
    "prioritized": lambda: PrioritizedSampler(alpha=1, beta=0.9),
    "slices": lambda: SliceSampler(slice_len=32, traj_key="traj_id"),
}
quick = pytest.mark.quick
every_storage = pytest.mark.parametrize("storage", ["tensor", "memmap", "list"])
every_item_sampler = pytest.mark.parametrize("sampler", ["uniform", "epoch", "prioritized"])


def empty_buffer(storage: str, sampler: str, capacity: int, device: torch.device) -> ReplayBuffer:
    storages = {
        "tensor": TensorStorage(capacity, device=device),
        "memmap": MemmapStorage(capacity),
        "list": ListStorage(capacity),
    }
    batch_size = BATCH // 32 if sampler == "slices" else BATCH
    return ReplayBuffer(storages[storage], SAMPLERS[sampler](), batch_size=batch_size, seed=0)


def full_buffer(storage: str, sampler: str, device: torch.device) -> ReplayBuffer:
    capacity = 4_000 if storage == "list" else 10_000
    buffer = empty_buffer(storage, sampler, capacity, device)
    buffer.extend(numbered_items(capacity, trajectories=sampler == "slices"))
    return buffer


def assert_sample(sample: Any, sampler: str) -> None:
    assert_numbered(sample["a"], sample["b", "c"], sample["index"])
    if sampler == "epoch":
        assert len(sample["index"].unique()) == len(sample) in (BATCH, 10_000 % BATCH, 4_000 % BATCH)
    else:
        assert sample.numel() == BATCH


@every_item_sampler
@pytest.mark.parametrize("storage", [pytest.param("tensor", marks=quick), "memmap", "list"])
def test_sample(timed: Timer, device: torch.device, storage: str, sampler: str) -> None:
    assert_sample(timed(full_buffer(storage, sampler, device).sample), sampler)


@quick
@pytest.mark.parametrize("storage", ["tensor", "memmap"])
def test_sample_slices(timed: Timer, device: torch.device, storage: str) -> None:
    sample = timed(full_buffer(storage, "slices", device).sample)
    assert_sample(sample, "slices")
    assert (sample["index"].diff() == 1).all()
    assert (sample["traj_id"].diff() == 0).all()


@every_item_sampler
@every_storage
def test_iterate(timed: Timer, device: torch.device, storage: str, sampler: str) -> None:
    batches = itertools.chain.from_iterable(itertools.repeat(full_buffer(storage, sampler, device)))
    assert_sample(timed(batches.__next__), sampler)


@every_item_sampler
@every_storage
def test_populate(timed: Timer, device: torch.device, storage: str, sampler: str) -> None:
    """The first write, which allocates."""
    items = numbered_items(400)

    def populate(buffer: ReplayBuffer) -> ReplayBuffer:
        buffer.extend(items)
        return buffer

    buffer = timed.fresh(populate, lambda: empty_buffer(storage, sampler, 400, device))
    timed.report("transition-size", held_bytes(buffer) / len(buffer))
    stored = buffer[:].cpu()
    assert_numbered(stored["a"], stored["b", "c"], torch.arange(400))


@quick
@every_storage
def test_overwrite(timed: Timer, device: torch.device, storage: str) -> None:
    """Steady writing into a full ring."""
    buffer = full_buffer(storage, "uniform", device)
    stored = buffer[timed(buffer.extend, numbered_items(400))].cpu()
    assert_numbered(stored["a"], stored["b", "c"], torch.arange(400))


@quick
@pytest.mark.parametrize("sampler", ["uniform", "prioritized"])
def test_add(timed: Timer, device: torch.device, sampler: str) -> None:
    buffer, step = empty_buffer("tensor", sampler, 10_000, device), transitions()
    buffer.extend(transitions(10_000))
    timed.report("transition-size", held_bytes(buffer) / len(buffer))
    assert (buffer[timed(buffer.add, step)].cpu() == step).all()


@pytest.mark.parametrize("mode", ["eager", pytest.param("compiled", marks=pytest.mark.compiled)])
@pytest.mark.parametrize("capacity", [10_000, 100_000, 1_000_000])
def test_extend_and_sample(timed: Timer, device: torch.device, capacity: int, mode: str) -> None:
    data = torch.randn(10_000, 1, device=device)

    def write_and_draw(buffer: ReplayBuffer) -> Any:
        buffer.extend(data)
        return buffer.sample()

    step = torch.compile(write_and_draw) if mode == "compiled" else write_and_draw
    samples: list[Tensor] = timed.fresh(
        lambda buffer: [step(buffer) for _ in range(100)],
        lambda: ReplayBuffer(TensorStorage(capacity, device=device), batch_size=3, seed=0),
    )
    assert torch.isin(torch.cat(samples), data).sum() == 300


@quick
@pytest.mark.parametrize("capacity", [10_000, 1_000_000])
def test_sample_and_update_priority(timed: Timer, device: torch.device, capacity: int) -> None:
    """Skewed priorities, which stay so: an item always gets back the one it had."""
    buffer = empty_buffer("tensor", "prioritized", capacity, device)
    priorities = torch.randn(capacity, device=device).exp()
    buffer.update_priority(buffer.extend(priorities), priorities)

    def learn() -> Any:
        td_error, info = buffer.sample(return_info=True)
        buffer.update_priority(info["index"], td_error)
        return td_error, info["weight"]

    td_error, weight = timed(learn)
    torch.testing.assert_close(weight, (td_error / priorities.min()) ** -0.9)


@quick
@pytest.mark.parametrize("sampler", ["uniform", "prioritized", "slices"])
def test_sample_between_writes(timed: Timer, device: torch.device, sampler: str) -> None:
    """A collector's batch goes in before every draw. It is shorter than a slice, so slices span writes."""
    buffer, batch = empty_buffer("tensor", sampler, 100_000, device), transitions(8, 16)
    buffer.extend(transitions(8, 12_500))

    def collect_and_draw() -> Any:
        buffer.extend(batch)
        return buffer.sample()

    sample = timed(collect_and_draw)
    assert sample.numel() == BATCH
    assert (sample.exclude("index", "weight") == buffer[sample["index"]]).all()
    if sampler == "slices":
        assert (sample["traj_id"].diff() == 0).all()
