import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

from rlcore._fast import switched_off
from rlcore._fast.numpy_policy import add_shortcuts
from rlcore.collectors import Collector
from rlcore.envs import GymEnv
from rlcore.modules import MLP


def network():
    torch.manual_seed(0)
    layers = [nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 16, bias=False), nn.ReLU(), nn.Linear(16, 1)]
    return nn.Sequential(*layers, nn.Softplus())


@pytest.fixture
def twins(either_route):
    plain = network()
    fast = copy.deepcopy(plain)
    add_shortcuts(fast)
    return plain, fast


def test_a_collector_acts_as_plain_torch_does_without_calling_its_linear_layers(monkeypatch):
    policy = network()
    collector = Collector(GymEnv("Pendulum-v1", 4, seed=0), policy, frames_per_batch=40)
    for _ in range(2):
        with monkeypatch.context() as patch:
            patch.delattr(nn.functional, "linear")
            batch = next(collector)
        torch.testing.assert_close(batch["action"], policy(batch["observation"]))
        policy[0].weight.data.mul_(-2)
        collector.update_weights()
    assert "forward" not in vars(policy)


@pytest.mark.parametrize("shape", [(3,), (0, 3), (2, 3), (2, 3, 3), (5000, 3)])
def test_any_input_shape_gives_torchs_answer(twins, shape):
    value = torch.randn(shape)
    with torch.no_grad():
        torch.testing.assert_close(twins[1](value), twins[0](value))


@pytest.mark.parametrize(
    "change",
    [
        lambda net: setattr(net[0].weight, "data", net[0].weight * 2),
        lambda net: setattr(net[0], "bias", None),
        lambda net: net[1].register_forward_hook(lambda *args: args[2] * 3),
        lambda net: net.__setitem__(1, nn.Sigmoid()),
        lambda net: prune.l1_unstructured(net[0], "weight", 0.5),
    ],
)
def test_a_network_that_changes_later_still_gives_torchs_answer(twins, change):
    value = torch.randn(2, 3)
    with torch.no_grad():
        before = twins[0](value)
        for net in twins:
            change(net)
        assert not torch.allclose(twins[0](value), before)
        torch.testing.assert_close(twins[1](value), twins[0](value))


def test_gradients_vmap_and_autocast_go_through_torch(twins):
    plain, fast = twins
    value = torch.randn(2, 3)
    assert fast(value).requires_grad
    with torch.no_grad():
        torch.testing.assert_close(torch.vmap(fast)(value[None]), plain(value)[None])
        with torch.autocast("cpu"):
            torch.testing.assert_close(fast(value), plain(value))


def test_an_mlp_keeps_its_own_kernel_and_the_switch_leaves_everything_to_torch():
    mlp, plain = MLP(3, 1), network()
    add_shortcuts(mlp)
    with switched_off("numpy-policy"):
        add_shortcuts(plain)
    assert "forward" not in vars(mlp.layers) | vars(plain)
