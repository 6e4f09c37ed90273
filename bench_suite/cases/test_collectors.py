"""Collection: random actions on cheetah and on Pong's pixels, real networks on CartPole, and resuming."""

from collections.abc import Callable
from functools import partial

import gymnasium
import pytest
import torch
from gymnasium.vector import VectorWrapper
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
from rlcore.envs import GymEnv, ObservationNorm
from rlcore.modules import MLP, CategoricalActor, Recurrent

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


@pytest.mark.quick
@pytest.mark.parametrize("wrapped", [False, True], ids=["direct", "wrapped"])
def test_collect_from_vector(timed: Timer, device: torch.device, wrapped: bool) -> None:
    """1,024 CartPoles. Under a wrapper they spend a step on each reset, and the rows have to be evened out."""
    vector = gymnasium.make_vec("CartPole-v1", 1024)
    env = GymEnv.from_vector(VectorWrapper(vector) if wrapped else vector, seed=0)
    with Collector(env, GreedyPolicy(), frames_per_batch=1024 * 16, device=device) as collector:
        batch = timed(collector.__next__)
    timed.report_frames(batch.numel())
    assert batch.shape == (1024, 16)
    assert (batch["next", "reward"] == 1).all()


def _recurrent_collector(device: torch.device) -> Collector:
    env = GymEnv("CartPole-v1", 8, transforms=[ObservationNorm()])
    policy = CategoricalActor(Recurrent(torch.nn.LSTM(4, 64), MLP(64, 2)))
    return Collector(env, policy, frames_per_batch=256, seed=0, device=device)


def test_collect_with_memory(timed: Timer, device: torch.device) -> None:
    with _recurrent_collector(device) as collector:
        batch = timed(collector.__next__)
    timed.report_frames(batch.numel())
    assert torch.equal(batch["state"][:, 1:], batch["next", "state"][:, :-1] * ~batch["is_init"][:, 1:])


def test_save_and_resume(timed: Timer, device: torch.device) -> None:
    with _recurrent_collector(device) as saved, _recurrent_collector(device) as loaded:
        next(saved)
        timed(lambda: loaded.load_state_dict(saved.state_dict()))
        assert (next(saved) == next(loaded)).all()
