import copy
import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from rlcore.modules import ClippedAdam
from tests.rlcore.modules.devices import DEVICES, OneDevice


def parameters():
    torch.manual_seed(0)
    return [nn.Parameter(tensor) for tensor in (torch.randn(5, 3), torch.randn(20), torch.randn(()).double())]


def give_gradients(weights, step):
    """Small and large in turn. The first is laid out transposed, and the second is sometimes absent."""
    torch.manual_seed(step)
    scale = 0.01 if step % 2 else 10
    weights[0].grad = scale * torch.randn(3, 5).T
    weights[1].grad = scale * torch.randn(20) if step % 3 else None
    weights[2].grad = scale * torch.randn(()).double()


@pytest.mark.parametrize("limit", [0.5, math.inf])
def test_it_follows_clipping_and_torchs_adam_through_a_schedule(limit):
    def groups(weights):
        return [{"params": weights[:1], "lr": 0.1}, {"params": weights[1:]}]

    ours, theirs, settings = parameters(), parameters(), {"lr": 0.01, "betas": (0.8, 0.9), "eps": 1e-3}
    clipped = ClippedAdam(groups(ours), max_grad_norm=limit, **settings)
    adam = torch.optim.Adam(groups(theirs), **settings)
    schedules = [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.8) for optimizer in (clipped, adam)]
    for step in range(8):
        give_gradients(ours, step)
        give_gradients(theirs, step)
        nn.utils.clip_grad_norm_(theirs, limit)
        for stepper in (clipped, adam, *schedules):
            stepper.step()
        assert_close(ours, theirs, rtol=0, atol=1e-6)
    clipped.zero_grad()
    assert [weight.grad for weight in ours] == [None] * 3


@pytest.mark.parametrize("layout", [torch.clone, lambda matrix: matrix.T.contiguous().T], ids=["same", "transposed"])
def test_a_checkpoint_continues_the_same_run(layout):
    weights = parameters()
    optimizer = ClippedAdam(weights, lr=0.1, max_grad_norm=0.5)
    give_gradients(weights, 1)
    optimizer.step()
    copies = copy.deepcopy(weights)
    copies[0].data = layout(copies[0].data)
    restored = ClippedAdam(copies)
    restored.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    for each, stepper in ((weights, optimizer), (copies, restored)):
        give_gradients(each, 2)
        stepper.step()
    assert_close(copies, weights, rtol=0, atol=1e-6)


def test_settings_it_cannot_honour_are_refused():
    with pytest.raises(ValueError, match="max_grad_norm=0"):
        ClippedAdam(parameters(), max_grad_norm=0)
    with pytest.raises(ValueError, match="not weight_decay"):
        ClippedAdam([{"params": parameters(), "weight_decay": 0.1}])


def test_a_checkpoint_of_torchs_adam_continues_with_this_optimizers_clipping():
    ours, theirs = parameters(), parameters()
    adam, clipped = torch.optim.Adam(theirs, lr=0.1), ClippedAdam(ours, max_grad_norm=0.5)
    give_gradients(theirs, 1)
    adam.step()
    for own, other in zip(ours, theirs, strict=True):
        own.data.copy_(other)
    clipped.load_state_dict(copy.deepcopy(adam.state_dict()))
    give_gradients(ours, 2)
    give_gradients(theirs, 2)
    nn.utils.clip_grad_norm_(theirs, 0.5)
    adam.step()
    clipped.step()
    assert_close(ours, theirs, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (torch.optim.AdamW, "weight_decay"),
        (lambda weights: torch.optim.Adam(weights, amsgrad=True), "amsgrad"),
        (torch.optim.RAdam, "neither"),
        (torch.optim.SGD, "neither"),
    ],
)
def test_a_checkpoint_of_another_rule_is_refused(other, message):
    with pytest.raises(ValueError, match=message):
        ClippedAdam(parameters()).load_state_dict(other(parameters()).state_dict())


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_hands_a_device_none_of_the_cpus_tensors(device):
    weight = nn.Parameter(torch.ones(3, device=device))
    weight.grad = torch.ones_like(weight)
    optimizer = ClippedAdam([weight], lr=0.25, max_grad_norm=1.0)
    with OneDevice():
        optimizer.step()
    assert {tensor.device.type for tensor in optimizer.state[weight].values()} == {device}
    assert device == "meta" or weight.tolist() == pytest.approx([0.75] * 3)
