"""PPO with a Gaussian actor on Pendulum: `python examples/ppo_gaussian.py`."""

from dataclasses import dataclass

import torch
from monitor import Monitor, Run

from rlcore.collectors import Collector
from rlcore.envs import ClipAction, GymEnv, RewardNorm
from rlcore.estimators import gae
from rlcore.losses import PPOLoss
from rlcore.modules import MLP, ClippedAdam, GaussianActor


@dataclass
class Settings(Run):
    """PPO with a Gaussian actor on Pendulum."""

    steps: int = 299_008
    check_every: int = 10_240
    stop_at: float = -150.0
    envs: int = 16
    frames_per_batch: int = 2048
    minibatches: int = 8
    epochs: int = 10
    learning_rate: float = 2e-3
    value_clip: float = 0.5  # In units of the normalised reward.
    gamma: float = 0.95
    lmbda: float = 0.9


run = Settings.from_command_line()
actor, value = GaussianActor(MLP(3, 1), shape=1), MLP(3, 1)
loss = PPOLoss(actor, value, value_clip=run.value_clip, normalize_advantage=True)
optimizer = ClippedAdam(loss.parameters(), lr=run.learning_rate, eps=1e-5, max_grad_norm=0.5)
# The env gets the action clipped. The batch keeps it as it was drawn, which is what its log-probability is of.
env = GymEnv("Pendulum-v1", num_envs=run.envs, seed=run.seed, transforms=[ClipAction(), RewardNorm(gamma=run.gamma)])

with (
    Collector(env, actor, frames_per_batch=run.frames_per_batch, total_frames=run.steps) as collector,
    Monitor("ppo-gaussian", "Pendulum-v1", actor.deterministic(), run, transforms=[ClipAction()]) as monitor,
):
    for batch in collector:
        with torch.no_grad():
            batch["value"] = value(batch["observation"])
            batch["advantage"], batch["value_target"] = gae(
                batch["next", "reward"],
                batch["value"],
                value(batch["next", "observation"]),
                done=batch["next", "done"],
                terminated=batch["next", "terminated"],
                gamma=run.gamma,
                lmbda=run.lmbda,
            )

        optimizer.param_groups[0]["lr"] = run.learning_rate * max(0.0, 1 - collector.frames / run.steps)
        steps = batch.exclude("next").reshape(-1)
        for _ in range(run.epochs):
            for rows in torch.randperm(len(steps)).chunk(run.minibatches):
                optimizer.zero_grad()
                loss(steps[rows]).total.backward()
                optimizer.step()

        collector.update_weights()
        if monitor.solved(collector.frames):
            break
