"""A loss scores collected actions exactly as the policy did when it drew them."""

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from rlcore.collectors import Collector
from rlcore.envs import ClipAction, GymEnv
from rlcore.losses import PPOLoss
from rlcore.modules import MLP, ActorCritic, CategoricalActor, GaussianActor, MultiCategoricalActor, Recurrent

MASK = gymnasium.spaces.MultiBinary(5)


class Dials(gymnasium.Env):
    """Two choices with changing masks, in episodes of random length. It refuses a masked action."""

    observation_space, action_space = (
        gymnasium.spaces.Box(0, 1, (3,), np.float64),
        gymnasium.spaces.MultiDiscrete([2, 3]),
    )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.mask = np.int8([1, self.np_random.integers(2), *self.np_random.permutation([0, 1, 1])])
        return self.np_random.random(3), {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action[0]] and self.mask[2 + action[1]]
        observation, info = self.reset()
        return observation, 0.0, self.np_random.random() < 0.2, False, info


def recurrent(inputs, outputs, **settings):
    return Recurrent(nn.LSTM(inputs, 8), MLP(8, outputs), **settings)


CASES = {
    "masked choices": lambda: (
        GymEnv(Dials, 3, info_keys={"action_mask": MASK}),
        MultiCategoricalActor(recurrent(3, 5), [2, 3]),
        3,
    ),
    "categorical": lambda: (GymEnv("CartPole-v1", 3), CategoricalActor(recurrent(4, 2)), 4),
    "clipped": lambda: (
        GymEnv("Pendulum-v1", 3, transforms=[ClipAction()]),
        GaussianActor(recurrent(3, 1), 1, std=5),
        3,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_before_any_update_every_ratio_is_one_and_every_value_is_the_stored_one(case):
    torch.manual_seed(0)
    env, actor, inputs = CASES[case]()
    value = recurrent(inputs, 1, key="value_state")
    loss = PPOLoss(actor, value, diagnostics=True)
    with Collector(env, ActorCritic(actor, value), frames_per_batch=60, total_frames=180, seed=0) as collector:
        for batch in collector:
            batch["advantage"], batch["value_target"] = torch.ones_like(batch["value"]), batch["value"]
            output = loss(batch)
            assert_close(output.terms["actor"], torch.tensor(-1.0))
            assert max(output.terms["value"], output.metrics["kl"]) < 1e-10
