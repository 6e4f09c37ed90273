"""Collection: random actions on cheetah and on Pong's pixels, and a real network on CartPole."""

from collections.abc import Callable
from functools import partial

import pytest
import torch
from tensordict import TensorDictBase

from bench_suite.cases.env_workloads import (
    CHEETAH,
    FRAMES_PER_BATCH,
    PONG,
    GreedyPolicy,
    needs_cheetah,
    needs_pong,
    short_episodes,
)
from bench_suite.timing import Timer
from rlcore.collectors import AsyncCollector, Collector, SyncCollector
from rlcore.collectors.base import BaseCollector
from rlcore.envs import GymEnv

KINDS: dict[str, Callable[..., BaseCollector]] = {
    "single": Collector,
    "sync": partial(SyncCollector, num_workers=2),
    "async": partial(AsyncCollector, num_workers=2),
}
WARM_UP_BATCHES = 2
# Two batches may be waiting when a call begins, so an async call fetches many.
ASYNC_BATCHES = 10


@pytest.mark.parametrize(
    "env_id",
    [pytest.param(CHEETAH, id="cheetah", marks=needs_cheetah), pytest.param(PONG, id="pixels", marks=needs_pong)],
)
@pytest.mark.parametrize(
    ("kind", "batches"),
    [
        pytest.param("single", 1, id="single"),
        pytest.param("sync", 1, id="sync"),
        pytest.param("async", ASYNC_BATCHES, id=f"async_x{ASYNC_BATCHES}", marks=pytest.mark.bench_exclusive),
    ],
)
def test_collect(timed: Timer, device: torch.device, kind: str, batches: int, env_id: str) -> None:
    make_env = partial(short_episodes, env_id)
    with KINDS[kind](make_env, frames_per_batch=FRAMES_PER_BATCH, device=device) as collector:

        def fetch(count: int) -> TensorDictBase:
            for _ in range(count):
                batch = next(collector)
            return batch

        fetch(WARM_UP_BATCHES)
        batch = timed(fetch, batches)
    timed.report_frames(batches * batch.numel())
    assert batch.numel() == FRAMES_PER_BATCH
    assert batch["next", "truncated"].sum() == 2


@pytest.mark.parametrize(
    ("kind", "num_envs"),
    [
        pytest.param("single", 1, marks=pytest.mark.quick),
        pytest.param("single", 8, marks=pytest.mark.quick),
        ("sync", 8),
    ],
)
def test_collect_with_network(timed: Timer, device: torch.device, kind: str, num_envs: int) -> None:
    make_env = partial(GymEnv, "CartPole-v1", num_envs, seed=0)
    policy = GreedyPolicy().to(device)
    with KINDS[kind](make_env, policy, frames_per_batch=256, device=device) as collector:
        batch = timed(collector.__next__)
    timed.report_frames(batch.numel())
    scores = policy.network(batch["observation"])
    torch.testing.assert_close(scores.gather(-1, batch["action"][..., None])[..., 0], scores.amax(-1))
