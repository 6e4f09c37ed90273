"""Rollouts of random steps, with the bare simulator as their floor, and evaluation."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from bench_suite.cases.env_workloads import CHEETAH, EPISODE_STEPS, ROLLOUT_STEPS, GreedyPolicy, needs_cheetah
from bench_suite.timing import Timer
from rlcore.envs import (
    ClipAction,
    EpisodeReturn,
    FrameStack,
    GymEnv,
    ObservationNorm,
    RescaleAction,
    RewardNorm,
    RewardScale,
    StepCounter,
    evaluate,
)


@needs_cheetah
def test_bare_cheetah(timed: Timer) -> None:
    """No rlcore code runs here: a change in this row is the machine's or the simulator's."""
    from dm_control import suite

    env, rng = suite.load("cheetah", "run", task_kwargs={"random": 0}), np.random.default_rng(0)

    def episode() -> bool:
        env.reset()
        for action in rng.uniform(-1, 1, (ROLLOUT_STEPS, 6)):
            step = env.step(action)
        return bool(step.last())

    assert timed(episode)
    timed.report_frames(ROLLOUT_STEPS)


@needs_cheetah
@pytest.mark.parametrize(
    ("num_envs", "num_workers", "episode_steps"),
    [
        pytest.param(1, 0, None, id="simple"),
        pytest.param(1, 0, EPISODE_STEPS, id="transformed"),
        pytest.param(3, 0, None, id="serial"),
        pytest.param(3, 3, None, id="parallel"),
    ],
)
def test_cheetah_rollout(
    timed: Timer, device: torch.device, num_envs: int, num_workers: int, episode_steps: int | None
) -> None:
    transforms = [StepCounter(episode_steps)] if episode_steps else []
    with GymEnv(CHEETAH, num_envs, num_workers=num_workers, seed=0, transforms=transforms, device=device) as env:
        batch = timed(env.rollout, ROLLOUT_STEPS)
    timed.report_frames(batch.numel())
    assert batch.shape == (num_envs, ROLLOUT_STEPS)
    assert batch["next", "truncated"].sum() == num_envs * ROLLOUT_STEPS // (episode_steps or ROLLOUT_STEPS)


@pytest.mark.quick
@pytest.mark.parametrize("transformed", [False, True], ids=["plain", "transformed"])
def test_pendulum_rollout(timed: Timer, device: torch.device, transformed: bool) -> None:
    """A cheap simulator with cheap resets, so that the two rows differ by the transforms' own cost."""
    chain = [
        StepCounter(),
        EpisodeReturn(),
        RewardScale(0.1),
        RescaleAction(),
        ObservationNorm(),
        FrameStack(4),
    ]
    with GymEnv("Pendulum-v1", seed=0, transforms=chain if transformed else [], device=device) as env:
        batch = timed(env.rollout, 200)
    timed.report_frames(batch.numel())
    assert batch["observation"].shape == ((1, 200, 4, 3) if transformed else (1, 200, 3))


def test_normalized_rewards(timed: Timer, device: torch.device) -> None:
    """The transforms of continuous PPO."""
    chain = [ClipAction(), ObservationNorm(), RewardNorm()]
    with GymEnv("Pendulum-v1", 4, seed=0, transforms=chain, device=device) as env:
        batch = timed(env.rollout, 200)
    timed.report_frames(batch.numel())
    assert batch["next", "reward"][:, -1].abs().max() < 1


def test_masked_rollout(timed: Timer, device: torch.device) -> None:
    with GymEnv("Taxi-v4", 8, seed=0, info_keys={"action_mask": spaces.MultiBinary(6)}, device=device) as env:
        batch = timed(env.rollout, 50)
    timed.report_frames(batch.numel())
    assert batch["info", "action_mask"].gather(-1, batch["action"][..., None]).all()


def test_evaluate(timed: Timer, device: torch.device) -> None:
    torch.manual_seed(0)
    policy = GreedyPolicy().to(device)
    with GymEnv("CartPole-v1", 8) as env:
        result = timed(lambda: evaluate(env, policy, 32, seed=0))
    timed.report_frames(int(result.lengths.sum()))
    assert result.returns.tolist() == result.lengths.tolist()
