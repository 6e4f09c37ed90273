"""rlcore's side of the timed trainings, with RL Baselines3 Zoo's settings. Building one is not timed."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore.buffers import ReplayBuffer, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import GymEnv
from rlcore.estimators import gae
from rlcore.losses import PPOLoss, SACLoss
from rlcore.modules import (
    MLP,
    ActorCritic,
    CategoricalActor,
    ClippedAdam,
    Critic,
    CriticEnsemble,
    Recurrent,
    TanhNormalActor,
)


class Work(NamedTuple):
    """What a run did, read back from its envs and its optimizer."""

    env_steps: int
    updates: int
    trained_weights: int


Training = Callable[[], Work]


def work_done(env_steps: int, *optimizers: torch.optim.Optimizer) -> Work:
    states = {parameter: state for optimizer in optimizers for parameter, state in optimizer.state.items()}
    assert all(parameter.isfinite().all() for parameter in states)
    (updates,) = {int(state["step"]) for state in states.values()}
    return Work(env_steps, updates, sum(parameter.numel() for parameter in states))


def positions_only() -> gymnasium.Env[Any, Any]:
    """CartPole with its velocities hidden."""
    space = gymnasium.spaces.Box(-5.0, 5.0, (2,))
    return gymnasium.wrappers.TransformObservation(gymnasium.make("CartPole-v1"), lambda x: x[::2], space)


def ppo(steps: int) -> Training:
    """PPO on CartPole."""
    actor, value = CategoricalActor(MLP(4, 2)), MLP(4, 1)
    collector = Collector(GymEnv("CartPole-v1", 8, seed=0), actor, frames_per_batch=256, total_frames=steps)
    loss = PPOLoss(actor, value, normalize_advantage=True)
    return _ppo(collector, loss, lambda at: value(at["observation"]), steps)


def recurrent_ppo(steps: int, width: int) -> Training:
    """PPO on CartPole without velocities. The actor and the value network have an LSTM each."""
    actor = CategoricalActor(Recurrent(nn.LSTM(2, width), MLP(width, 2)))
    value = Recurrent(nn.LSTM(2, width), MLP(width, 1), key="value_state")
    env = GymEnv(positions_only, 8, seed=0)
    collector = Collector(env, ActorCritic(actor, value), frames_per_batch=256, total_frames=steps)
    loss = PPOLoss(actor, value, normalize_advantage=True)
    return _ppo(collector, loss, lambda at: value(at["observation"], at["value_state"])[0], steps)


def _ppo(collector: Collector, loss: PPOLoss, value_at: Callable[[TensorDictBase], Tensor], steps: int) -> Training:
    optimizer = ClippedAdam(loss.parameters(), lr=1e-3, eps=1e-5, max_grad_norm=0.5)

    def train() -> Work:
        with collector:
            for batch in collector:
                after = batch["next"]
                with torch.no_grad():
                    values = value_at(batch), value_at(after)
                ends = {"done": after["done"], "terminated": after["terminated"]}
                estimates = gae(after["reward"], *values, **ends, gamma=0.98, lmbda=0.8)
                batch["advantage"], batch["value_target"] = estimates
                remaining = 1 - collector.frames / steps
                optimizer.param_groups[0]["lr"], loss.clip = 1e-3 * remaining, 0.2 * remaining
                for _ in range(20):
                    optimizer.zero_grad()
                    loss(batch).total.backward()
                    optimizer.step()
                collector.update_weights()
        return work_done(collector.frames, optimizer)

    return train


def sac(steps: int) -> Training:
    """SAC on Pendulum, with an update after each step but the first 100."""
    network = partial(MLP, hidden=(256, 256), activation=nn.ReLU)
    actor = TanhNormalActor(network(3, 2), low=-2.0, high=2.0)
    loss = SACLoss(actor, CriticEnsemble([Critic(network(4, 1)) for _ in range(2)]))
    optimizer = ClippedAdam(loss.parameters(), lr=1e-3)
    buffer = ReplayBuffer(TensorStorage(1_000_000), batch_size=256)
    env = GymEnv("Pendulum-v1", seed=0)
    collector = Collector(env, actor, frames_per_batch=1, total_frames=steps, random_frames=100)

    def train() -> Work:
        with collector:
            for step in collector:
                buffer.extend(step.select("observation", "action", "next"))
                if collector.frames > 100:
                    optimizer.zero_grad()
                    loss(buffer.sample()).total.backward()
                    optimizer.step()
                    loss.update_targets(tau=0.005)
                    collector.update_weights()
        return work_done(collector.frames, optimizer)

    return train
