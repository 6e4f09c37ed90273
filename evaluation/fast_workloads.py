"""The real work in which each hand-tuned path of rlcore has to earn its place."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from bench_suite.cases.env_workloads import GreedyPolicy
from rlcore.collectors import Collector
from rlcore.envs import GymEnv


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


WORKLOADS = [
    Workload("numpy-policy", "CartPole collector, 1 env, 256 frames", partial(_collection, 1), _same_actions),
    Workload("numpy-policy", "CartPole collector, 8 envs, 256 frames", partial(_collection, 8), _same_actions),
]
