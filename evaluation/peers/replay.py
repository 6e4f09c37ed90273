"""Replay buffers against TorchRL and cpprb. Draws differ, so each is checked against what was stored."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import cpprb
import numpy as np
import torch
from torchrl import data as peer

from bench_suite.items import assert_numbered, numbered_items, transitions
from evaluation.peers import _stacked_replay
from evaluation.peers.harness import Case, Contest, Fresh, Target
from rlcore import buffers

BATCH = 256
SLICE = 32
STORAGES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "tensor": (buffers.TensorStorage, peer.LazyTensorStorage),
    "memmap": (buffers.MemmapStorage, peer.LazyMemmapStorage),
    "list": (buffers.ListStorage, peer.ListStorage),
}
SAMPLERS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "uniform": (buffers.UniformSampler, peer.RandomSampler),
    "epoch": (buffers.EpochSampler, peer.SamplerWithoutReplacement),
    "slices": (
        partial(buffers.SliceSampler, slice_len=SLICE, traj_key="traj_id"),
        partial(peer.SliceSampler, slice_len=SLICE, traj_key="traj_id"),
    ),
}
CPPRB_FIELDS = {"a": {"shape": 5}, "c": {"shape": (3, 32, 32), "dtype": np.uint8}}

logging.getLogger("torchrl").setLevel(logging.WARNING)  # It announces every allocation.


def _ours(storage: str, sampler: str, capacity: int) -> Any:
    batch_size = BATCH // SLICE if sampler == "slices" else BATCH
    return buffers.ReplayBuffer(STORAGES[storage][0](capacity), SAMPLERS[sampler][0](), batch_size=batch_size)


def _torchrl(storage: str, sampler: str, capacity: int, *, plain: bool = False) -> Any:
    """The reference's buffer, or the fastest that TorchRL offers: no index stored, trajectories cached."""
    settings = {"cache_values": True} if plain and sampler == "slices" else {}
    parts = {"storage": STORAGES[storage][1](capacity), "sampler": SAMPLERS[sampler][1](**settings)}
    return (peer.ReplayBuffer if plain else peer.TensorDictReplayBuffer)(**parts, batch_size=BATCH)


MAKERS: dict[str, Callable[[str, str, int], Any]] = {
    "rlcore": _ours,
    "TorchRL (TensorDict)": _torchrl,
    "TorchRL (plain)": partial(_torchrl, plain=True),
}


def _filled(storage: str, sampler: str, items: Any) -> dict[str, Any]:
    filled = {name: make(storage, sampler, len(items)) for name, make in MAKERS.items()}
    for buffer in filled.values():
        buffer.extend(items.clone())
    return filled


def _sample(storage: str, sampler: str, cleanup: ExitStack) -> Contest:
    items = numbered_items(4_000 if storage == "list" else 10_000, trajectories=sampler == "slices")
    contenders = {name: buffer.sample for name, buffer in _filled(storage, sampler, items).items()}
    if sampler == "uniform" and storage != "list":
        prefix = f"{cleanup.enter_context(TemporaryDirectory())}/items" if storage == "memmap" else None
        other = cpprb.ReplayBuffer(len(items), CPPRB_FIELDS, mmap_prefix=prefix)
        other.add(a=items["a"].numpy(), c=items["b", "c"].numpy())
        contenders["cpprb"] = partial(other.sample, BATCH)

    def check(outputs: dict[str, Any]) -> None:
        for name, sample in outputs.items():
            if name == "cpprb":
                small, image = torch.from_numpy(sample["a"]), torch.from_numpy(sample["c"])
                index = small[:, 0].long()
            else:
                small, image = sample["a"], sample["b", "c"]
                index = sample.get("index", small[..., 0].long()).view(sample.shape)
            assert index.numel() == BATCH
            assert_numbered(small, image, index)
            if sampler == "slices":
                assert (index.reshape(-1, SLICE).diff() == 1).all()
                assert (sample["traj_id"].reshape(-1, SLICE).diff() == 0).all()

    return Contest(contenders, check)


def _check_written(outputs: dict[str, Any]) -> None:
    for buffer, index in outputs.values():
        stored = buffer[index]
        assert_numbered(stored["a"], stored["b", "c"], torch.arange(400))


def _write(items: Any, buffer: Any) -> tuple[Any, Any]:
    return buffer, buffer.extend(items)


def _populate(storage: str, _: ExitStack) -> Contest:
    contenders = {
        name: Fresh(partial(_write, numbered_items(400)), setup=partial(make, storage, "uniform", 400))
        for name, make in MAKERS.items()
    }
    return Contest(contenders, _check_written)


def _overwrite(storage: str, _: ExitStack) -> Contest:
    filled = _filled(storage, "uniform", numbered_items(4_000 if storage == "list" else 10_000))
    contenders = {name: partial(_write, numbered_items(400), buffer) for name, buffer in filled.items()}
    return Contest(contenders, _check_written)


def _add(_: ExitStack) -> Contest:
    filled, step = _filled("tensor", "uniform", transitions(10_000)), transitions()

    def check(outputs: dict[str, Any]) -> None:
        for name, index in outputs.items():
            assert (filled[name][int(index)].exclude("index") == step).all()

    return Contest({name: partial(buffer.add, step.clone()) for name, buffer in filled.items()}, check)


def _slices_between_writes(_: ExitStack) -> Contest:
    filled = _filled("tensor", "slices", transitions(500, 200).flatten())

    def collect_and_draw(buffer: Any, batch: Any) -> Any:
        buffer.extend(batch)
        return buffer.sample()

    def check(outputs: dict[str, Any]) -> None:
        for sample in outputs.values():
            assert (sample["traj_id"].reshape(BATCH // SLICE, SLICE).diff() == 0).all()

    batch = transitions(4, 64).flatten()
    return Contest({name: partial(collect_and_draw, each, batch.clone()) for name, each in filled.items()}, check)


def _extend_and_sample(capacity: int, _: ExitStack) -> Contest:
    data = torch.randn(10_000, 1)

    def hundred_times(buffer: Any) -> Any:
        for _ in range(100):
            buffer.extend(data)
            sample = buffer.sample()
        return len(buffer), sample

    def check(outputs: dict[str, Any]) -> None:
        for size, sample in outputs.values():
            assert (size, sample.shape) == (capacity, (3, 1))
            assert torch.isin(sample, data).all()

    makers = {
        "rlcore": lambda: buffers.ReplayBuffer(buffers.TensorStorage(capacity), batch_size=3),
        "TorchRL": lambda: peer.ReplayBuffer(storage=peer.LazyTensorStorage(capacity), batch_size=3),
    }
    return Contest({name: Fresh(hundred_times, make) for name, make in makers.items()}, check)


def _prioritized(_: ExitStack) -> Contest:
    """A million control-task steps with skewed priorities. TorchRL's trees do not load under this torch."""
    size, alpha, beta, eps = 1_000_000, 0.6, 0.4, 1e-8
    items, priorities = transitions(size), torch.randn(size).exp()
    sampler = buffers.PrioritizedSampler(alpha=alpha, beta=beta, eps=eps)
    ours = buffers.ReplayBuffer(buffers.TensorStorage(size), sampler, batch_size=BATCH)
    ours.update_priority(ours.extend(items), priorities)

    arrays = {key: value.numpy() for key, value in items.flatten_keys("_").items()}
    fields = {key: {"shape": array.shape[1:] or 1, "dtype": array.dtype} for key, array in arrays.items()}
    other = cpprb.PrioritizedReplayBuffer(size, fields, alpha=alpha, eps=eps)
    other.add(**arrays, priorities=priorities.numpy())
    errors = torch.randn(BATCH).exp()
    error_array = errors.numpy()

    def rlcore_step() -> Any:
        sample = ours.sample()
        ours.update_priority(sample["index"], errors)
        return sample["index"], sample["weight"], sample["observation"]

    def cpprb_step() -> Any:
        sample = other.sample(BATCH, beta)
        other.update_priorities(sample["indexes"], error_array)
        return sample["indexes"], sample["weights"], sample["observation"]

    def check(outputs: dict[str, Any]) -> None:
        for output in outputs.values():
            index, weight, observation = map(torch.as_tensor, output)
            assert torch.equal(observation, items["observation"][index.long()])
            expected = (priorities[index.long()] / priorities.min()) ** (-alpha * beta)
            torch.testing.assert_close(weight, expected, rtol=1e-4, atol=0)

    return Contest({"rlcore": rlcore_step, "cpprb": cpprb_step}, check)


def cases() -> list[Case]:
    faster, eightfold = (Target("TorchRL", 1),), (Target("TorchRL", 8),)
    ahead_of_cpprb = (Target("cpprb", 1.5),)
    blocks = ("tensor", "memmap")
    return [
        *(
            Case(f"sample, {storage}", partial(_sample, storage, "uniform"), (*eightfold, Target("cpprb", 1)))
            for storage in blocks
        ),
        *(Case(f"sample epochs, {each}", partial(_sample, each, "epoch"), eightfold) for each in blocks),
        Case("sample, list", partial(_sample, "list", "uniform"), faster),
        *(Case(f"sample slices, {each}", partial(_sample, each, "slices"), faster) for each in blocks),
        Case("write, then sample slices", _slices_between_writes, faster),
        Case("prioritized sample and update, 1M", _prioritized, ahead_of_cpprb),
        *(
            Case(f"prioritized 3-step stacks, batch {size}", partial(_stacked_replay.contest, size), ahead_of_cpprb)
            for size in (32, 256)
        ),
        *(Case(f"first write of 400, {each}", partial(_populate, each), faster) for each in STORAGES),
        *(Case(f"overwrite 400, {each}", partial(_overwrite, each), faster) for each in STORAGES),
        Case("add one step", _add, faster),
        *(
            Case(f"100 writes and draws, capacity {size:,}", partial(_extend_and_sample, size), faster)
            for size in (10_000, 1_000_000)
        ),
    ]
