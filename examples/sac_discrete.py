"""Discrete SAC on CartPole: `python examples/sac_discrete.py`."""

from dataclasses import dataclass
from functools import partial

import torch
from monitor import Monitor, Run

from rlcore.buffers import ReplayBuffer, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import GymEnv
from rlcore.losses import DiscreteSACLoss
from rlcore.modules import MLP, CategoricalActor, ClippedAdam


@dataclass
class Settings(Run):
    """Discrete SAC on CartPole."""

    steps: int = 99_840
    check_every: int = 2_560
    stop_at: float = 495.0
    envs: int = 8
    frames_per_batch: int = 256
    updates_per_batch: int = 40
    random_frames: int = 1_024
    batch_size: int = 128
    learning_rate: float = 3e-3
    entropy_share: float = 0.5  # Of a uniformly random policy's entropy.
    n_step: int = 5
    gamma: float = 0.99
    tau: float = 0.1


run = Settings.from_command_line()
network = partial(MLP, 4, 2, hidden=(128, 128), activation=torch.nn.ReLU)  # One output for each action.
actor = CategoricalActor(network())
loss = DiscreteSACLoss(actor, [network(), network()], gamma=run.gamma, alpha=0.1, entropy_share=run.entropy_share)
optimizer = ClippedAdam(loss.parameters(), lr=run.learning_rate)
buffer = ReplayBuffer(TensorStorage(run.steps), batch_size=run.batch_size, n_step=run.n_step, gamma=run.gamma)
collector = Collector(
    GymEnv("CartPole-v1", num_envs=run.envs, seed=run.seed),
    actor,
    frames_per_batch=run.frames_per_batch,
    total_frames=run.steps,
    random_frames=run.random_frames,
)

with collector, Monitor("sac-discrete", "CartPole-v1", actor.deterministic(), run) as monitor:
    for batch in collector:
        buffer.extend(batch.select("observation", "action", "next"))
        if collector.frames >= run.random_frames:
            for _ in range(run.updates_per_batch):
                optimizer.zero_grad()
                loss(buffer.sample()).total.backward()
                optimizer.step()
                loss.update_targets(tau=run.tau)
            collector.update_weights()
        if monitor.solved(collector.frames):
            break
