"""The kernels of PPO's actor term and of Adam, against their plain twins."""

import copy
import math

import pytest
import torch
from tensordict import TensorDict
from torch import nn
from torch.testing import assert_close

from rlcore import _fast
from rlcore._fast.adam import try_step
from rlcore.losses import PPOLoss
from rlcore.modules import CategoricalActor, ClippedAdam


def ppo(rows=50, **settings):
    torch.manual_seed(0)
    action = torch.randint(3, (rows,))
    entries = {
        "observation": torch.randn(rows, 2),
        "action": action,
        "log_prob": torch.randn(rows) / 3 - 1,
        "advantage": torch.randn(rows, 1) + 1,
        "value_target": torch.randn(rows, 1),
        "info": {"action_mask": (torch.rand(rows, 3) < 0.8).scatter(1, action[:, None], True)},
    }
    return PPOLoss(CategoricalActor(nn.Linear(2, 3)), nn.Linear(2, 1), **settings), TensorDict(entries, [rows])


def derivatives(loss, batch):
    """The actor's term, its gradient, and the gradient of that."""
    weight, term = loss.actor.network.weight, loss(batch).terms["actor"]
    (first,) = torch.autograd.grad(3 * term, weight, retain_graph=True)
    (again,) = torch.autograd.grad(term, weight, create_graph=True)
    return term, first, torch.autograd.grad(again.square().sum(), weight)[0]


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("clip", [0.0, 0.2, 1.0])
@pytest.mark.parametrize("normalize", [False, True])
def test_the_surrogate_and_its_derivatives_are_torchs(rows, clip, normalize):
    loss, batch = ppo(rows, clip=clip, normalize_advantage=normalize)
    fused = derivatives(loss, batch)
    with _fast.switched_off("ppo"):
        plain = derivatives(loss, batch)
    assert fused[0].grad_fn.name() != plain[0].grad_fn.name()
    assert_close(fused, plain)


@pytest.mark.parametrize("key", ["log_prob", "advantage"])
def test_the_surrogate_does_not_hide_a_nan(key):
    loss, batch = ppo()
    batch[key][7] = math.nan
    assert loss(batch).total.isnan()


@pytest.mark.parametrize("action", [-1, 3])
def test_an_action_out_of_range_raises_as_in_torch(action):
    loss, batch = ppo()
    batch["action"][7] = action
    with pytest.raises(RuntimeError, match="out of bounds"):
        loss(batch)


def stepped_once(sizes, **settings):
    torch.manual_seed(0)
    weights = [nn.Parameter(torch.randn(size)) for size in sizes]
    optimizer = ClippedAdam(
        [{"params": weights[:1], "lr": 0.1, "betas": (0.5, 0.6)}, {"params": weights[1:]}], **settings
    )
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimizer.step()
    return weights, optimizer


@pytest.mark.parametrize("limit", [0.5, math.inf])
def test_the_adam_kernel_follows_torch(limit):
    sizes = [(), (31,), (5, 13), (0,), (64,)]
    (ours, fused), (theirs, plain) = (stepped_once(sizes, lr=0.01, eps=1e-3, max_grad_norm=limit) for _ in range(2))
    for step in range(6):
        for position, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            one.grad = None if position in (step, 3) else torch.randn_like(one) * (10 if step % 2 else 0.01)
            other.grad = copy.deepcopy(one.grad)
        assert try_step(fused.param_groups, fused.state)
        with _fast.switched_off("adam"):
            plain.step()
        assert_close((ours, [weight.grad for weight in ours]), (theirs, [weight.grad for weight in theirs]))
    assert_close(fused.state_dict()["state"], plain.state_dict()["state"])


def test_a_step_between_forward_and_backward_is_noticed():
    weights, optimizer = stepped_once([(2,), (2,)])
    output = weights[0].square().sum()
    optimizer.step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.backward()


def test_a_checkpoint_of_other_shapes_never_reaches_a_kernel():
    _, optimizer = stepped_once([(2,), (200,)])
    optimizer.load_state_dict(stepped_once([(2,), (3,)])[1].state_dict())
    with pytest.raises(ValueError, match=r"shape \[200\] has a state of \[3\]"):
        optimizer.step()
