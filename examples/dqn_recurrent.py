"""Recurrent DQN on CartPole with its velocities hidden: `python examples/dqn_recurrent.py`.

It learns from slices of episodes. Each starts from the memory that the collector had at its first step.
"""

from dataclasses import dataclass

import gymnasium
import torch
from monitor import Monitor, Run

from rlcore.buffers import ReplayBuffer, SliceSampler, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import GymEnv
from rlcore.losses import DQNLoss
from rlcore.modules import MLP, ClippedAdam, EpsilonGreedy, Recurrent


@dataclass
class Settings(Run):
    """Recurrent DQN on CartPole with its velocities hidden."""

    steps: int = 102_400
    check_every: int = 4_096
    stop_at: float = 475.0  # The return swings widely from one check to the next.
    envs: int = 8
    frames_per_batch: int = 256
    updates_per_batch: int = 24  # The target network is copied after each such burst.
    slices: int = 32
    slice_len: int = 8  # Shorter episodes are never learned from.
    n_step: int = 8  # Few slices hold an episode's last step, but many of their returns reach it.
    capacity: int = 10_000  # The memory stored with an old step is that of an old network.
    random_frames: int = 1_024
    exploration_frames: int = 10_000  # Epsilon falls from 1 to its final value over these.
    final_epsilon: float = 0.04
    learning_rate: float = 3e-3
    gamma: float = 0.98


def positions_only() -> gymnasium.Env:
    """The cart's position and the pole's angle, in units small enough that one step's change stands out."""
    units = torch.tensor([1.0, 0.04]).numpy()
    space = gymnasium.spaces.Box(-10.0, 10.0, (2,))
    return gymnasium.wrappers.TransformObservation(gymnasium.make("CartPole-v1"), lambda x: x[::2] / units, space)


run = Settings.from_command_line()
q_network = Recurrent(torch.nn.LSTM(2, 64), MLP(64, 2, hidden=(64,), activation=torch.nn.ReLU))
explorer, greedy = EpsilonGreedy(q_network, epsilon=1.0), EpsilonGreedy(q_network, epsilon=0.0)
loss = DQNLoss(q_network, gamma=run.gamma, double=True, distance="smooth_l1")
optimizer = ClippedAdam(q_network.parameters(), lr=run.learning_rate, max_grad_norm=10.0)
storage, sampler = TensorStorage(run.capacity), SliceSampler(run.slice_len)
buffer = ReplayBuffer(storage, sampler, batch_size=run.slices, n_step=run.n_step, gamma=run.gamma)
env = GymEnv(positions_only, num_envs=run.envs, seed=run.seed)

with (
    Collector(env, explorer, frames_per_batch=run.frames_per_batch, total_frames=run.steps) as collector,
    Monitor("dqn-recurrent", "CartPole-v1 without velocities", greedy, run, maker=positions_only) as monitor,
):
    for batch in collector:
        buffer.extend(batch)
        if collector.frames >= run.random_frames:
            for _ in range(run.updates_per_batch):
                optimizer.zero_grad()
                loss(buffer.sample()).total.backward()
                optimizer.step()
            loss.update_targets(tau=1.0)

        explorer.epsilon = max(run.final_epsilon, 1 - collector.frames / run.exploration_frames)
        collector.update_weights()
        if monitor.solved(collector.frames):
            break
