import pytest
import torch
from torch import nn

from rlcore.modules import hard_update, soft_update
from rlcore.modules.targets import make_target

pytestmark = pytest.mark.usefixtures("either_route")


def batch_norm(value):
    layer = nn.BatchNorm1d(1)
    for tensor in layer.state_dict().values():
        tensor.fill_(value)
    return layer


def test_a_hard_update_copies_parameters_and_buffers_even_over_nan():
    target = batch_norm(0)
    nn.init.constant_(target.weight, torch.nan)
    hard_update(target, batch_norm(5))
    assert [tensor.item() for tensor in target.state_dict().values()] == [5] * 5


def test_a_soft_update_blends_parameters_and_copies_buffers():
    target = batch_norm(1)
    soft_update(target, batch_norm(5), tau=0.25)
    assert [tensor.item() for tensor in target.parameters()] == [2, 2]
    assert [tensor.item() for tensor in target.buffers()] == [5, 5, 5]


def test_an_update_that_does_not_fit_changes_nothing():
    target, online = batch_norm(1), nn.BatchNorm1d(1, track_running_stats=False)
    with pytest.raises(ValueError, match="buffers have shapes"):
        hard_update(target, online)
    with pytest.raises(ValueError, match="tau"):
        soft_update(target, batch_norm(5), tau=1.5)
    assert [tensor.item() for tensor in target.state_dict().values()] == [1] * 5


@pytest.mark.filterwarnings("ignore:.*torch.jit.*")
def test_a_scripted_network_gets_a_target_of_its_own():
    online = torch.jit.script(torch.nn.Linear(1, 1, bias=False))
    online.weight.data.fill_(1)
    target = make_target(online)
    online.weight.data.fill_(5)
    soft_update(target, online, tau=0.25)
    assert (target.weight.item(), target.weight.requires_grad) == (2, False)


@pytest.mark.parametrize("normalise", [nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm])
def test_a_spectrally_normalised_target_stays_normalised_on_its_way_to_the_online_weights(normalise):
    torch.manual_seed(0)
    online = nn.Linear(2, 2, bias=False)
    online.weight.data = torch.diag(torch.tensor([1.0, 0.1]))
    online = normalise(online)

    def settle():
        for _ in range(30):
            online(torch.ones(1, 2))

    settle()
    target = make_target(online)
    next(online.parameters()).data = torch.tensor([[0.1, 0.3], [0.3, 2.0]])
    settle()
    before = target(torch.eye(2))
    soft_update(target, online, tau=0.0)
    assert torch.equal(target(torch.eye(2)), before)
    for _ in range(200):
        soft_update(target, online, tau=0.01)
        assert torch.linalg.matrix_norm(target(torch.eye(2)), 2).item() == pytest.approx(1, abs=0.05)
    assert not any(layer.training for layer in target.modules())


@pytest.mark.filterwarnings("ignore:.*weight_norm.*")
@pytest.mark.parametrize("edit", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
def test_a_target_with_weight_norm_moves_only_when_it_is_updated(edit):
    online, x = edit(nn.Linear(2, 2)), torch.eye(2)
    target, before = make_target(online), online(x)
    for parameter in online.parameters():
        parameter.data += 1
    torch.testing.assert_close(target(x), before)
    hard_update(target, online)
    torch.testing.assert_close(target(x), online(x))


def test_a_weight_that_two_layers_share_moves_once():
    online = nn.Sequential(nn.PReLU(init=0.0), nn.PReLU())
    online[1].weight = online[0].weight
    target = make_target(online)
    online[0].weight.data.fill_(4)
    soft_update(target, online, tau=0.25)
    assert target[1].weight.item() == 1
