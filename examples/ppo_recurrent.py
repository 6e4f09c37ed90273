"""Recurrent PPO on CartPole with its velocities hidden: `python examples/ppo_recurrent.py`.

One observation does not show which way the pole is moving, so with `--memory none` the policy fails.
"""

from dataclasses import dataclass
from typing import Literal

import gymnasium
import torch
from monitor import Monitor, Run

from rlcore.collectors import Collector
from rlcore.envs import GymEnv, RewardNorm
from rlcore.estimators import gae
from rlcore.losses import PPOLoss
from rlcore.modules import MLP, CategoricalActor, ClippedAdam, Recurrent


@dataclass
class Settings(Run):
    """Recurrent PPO on CartPole with its velocities hidden."""

    steps: int = 299_008
    check_every: int = 10_240
    stop_at: float = 495.0
    memory: Literal["lstm", "none"] = "lstm"
    envs: int = 32
    frames_per_batch: int = 1024
    minibatches: int = 2  # Each holds whole rows of the batch, so its steps stay in order.
    epochs: int = 8
    learning_rate: float = 2e-3
    gamma: float = 0.98
    lmbda: float = 0.9


def positions_only() -> gymnasium.Env:
    """The cart's position and the pole's angle, each as a share of its limit."""
    limits = torch.tensor([2.4, 0.21]).numpy()
    space = gymnasium.spaces.Box(-2.0, 2.0, (2,))
    return gymnasium.wrappers.TransformObservation(gymnasium.make("CartPole-v1"), lambda x: x[::2] / limits, space)


def state_value(steps) -> torch.Tensor:
    """The value of each step's observation, given the memory that the step began with."""
    return value(steps["observation"]) if run.memory == "none" else value(steps["observation"], steps["state"])[0]


run = Settings.from_command_line()
if run.memory == "lstm":
    core = torch.nn.LSTM(2, 64)  # The actor and the value network share it, and so share one state.
    actor, value = (
        CategoricalActor(Recurrent(core, MLP(64, 2, hidden=(64,)))),
        Recurrent(core, MLP(64, 1, hidden=(64,))),
    )
else:
    actor, value = CategoricalActor(MLP(2, 2)), MLP(2, 1)
loss = PPOLoss(actor, value, normalize_advantage=True)
optimizer = ClippedAdam(loss.parameters(), lr=run.learning_rate, eps=1e-5, max_grad_norm=0.5)
env = GymEnv(positions_only, num_envs=run.envs, seed=run.seed, transforms=[RewardNorm(gamma=run.gamma)])
name = "ppo-recurrent" if run.memory == "lstm" else "ppo-no-memory"

with (
    Collector(env, actor, frames_per_batch=run.frames_per_batch, total_frames=run.steps) as collector,
    Monitor(name, "CartPole-v1 without velocities", actor.deterministic(), run, maker=positions_only) as monitor,
):
    for batch in collector:
        with torch.no_grad():
            batch["advantage"], batch["value_target"] = gae(
                batch["next", "reward"],
                state_value(batch),
                state_value(batch["next"]),
                done=batch["next", "done"],
                terminated=batch["next", "terminated"],
                gamma=run.gamma,
                lmbda=run.lmbda,
            )

        optimizer.param_groups[0]["lr"] = run.learning_rate * max(0.0, 1 - collector.frames / run.steps)
        for _ in range(run.epochs):
            for rows in torch.randperm(run.envs).chunk(run.minibatches):
                optimizer.zero_grad()
                loss(batch[rows]).total.backward()
                optimizer.step()

        collector.update_weights()
        if monitor.solved(collector.frames):
            break
