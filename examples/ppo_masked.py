"""PPO on Taxi, which says at each step which actions are possible: `python examples/ppo_masked.py`."""

from dataclasses import dataclass

import torch
from gymnasium.spaces import MultiBinary
from monitor import Monitor, Run

from rlcore.collectors import Collector
from rlcore.envs import GymEnv, RewardNorm
from rlcore.estimators import gae
from rlcore.losses import PPOLoss
from rlcore.modules import CategoricalActor, ClippedAdam

STATES, ACTIONS = 500, 6
INFO = {"action_mask": MultiBinary(ACTIONS)}  # Once it is stored, the actor and the loss both obey it.


@dataclass
class Settings(Run):
    """PPO with action masks on Taxi."""

    steps: int = 499_712
    check_every: int = 20_480
    stop_at: float = 7.0
    envs: int = 32
    frames_per_batch: int = 2048
    epochs: int = 10
    learning_rate: float = 0.05
    entropy_weight: float = 0.01
    gamma: float = 0.95
    lmbda: float = 0.8


def table(columns: int) -> torch.nn.Module:
    """A row of zeros for each state. Taxi's observation is the state's number."""
    return torch.nn.Embedding.from_pretrained(torch.zeros(STATES, columns), freeze=False)


run = Settings.from_command_line()
actor, value = CategoricalActor(table(ACTIONS)), table(1)
loss = PPOLoss(actor, value, entropy_weight=run.entropy_weight, normalize_advantage=True)
optimizer = ClippedAdam(loss.parameters(), lr=run.learning_rate)
env = GymEnv("Taxi-v4", num_envs=run.envs, seed=run.seed, info_keys=INFO, transforms=[RewardNorm(gamma=run.gamma)])

with (
    Collector(env, actor, frames_per_batch=run.frames_per_batch, total_frames=run.steps) as collector,
    Monitor("ppo-masked", "Taxi-v4", actor.deterministic(), run, info_keys=INFO) as monitor,
):
    for batch in collector:
        with torch.no_grad():
            batch["advantage"], batch["value_target"] = gae(
                batch["next", "reward"],
                value(batch["observation"]),
                value(batch["next", "observation"]),
                done=batch["next", "done"],
                terminated=batch["next", "terminated"],
                gamma=run.gamma,
                lmbda=run.lmbda,
            )

        for _ in range(run.epochs):
            optimizer.zero_grad()
            loss(batch).total.backward()
            optimizer.step()

        collector.update_weights()
        if monitor.solved(collector.frames):
            break
