"""Atari: collecting through ALE's vector env, and replay of frame stacks with prioritized 3-step returns."""

import itertools
from typing import Any

import pytest
import torch

from bench_suite.cases.atari_workloads import ENVS, GAME, GreedyPlayer, QNetwork
from bench_suite.cases.env_workloads import needs_pong
from bench_suite.footprint import held_bytes
from bench_suite.items import GAME_STEPS, assert_game_returns, game_episode
from bench_suite.timing import Timer
from rlcore.buffers import PrioritizedSampler, ReplayBuffer, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import make_atari
from rlcore.losses import DQNLoss
from rlcore.modules import ClippedAdam

CAPACITY, BATCH, N_STEP, GAMMA = 5_000, 32, 3, 0.99
FRAME_BYTES = 84 * 84


@pytest.fixture
def buffer(device: torch.device) -> ReplayBuffer:
    storage = TensorStorage(CAPACITY, device=device)
    full = ReplayBuffer(
        storage, PrioritizedSampler(), batch_size=BATCH, seed=0, n_step=N_STEP, gamma=GAMMA, frame_stack=4
    )
    for number in range(CAPACITY // GAME_STEPS):
        full.extend(game_episode(number))
    return full


@needs_pong
@pytest.mark.parametrize("player", ["random", "network"])
def test_collect_atari(timed: Timer, device: torch.device, player: str) -> None:
    policy = GreedyPlayer().to(device) if player == "network" else None
    env = make_atari(GAME, ENVS, seed=0, num_threads=1)
    with Collector(env, policy, frames_per_batch=8 * ENVS, device=device) as collector:
        batch = timed(collector.__next__)
    timed.report_frames(batch.numel())
    assert batch["observation"].shape == (ENVS, 8, 4, 84, 84)
    assert torch.equal(batch["observation"][:, :, 1:], batch["next", "observation"][:, :, :-1])


def test_write_stacks(timed: Timer, buffer: ReplayBuffer) -> None:
    """Eight steps at a time into a full ring, so that returns and stacks span the writes."""
    writes = itertools.cycle(game_episode(0).split(8))

    def write() -> Any:
        steps = next(writes)
        return steps, buffer.extend(steps)

    size = held_bytes(buffer) / len(buffer)
    steps, index = timed(write)
    timed.report("transition-size", size)
    assert size < 1.1 * FRAME_BYTES
    assert (buffer[index].cpu() == steps).all()


@pytest.mark.quick
def test_sample_stacks(timed: Timer, device: torch.device, buffer: ReplayBuffer) -> None:
    errors = torch.rand(BATCH, device=device) + 0.5

    def draw() -> Any:
        sample = buffer.sample()
        buffer.update_priority(sample["index"], errors)
        return sample

    assert_game_returns(timed(draw).cpu(), n_step=N_STEP, gamma=GAMMA)


def test_atari_update(timed: Timer, device: torch.device, buffer: ReplayBuffer) -> None:
    """A draw, double DQN's update of the convolutional network, and the new priorities."""
    loss = DQNLoss(QNetwork(), gamma=GAMMA, double=True, distance="smooth_l1").to(device)
    optimizer = ClippedAdam(loss.parameters(), lr=0.0, max_grad_norm=10.0)

    def update() -> Any:
        sample = buffer.sample()
        sample["action"] = torch.zeros_like(sample["action"])  # The stored ones number the steps.
        out = loss(sample)
        optimizer.zero_grad()
        out.total.backward()
        optimizer.step()
        buffer.update_priority(sample["index"], out.td_error)
        return out.total

    assert timed(update).isfinite()
