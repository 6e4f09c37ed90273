"""Rollouts of 1,000 random steps, with the bare simulator as their floor."""

import numpy as np
import pytest
import torch

from bench_suite.cases.env_workloads import CHEETAH, EPISODE_STEPS, ROLLOUT_STEPS, needs_cheetah
from bench_suite.timing import Timer
from rlcore.envs import (
    EpisodeReturn,
    FrameStack,
    GymEnv,
    ObservationNorm,
    RescaleAction,
    RewardScale,
    StepCounter,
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
