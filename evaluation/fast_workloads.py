"""The real work in which each hand-tuned path of rlcore has to earn its place."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from bench_suite.cases.env_workloads import GreedyPolicy
from bench_suite.items import GAME_STEPS, game_episode, numbered_items
from evaluation import trainings
from rlcore.buffers import MemmapStorage, PrioritizedSampler, ReplayBuffer, SliceSampler, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import GymEnv
from rlcore.estimators import gae
from rlcore.modules import MLP


def _same(outputs: dict[str, Any]) -> None:
    assert outputs["on"] == outputs["off"], outputs


@dataclass(frozen=True)
class Workload:
    """`build` makes the call that is timed, and puts whatever must be closed on the stack.

    A call that is `used_up`, such as a whole training, is built anew each time. Before any timing, `check` gets
    one result under "on" and one under "off", and raises `AssertionError` if they disagree.
    """

    path: str
    name: str
    build: Callable[[ExitStack], Callable[[], Any]]
    check: Callable[[dict[str, Any]], None] = _same
    used_up: bool = False
    rounds: int = 15


def _collection(num_envs: int, cleanup: ExitStack) -> Callable[[], Any]:
    collector = Collector(GymEnv("CartPole-v1", num_envs, seed=0), GreedyPolicy(), frames_per_batch=256)
    return cleanup.enter_context(collector).__next__


def _same_actions(outputs: dict[str, Any]) -> None:
    assert torch.equal(outputs["on"]["action"], outputs["off"]["action"])


def _training(path: str, name: str, build: Callable[[int], trainings.Training], steps: int) -> Workload:
    return Workload(path, f"{name}, {steps:,} steps", lambda _: build(steps), used_up=True, rounds=9)


def _advantages(_: ExitStack) -> Callable[[], Any]:
    """What PPO does with a batch before it trains on it."""
    torch.manual_seed(0)
    value = MLP(4, 1)
    with GymEnv("CartPole-v1", 8, seed=0) as env:
        batch = env.rollout(32)
    after = batch["next"]

    @torch.no_grad()
    def estimate() -> Any:
        values = value(batch["observation"]), value(after["observation"])
        return gae(after["reward"], *values, done=after["done"], terminated=after["terminated"], gamma=0.98, lmbda=0.8)

    return estimate


def _close(outputs: dict[str, Any]) -> None:
    torch.testing.assert_close(outputs["on"], outputs["off"])


def _image_draws(_: ExitStack) -> Callable[[], Any]:
    buffer = ReplayBuffer(MemmapStorage(10_000), batch_size=256, seed=0)
    buffer.extend(numbered_items(10_000))
    return buffer.sample


def _stack_draws(_: ExitStack) -> Callable[[], Any]:
    storage = TensorStorage(100 * GAME_STEPS)
    buffer = ReplayBuffer(storage, PrioritizedSampler(), batch_size=256, seed=0, n_step=3, gamma=0.99, frame_stack=4)
    for number in range(100):
        buffer.extend(game_episode(number))
    return buffer.sample


def _slice_draws(_: ExitStack) -> Callable[[], Any]:
    buffer = ReplayBuffer(TensorStorage(100 * GAME_STEPS), SliceSampler(40), batch_size=32, seed=0, frame_stack=4)
    for number in range(100):
        buffer.extend(game_episode(number))
    return buffer.sample


def _same_items(outputs: dict[str, Any]) -> None:
    assert (outputs["on"] == outputs["off"]).all()


WORKLOADS = [
    _training("mlp", "PPO on CartPole", trainings.ppo, 5_120),
    _training("mlp", "SAC on Pendulum", trainings.sac, 250),
    _training("relu-zeros", "SAC on Pendulum", trainings.sac, 250),
    _training("adam", "PPO on CartPole", trainings.ppo, 5_120),
    _training("ppo", "PPO on CartPole", trainings.ppo, 5_120),
    Workload("estimators", "Values and GAE for 8 CartPoles, 256 frames", _advantages, _close),
    Workload("numpy-policy", "CartPole collector, 1 env, 256 frames", partial(_collection, 1), _same_actions),
    Workload("numpy-policy", "CartPole collector, 8 envs, 256 frames", partial(_collection, 8), _same_actions),
    Workload("gather", "Draws of 256 small images", _image_draws, _same_items),
    Workload("recycling", "Prioritized 3-step draws of 256 Atari stacks", _stack_draws, _same_items),
    Workload("recycling", "Draws of 32 slices of 40 Atari stacks", _slice_draws, _same_items),
]
