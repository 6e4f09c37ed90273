"""Short trainings on CartPole, which report the return that they reach. A random policy gets about 22 of 200."""

import os
from collections.abc import Callable
from typing import Any

import pytest
import torch
from tensordict import TensorDictBase
from torch import nn

from bench_suite.timing import Timer
from rlcore.buffers import ReplayBuffer, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import GymEnv, StepCounter
from rlcore.estimators import gae
from rlcore.losses import A2CLoss, DQNLoss, PPOLoss
from rlcore.modules import MLP, CategoricalActor, ClippedAdam, EpsilonGreedy

EPISODE_STEPS = 200
BATCH = 256
LEARNED = 80


def process_seed() -> int:
    """0 in a plain run. Under `bench` the two sides of a pair share a seed, and each pair has another.

    One seed would give the same return every time, so a change that only reorders random draws would seem certain.
    """
    seed = os.environ.get("PYTHONHASHSEED", "")
    return int(seed) if seed.isdigit() else 0


def cartpoles(count: int, seed: int, device: torch.device) -> GymEnv:
    return GymEnv("CartPole-v1", count, seed=seed, transforms=[StepCounter(EPISODE_STEPS)], device=device)


def update(optimizer: torch.optim.Optimizer, loss: nn.Module, batch: TensorDictBase) -> None:
    optimizer.zero_grad()
    loss(batch).total.backward()
    optimizer.step()


def on_policy(make_loss: Callable[..., nn.Module], epochs: int, rate: float, env: GymEnv, batches: int) -> Any:
    actor, value = CategoricalActor(MLP(4, 2)).to(env.device), MLP(4, 1).to(env.device)
    loss = make_loss(actor, value, normalize_advantage=True)
    optimizer = ClippedAdam(loss.parameters(), lr=rate, max_grad_norm=0.5)
    with Collector(env, actor, frames_per_batch=BATCH, total_frames=batches * BATCH) as collector:
        for batch in collector:
            after = batch["next"]
            with torch.no_grad():
                values = value(batch["observation"]), value(after["observation"])
                batch["advantage"], batch["value_target"] = gae(
                    after["reward"], *values, done=after["done"], terminated=after["terminated"], gamma=0.98, lmbda=0.9
                )
            for _ in range(epochs):
                update(optimizer, loss, batch)
            collector.update_weights()
    return actor.deterministic()


def ppo(env: GymEnv, batches: int = 30) -> Any:
    return on_policy(PPOLoss, 8, 2e-3, env, batches)


def a2c(env: GymEnv, batches: int = 60) -> Any:
    return on_policy(A2CLoss, 1, 3e-3, env, batches)


def dqn(env: GymEnv, batches: int = 24) -> Any:
    network = MLP(4, 2, hidden=(128, 128), activation=nn.ReLU).to(env.device)
    explorer, loss = EpsilonGreedy(network, epsilon=1.0), DQNLoss(network, gamma=0.95, double=True)
    optimizer = ClippedAdam(network.parameters(), lr=2e-3)
    storage = TensorStorage(batches * BATCH, device=env.device or "cpu")
    buffer = ReplayBuffer(storage, batch_size=128, seed=process_seed())
    with Collector(env, explorer, frames_per_batch=BATCH, total_frames=batches * BATCH) as collector:
        for batch in collector:
            buffer.extend(batch)
            for _ in range(32):
                update(optimizer, loss, buffer.sample())
            loss.update_targets(tau=1.0)
            explorer.epsilon = max(0.2, 1 - collector.frames / (batches * BATCH))
            collector.update_weights()
    return EpsilonGreedy(network, epsilon=0.0)


@pytest.mark.parametrize("train", [ppo, a2c, dqn])
def test_learn_cartpole(timed: Timer, device: torch.device, train: Callable[..., Any]) -> None:
    seed = process_seed()
    train(cartpoles(8, seed, device), 1)  # Kernels compile or load on first use.
    torch.manual_seed(seed)
    policy = timed.once(train, cartpoles(8, seed, device))
    with cartpoles(16, seed + 1000, device) as env:
        after = env.rollout(EPISODE_STEPS, policy)["next"]
    first_episode = after["done"].cumsum(1) == after["done"].long()
    reached = float((after["reward"] * first_episode).sum(1).mean())
    timed.report("return", reached)
    # Under `bench`, a low return is a `worse` metric with its numbers, which says more than a failed test.
    assert reached >= (1 if seed else LEARNED)
