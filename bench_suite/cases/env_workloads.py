"""The simulators, policies and inputs that the env and collector families share."""

import itertools
from importlib.util import find_spec
from typing import Any

import pytest
import torch
from tensordict import TensorDict
from torch import nn

from rlcore.envs import GymEnv, StepCounter

CHEETAH = "dm_control/cheetah-run"
PONG = "ALE/Pong-v5"
EPISODE_STEPS = 50
ROLLOUT_STEPS = 1000
FRAMES_PER_BATCH = 100
STEP_MDP_OPTIONS = ("exclude_action", "exclude_done", "exclude_reward", "keep_other", "nested")
STEP_MDP_CASES = list(itertools.product([True, False], repeat=len(STEP_MDP_OPTIONS)))

needs_cheetah = pytest.mark.skipif(
    find_spec("dm_control") is None, reason="dm_control is not installed; it needs Python 3.12 or earlier"
)
needs_pong = pytest.mark.skipif(find_spec("ale_py") is None, reason="ale-py is not installed")


def short_episodes(env_id: str) -> GymEnv:
    """One env, truncated every 50 steps. Pong emulates one frame a step."""
    options = {"frameskip": 1} if env_id == PONG else None
    return GymEnv(env_id, seed=0, env_kwargs=options, transforms=[StepCounter(EPISODE_STEPS)])


def tanh_network(inputs: int, outputs: int, width: int = 64) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, outputs)
    )


class GreedyPolicy(nn.Module):
    """CartPole's policy, written as a user would: the best action of a 4-64-64-2 network."""

    def __init__(self) -> None:
        super().__init__()
        self.network = tanh_network(4, 2)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return torch.argmax(self.network(observation), dim=-1)


def step_mdp_input(case: tuple[bool, ...]) -> tuple[TensorDict, dict[str, Any]]:
    """A finished step of int64 scalars, 0 at the root and 1 under `next`, and the call's options."""
    options: dict[str, Any] = dict(zip(STEP_MDP_OPTIONS, case, strict=True))
    group = ("agent",) if options.pop("nested") else ()
    step = TensorDict()
    for name in ("action", "done", "obs", "other"):
        step[(*group, name)] = torch.tensor(0)
    for name in ("action", "reward", "done", "obs"):
        step[("next", *group, name)] = torch.tensor(1)
    if group:
        options |= {f"{name}_keys": (*group, name) for name in ("action", "reward", "done")}
    return step, options
