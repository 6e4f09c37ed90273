import warnings
from itertools import count

import gymnasium
import pytest
import torch
from gymnasium import spaces
from torch import nn

from rlcore.collectors import Collector
from rlcore.envs import GymEnv, evaluate
from rlcore.modules import MLP, CategoricalActor


class Lenient(gymnasium.Env):
    """Takes any action, and keeps it."""

    observation_space = spaces.Discrete(1)

    def __init__(self, action_space):
        self.action_space, self.actions = action_space, []

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.actions.append(action)
        return 0, 0.0, False, len(self.actions) % 100 == 0, {}


def wrong_at(step, action):
    steps = count()
    return lambda _: torch.tensor([action if next(steps) == step else 0])


@pytest.mark.parametrize(
    ("space", "good", "bad", "problem"),
    [
        (spaces.Discrete(3, start=5), [2], [3], "action is 3, but must be from 0 to 2"),
        (spaces.Discrete(3, start=-1), [0], [-1], "action is -1, but must be from 0 to 2"),
        (spaces.MultiDiscrete([3, 4], start=[-1, 2]), [[2, 3]], [[3, 2]], r"action\[0\] is 3, but must be from 0 to 2"),
        (spaces.MultiBinary(2), [[0, 1]], [[1, 2]], r"action\[1\] is 2, but must be from 0 to 1"),
        (spaces.Dict(gear=spaces.Discrete(2)), {"gear": [1]}, {"gear": [2]}, "action.gear is 2"),
    ],
)
def test_an_action_out_of_range_is_named_before_the_env_gets_it(space, good, bad, problem):
    simulator = Lenient(space)
    env = GymEnv(lambda: simulator)
    env.rollout(2, lambda _: good)
    with pytest.raises(ValueError, match=problem):
        env.step(bad)
    with pytest.raises(ValueError, match=problem):
        env.rollout(2, lambda _: bad)
    assert len(simulator.actions) == 2


def test_a_late_action_out_of_range_reaches_no_batch_and_no_evaluation():
    env = GymEnv(lambda: Lenient(spaces.Discrete(2)))
    with pytest.raises(ValueError, match="action is 2"):
        evaluate(env, wrong_at(70, 2), 2)
    with Collector(env, wrong_at(70, 2), frames_per_batch=50) as collector:
        next(collector)
        with pytest.raises(ValueError, match="action is 2"):
            next(collector)


@pytest.mark.parametrize(("step", "error"), [(5, ValueError), (70, KeyError)])
def test_an_env_that_fails_on_the_action_does_not_hide_the_cause(step, error):
    with pytest.raises(error, match=r"action is 6, but must be from 0 to 5 for Discrete\(6\)"):
        GymEnv("Taxi-v4", seed=0).rollout(80, wrong_at(step, 6))


def test_a_discrete_actor_in_a_continuous_env_is_pointed_out():
    env = GymEnv("Pendulum-v1", 2)
    with pytest.warns(UserWarning, match="whole numbers for action") as caught:
        env.rollout(3, CategoricalActor(MLP(3, 2)))
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        env.rollout(3, nn.Linear(3, 1))
        env.rollout(3, lambda _: torch.ones(2, 1))
