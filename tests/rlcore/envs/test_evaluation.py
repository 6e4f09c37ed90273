from functools import partial

import pytest
import torch
from torch import nn

from rlcore.envs import GymEnv, ObservationNorm, RewardNorm, RewardScale, StepCounter, evaluate
from rlcore.modules import MLP, CategoricalActor
from tests.rlcore.collectors.test_recurrence import Adding
from tests.rlcore.envs.toys import Counting
from tests.rlcore.envs.vectors import VECTORS


class PaysAction(Counting):
    def step(self, action):
        count, _, *rest = super().step(action)
        return count, float(action[0]), *rest


@pytest.mark.parametrize("name", ["sync next-step", "native next-step", "tensors same-step"])
def test_each_env_plays_its_share_so_short_episodes_are_not_favoured(name):
    result = evaluate(GymEnv.from_vector(VECTORS[name]([1, 9])), None, 5)
    assert result.returns.tolist() == result.lengths.tolist() == [1, 9, 1, 9, 1]
    assert (result.mean, result.std) == pytest.approx((4.2, 19.2**0.5))


def test_returns_are_the_envs_own_and_a_recurrent_policy_starts_each_episode_afresh():
    env = GymEnv(partial(PaysAction, 99), 3, transforms=[RewardScale(100), StepCounter(4)])
    assert evaluate(env, Adding(), 7).returns.tolist() == [0 + 1 + 2 + 3] * 7
    assert evaluate(env, Adding(), 1).std == 0


def test_the_policy_and_the_normalisers_rest_meanwhile_and_only_then():
    norms = [ObservationNorm(), RewardNorm()]
    env = GymEnv(PaysAction, transforms=norms)
    env.rollout(5)
    before = [norm.count.item() for norm in norms]
    policy = nn.Sequential(nn.Threshold(99, 1), nn.Dropout(0.9), nn.Identity().eval())
    assert evaluate(env, policy, 3).returns.tolist() == [3, 3, 3]
    assert [norm.count.item() for norm in norms] == before
    assert [layer.training for layer in policy] == [True, True, False]
    assert not any(norm.frozen for norm in norms)


def test_a_normaliser_that_never_got_the_training_statistics_is_pointed_out():
    with pytest.warns(UserWarning, match="has no statistics"):
        evaluate(GymEnv(Counting, transforms=[ObservationNorm()]), None, 1)


def test_a_seed_repeats_the_episodes():
    env = GymEnv("CartPole-v1", 2)
    first, second, third = (evaluate(env, None, 6, seed=seed).lengths for seed in (1, 1, 2))
    assert torch.equal(first, second)
    assert not torch.equal(first, third)


def test_a_seed_repeats_the_policys_draws_and_leaves_torchs_generator_alone():
    env = GymEnv(PaysAction, 2)  # Only the policy is random here.
    returns = []
    for outer, seed in enumerate((1, 1, 2)):
        before = torch.manual_seed(outer).get_state()
        returns.append(evaluate(env, lambda _: torch.rand(2, 1), 4, seed=seed).returns.tolist())
        assert torch.equal(torch.get_rng_state(), before)
    assert returns[0] == returns[1] != returns[2]


def test_without_a_seed_an_actor_draws_from_torchs_generator():
    actor = CategoricalActor(MLP(4, 2))
    before = torch.get_rng_state()
    evaluate(GymEnv("CartPole-v1"), actor, 1)
    assert not torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("env", "episodes"), [("CartPole-v1", 1), (GymEnv(Counting), 0), (GymEnv(Counting), 1.5)])
def test_bad_arguments_are_named(env, episodes):
    with pytest.raises((TypeError, ValueError), match=r"(env|episodes) must be"):
        evaluate(env, None, episodes)
