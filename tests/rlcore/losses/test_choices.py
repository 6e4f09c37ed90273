"""Discrete SAC, masks and value clipping, on numbers small enough to work out by hand."""

import math

import pytest
import torch
from tensordict import TensorDict
from torch import nn

from rlcore import losses
from rlcore.modules import CategoricalActor, MultiCategoricalActor


def constant(*outputs):
    layer = nn.Linear(1, len(outputs))
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor(outputs)
    return layer


def one_step(**entries):
    """Action 0 earns 1, and the episode goes on."""
    after = {"observation": [[0.0]], "reward": [[1.0]], "terminated": [[False]]}
    step = {"observation": [[0.0]], "action": [0], **entries}
    return TensorDict(
        {**{k: torch.tensor(v) for k, v in step.items()}, "next": {k: torch.tensor(v) for k, v in after.items()}}, [1]
    )


def with_masks(batch, here, there):
    batch["info", "action_mask"], batch["next", "info", "action_mask"] = torch.tensor([here]), torch.tensor([there])
    return batch


def numbers(output):
    return {name: term.item() for name, term in output.terms.items()}


@pytest.mark.parametrize("third", [None, "mask", "-inf"])
def test_discrete_sac_takes_exact_expectations_over_the_allowed_actions(third):
    extra = {None: (), "mask": (99.0,), "-inf": (-math.inf,)}[third]
    actor = CategoricalActor(constant(math.log(0.25), math.log(0.75), *extra))
    critics = [constant(2.0, 8.0, *extra), constant(4.0, 6.0, *extra)]
    loss = losses.DiscreteSACLoss(actor, critics, gamma=0.5, alpha=2.0, entropy_share=0.5)
    output = loss(with_masks(one_step(), [1, 1, 0], [1, 1, 0]) if third == "mask" else one_step())
    entropy = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    value = 0.25 * 2 + 0.75 * 6 + 2 * entropy
    target = 1 + 0.5 * value
    alpha = math.log(2) * (entropy - 0.5 * math.log(2))
    expected = {"critic": (2 - target) ** 2 + (4 - target) ** 2, "actor": -value, "alpha": alpha}
    assert numbers(output) == pytest.approx(expected, rel=1e-5)
    output.total.backward()
    assert all(parameter.grad.isfinite().all() for parameter in loss.parameters() if parameter.requires_grad)


def test_a_terminal_state_may_allow_no_action():
    batch = with_masks(one_step(), [1, 1], [0, 0]).set(("next", "terminated"), torch.tensor([[True]]))
    actor, q = CategoricalActor(constant(0.0, 0.0)), constant(3.0, 0.0)
    for loss in (losses.DQNLoss(q), losses.DiscreteSACLoss(actor, q)):
        assert loss(batch).terms["critic"].item() == 4


@pytest.mark.parametrize("double", [False, True])
def test_dqn_never_bootstraps_from_a_masked_action(double):
    batch = with_masks(one_step(), [1, 1, 1], [1, 0, 1])
    assert losses.DQNLoss(constant(0.0, 100.0, 4.0), gamma=0.5, double=double)(batch).td_error.item() == 3
    assert losses.DQNLoss(constant(0.0, 100.0, 4.0), gamma=0.5, mask_key=None)(batch).td_error.item() == 51


@pytest.mark.parametrize("shared", [False, True])
def test_ppo_scores_an_action_under_the_mask_that_it_was_drawn_with(shared):
    batch = one_step(log_prob=[math.log(0.5)], advantage=[1.0], value_target=[0.0])
    trunk, logits = [nn.Identity()] * shared, constant(0.0, 5.0, 0.0)
    actor, value = CategoricalActor(nn.Sequential(*trunk, logits)), nn.Sequential(*trunk, constant(0.0))
    output = losses.PPOLoss(actor, value, entropy_weight=1.0)(with_masks(batch, [1, 0, 1], [1, 1, 1]))
    assert numbers(output) == pytest.approx({"actor": -1, "value": 0, "entropy": -math.log(2)})
    output.total.backward()
    assert logits.bias.grad.tolist() == pytest.approx([-0.5, 0, 0.5])


def test_a_mask_that_was_dropped_from_one_end_of_the_step_is_missed():
    batch = with_masks(one_step(advantage=[1.0]), [1, 0], [1, 1])
    with pytest.raises(KeyError, match="action_mask"):
        losses.ReinforceLoss(CategoricalActor(constant(0.0, 0.0)))(batch.exclude("info"))
    with pytest.raises(KeyError, match="action_mask"):
        losses.DQNLoss(constant(0.0, 0.0))(batch.exclude(("next", "info")))


def test_several_choices_have_one_joint_ratio():
    batch = one_step(action=[[0, 2]], log_prob=[math.log(1 / 12)], advantage=[-1.0], value_target=[0.0])
    loss = losses.PPOLoss(MultiCategoricalActor(constant(*[0.0] * 5), [2, 3]), constant(0.0))
    assert loss(batch).terms["actor"].item() == pytest.approx((1 / 6) / (1 / 12))


@pytest.mark.parametrize(
    ("now", "error", "gradient"), [(1.25, 1.75**2, -3.5), (2.0, 1.5**2, 0), (0.0, 3**2, -6), (6.0, 3**2, 6)]
)
def test_a_value_gains_nothing_by_moving_further_than_its_clip(now, error, gradient):
    batch, value = one_step(log_prob=[0.0], advantage=[0.0], value=[1.0], value_target=[3.0]), constant(now)
    term = losses.PPOLoss(CategoricalActor(constant(0.0)), value, value_clip=0.5, value_weight=1.0)(batch).terms[
        "value"
    ]
    term.backward()
    assert (term.item(), value.bias.grad.item()) == (error, gradient)


def test_a_state_that_allows_no_action_cannot_be_bootstrapped_from():
    actor, q = CategoricalActor(constant(0.0, 0.0)), constant(3.0, 0.0)
    for loss in (losses.DQNLoss(q), losses.DiscreteSACLoss(actor, q)):
        with pytest.raises(ValueError, match="allows nothing at a step that is not terminated"):
            loss(with_masks(one_step(), [1, 1], [0, 0]))


@pytest.mark.parametrize("build", [losses.PPOLoss, losses.A2CLoss])
def test_a_stored_action_that_its_mask_forbids_is_refused(build):
    batch = with_masks(one_step(log_prob=[-1.0], advantage=[1.0], value_target=[0.0]), [0, 1], [1, 1])
    with pytest.raises(ValueError, match="an action that its mask forbids"):
        build(CategoricalActor(constant(0.0, 0.0)), constant(0.0))(batch)
