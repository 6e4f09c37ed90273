"""An actor inside another module is not given its mask or its state, which must not go unnoticed."""

import pytest
from gymnasium.spaces import MultiBinary
from torch import nn

from rlcore.envs import GymEnv
from rlcore.modules import CategoricalActor, Recurrent

pytestmark = pytest.mark.filterwarnings("error")


def test_a_wrapped_actor_is_refused_only_where_it_would_lose_a_mask():
    policy = nn.Sequential(nn.Identity(), CategoricalActor(nn.Embedding(500, 6)))
    assert GymEnv("Taxi-v4", seed=0).rollout(2, policy).numel() == 2
    with pytest.raises(ValueError, match=r"CategoricalActor takes 'info\.action_mask'.*forbidden actions"):
        GymEnv("Taxi-v4", seed=0, info_keys={"action_mask": MultiBinary(6)}).rollout(2, policy)


def test_a_wrapped_recurrent_actor_warns_that_it_has_no_memory():
    actor = CategoricalActor(Recurrent(nn.GRU(4, 8), nn.Linear(8, 2)))
    assert "state" in GymEnv("CartPole-v1", seed=0).rollout(2, actor)
    with pytest.warns(UserWarning, match="has no memory"):
        GymEnv("CartPole-v1", seed=0).rollout(2, nn.Sequential(nn.Identity(), actor))
