"""Gaussian, multiple and masked actions."""

import math

import pytest
import torch
from torch import distributions, nn
from torch.testing import assert_close

from rlcore.modules import CategoricalActor, EpsilonGreedy, GaussianActor, MultiCategoricalActor

ROWS = 20_000


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def shares(action, size):
    return (action.bincount(minlength=size) / len(action)).tolist()


def about(*expected):
    return [pytest.approx(share, abs=0.015 if share else 0) for share in expected]


@pytest.mark.parametrize("shape", [(6,), (2, 3)])
def test_a_gaussian_actor_draws_and_scores_as_torchs_normal_does(shape):
    actor, means = GaussianActor(nn.Identity(), shape, std=0.5), torch.arange(6.0).expand(ROWS, 6)
    normal = distributions.Independent(distributions.Normal(means.view(ROWS, *shape), 0.5), len(shape))
    drawn, policy = actor(means), actor.distribution(means)
    assert_close(drawn["log_prob"], normal.log_prob(drawn["action"]))
    assert_close(policy.log_prob(drawn["action"].double()), drawn["log_prob"])
    assert_close(policy.entropy(), normal.entropy())
    assert_close(drawn["action"].std(0), torch.full(shape, 0.5), atol=0.01, rtol=0)
    assert_close(actor.deterministic()(means), normal.mean)


def test_a_gaussian_actor_learns_its_deviation():
    actor = GaussianActor(nn.Identity(), 1)
    actor.distribution(torch.zeros(1, 1)).log_prob(torch.tensor([[3.0]])).backward()
    assert actor.log_std.grad.item() == pytest.approx(3**2 - 1)


@pytest.mark.parametrize("sizes", [[2, 3, 1], [2, 2, 2], [[1, 2], [2, 1]]])
def test_several_choices_are_independent_categoricals(sizes):
    actor, logits = MultiCategoricalActor(nn.Identity(), sizes), torch.randn(6, requires_grad=True)
    flat = torch.tensor(sizes).flatten().tolist()
    parts = [distributions.Categorical(logits=part) for part in logits.split(flat)]
    drawn, policy = actor(logits.expand(ROWS, 6)), actor.distribution(logits.expand(ROWS, 6))
    assert drawn["action"].shape == policy.mode.shape == (ROWS, *torch.tensor(sizes).shape)
    choices = drawn["action"].flatten(1).unbind(1)
    assert_close(drawn["log_prob"], sum(part.log_prob(choice) for part, choice in zip(parts, choices, strict=True)))
    assert_close(policy.log_prob(drawn["action"]), drawn["log_prob"])
    entropies = policy.entropy()[0], sum(part.entropy() for part in parts)
    assert_close(*entropies)
    assert_close(*(torch.autograd.grad(entropy, logits) for entropy in entropies))
    for part, choice, size in zip(parts, choices, flat, strict=True):
        assert shares(choice, size) == about(*part.probs.tolist())


def test_a_mask_leaves_the_odds_between_the_allowed_actions():
    actor, logits = CategoricalActor(nn.Identity()), torch.tensor([1.0, 50.0, 3.0]).log().expand(ROWS, 3)
    mask = torch.tensor([1, 0, 1], dtype=torch.int8).expand(ROWS, 3)
    drawn = actor(logits, mask=mask)
    assert shares(drawn["action"], 3) == about(0.25, 0, 0.75)
    assert_close(drawn["log_prob"], torch.tensor([0.25, 0, 0.75]).log()[drawn["action"]])
    assert actor.deterministic()(logits, mask=mask).unique().tolist() == [2]
    assert shares(actor.random_action(logits, mask=mask)["action"], 3) == about(0.5, 0, 0.5)


def test_each_of_several_choices_has_its_part_of_the_mask():
    actor, mask = MultiCategoricalActor(nn.Identity(), [2, 3]), torch.tensor([0, 1, 1, 1, 0]).expand(ROWS, 5)
    for act in (actor, actor.random_action):
        first, second = act(torch.zeros(ROWS, 5), mask=mask)["action"].unbind(1)
        assert (shares(first, 2), shares(second, 3)) == ([0, 1], about(0.5, 0.5, 0))


@pytest.mark.parametrize(("first", "mask"), [(-math.inf, None), (9.0, torch.tensor([False, True, True]))])
def test_exploration_never_takes_a_masked_action(first, mask):
    policy, q = EpsilonGreedy(nn.Identity(), epsilon=0.3), torch.tensor([first, 4.0, 1.0]).expand(ROWS, 3)
    mask = None if mask is None else mask.expand(ROWS, 3)
    assert shares(policy(q, mask=mask), 3) == about(0, 0.85, 0.15)
    assert shares(policy.random_action(q, mask=mask), 3) == about(0, 0.5, 0.5)


@pytest.mark.parametrize("build", [CategoricalActor, EpsilonGreedy])
def test_a_mask_that_cannot_be_honoured_is_an_error(build):
    scores = torch.zeros(2, 3)
    with pytest.raises(ValueError, match="forbids all"):
        build(nn.Identity())(scores, mask=torch.tensor([[1, 0, 0], [0, 0, 0]]))
    with pytest.raises(ValueError, match=r"mask has shape \[2, 1\]"):
        build(nn.Identity())(scores, mask=torch.ones(2, 1))
    with pytest.raises(KeyError, match="mask_key is 'legal'"):
        build(nn.Identity(), mask_key="legal")(scores)


def test_a_network_of_the_wrong_width_is_named():
    with pytest.raises(ValueError, match="need 5 logits, got 4"):
        MultiCategoricalActor(nn.Identity(), [2, 3])(torch.zeros(1, 4))
    with pytest.raises(ValueError, match="gives 2 means"):
        GaussianActor(nn.Identity(), 1)(torch.zeros(1, 2))


@pytest.mark.parametrize("base", [CategoricalActor, EpsilonGreedy])
def test_a_subclass_that_knows_no_masks_works_without_one_and_says_what_to_do_with_one(base):
    class Counting(base):
        step = 0

        def forward(self, observation):
            self.step += 1
            return super().forward(observation)

    policy = Counting(nn.Identity())
    policy(torch.zeros(1, 2))
    assert policy.step == 1
    with pytest.raises(TypeError, match=r"Counting\.forward takes none.*mask_key=None"):
        policy(torch.zeros(1, 2), mask=torch.ones(1, 2))
