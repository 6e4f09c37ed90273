import copy
import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tensordict import TensorDict
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close

from rlcore.modules import MLP, Critic, CriticEnsemble
from rlcore.modules.critics import CriticList
from rlcore.modules.targets import make_target


class Bilinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.form = nn.LayerNorm(3), nn.Linear(3, 2)

    def forward(self, observation, action):
        return (self.form(self.norm(observation)) * action).sum(-1, keepdim=True)


KINDS = {
    "mlp": lambda: Critic(MLP(5, 1, hidden=(17,))),
    "encoder": lambda: Critic(MLP(6, 1, hidden=(17,), activation=nn.ReLU), encoder=MLP(3, 4, hidden=(8,))),
    "other layers": lambda: Critic(MLP(6, 1, hidden=(8,), activation=nn.GELU), encoder=nn.Linear(3, 4)),
    "weightless encoder": lambda: Critic(nn.Linear(5, 1), encoder=nn.Flatten()),
    "own module": Bilinear,
}


@pytest.fixture(params=KINDS)
def members(request):
    torch.manual_seed(0)
    return [KINDS[request.param]() for _ in range(3)]


@pytest.fixture
def pair():
    return torch.randn(18, 3), torch.randn(18, 2, requires_grad=True)


def test_an_ensemble_gives_each_members_values_and_gradients(members, pair, either_route):
    ensemble = CriticEnsemble(members)
    ours, separate = ensemble(*pair), torch.stack([member(*pair) for member in members])
    assert_close(ours, separate)
    ours.square().mean().backward()
    separate.square().mean().backward()
    for stacked, *singles in zip(ensemble.parameters(), *(m.parameters() for m in members), strict=True):
        assert_close(stacked.grad, torch.stack([single.grad for single in singles]))


@pytest.mark.parametrize("group", [CriticEnsemble, CriticList])
@pytest.mark.parametrize("chosen", [torch.tensor([2, 0]), slice(1)])
def test_chosen_members_are_the_ones_evaluated(members, pair, group, chosen):
    critics = group(members)
    encoded = critics.encode(pair[0], chosen if isinstance(chosen, torch.Tensor) else None)
    expected = torch.stack([member(*pair) for member in members])[chosen, :, 0]
    assert_close(critics.score(encoded, pair[1], chosen), expected)


@pytest.mark.parametrize("group", [CriticEnsemble, CriticList])
def test_frozen_critics_pass_gradient_only_to_the_action(members, pair, group):
    critics, (observation, action) = group(members), pair
    critics.score(critics.encode(observation), action, frozen=True).sum().backward()
    assert all(parameter.grad is None for parameter in critics.parameters())
    assert_close(action.grad, torch.autograd.grad(sum(m(*pair).sum() for m in members), action)[0])


@pytest.mark.parametrize("group", [CriticEnsemble, CriticList])
def test_repeated_actions_are_scored_at_their_own_state(members, pair, group):
    critics, (observation, action) = group(members), pair
    expected = critics(observation[:6].repeat_interleave(3, 0), action).squeeze(-1)
    assert_close(critics.score(critics.encode(observation[:6]), action, repeats=3), expected)


@pytest.mark.parametrize("shape", [(), (4, 5)])
def test_an_ensemble_takes_any_batch_shape(shape):
    members = [KINDS["encoder"]() for _ in range(2)]
    pair = torch.randn(*shape, 3), torch.randn(*shape, 2)
    assert_close(CriticEnsemble(members)(*pair), torch.stack([member(*pair) for member in members]))


def test_each_member_keeps_its_own_running_statistics():
    members = [Critic(nn.Sequential(nn.Linear(5, 1), nn.BatchNorm1d(1))) for _ in range(2)]
    ensemble, pair = CriticEnsemble(members), (torch.randn(8, 3), torch.randn(8, 2))
    assert_close(ensemble(*pair), torch.stack([member(*pair) for member in members]))
    expected = torch.stack([member.head[1].running_mean for member in members])
    assert_close(ensemble.stacked.head[1].running_mean, expected)


def test_critics_that_cannot_be_stacked_are_refused():
    trunk = MLP(3, 4)
    with pytest.raises(ValueError, match="cannot share weights"):
        CriticEnsemble([Critic(MLP(6, 1), encoder=trunk) for _ in range(2)])
    with pytest.raises(ValueError, match="one architecture"):
        CriticEnsemble([Critic(MLP(5, 1)), Critic(MLP(5, 1, activation=nn.ReLU))])
    with pytest.raises(ValueError, match="lazy"):
        CriticEnsemble([Critic(nn.LazyLinear(1))])
    with pytest.raises(ValueError, match="at least one"):
        CriticEnsemble([])
    with pytest.raises(ValueError, match="listed twice"):
        CriticList([Critic(MLP(5, 1))] * 2)


@pytest.mark.parametrize("group", [CriticEnsemble, CriticList])
@pytest.mark.parametrize("shape", [(4,), (4, 5)])
def test_a_dict_observation_may_have_any_batch_shape(group, shape):
    class Reader(nn.Linear):
        def forward(self, observation):
            return super().forward(observation["position"])

    members = [Critic(MLP(6, 1), encoder=Reader(3, 4)) for _ in range(2)]
    pair = TensorDict({"position": torch.randn(*shape, 3)}, shape), torch.randn(*shape, 2)
    assert_close(group(members)(*pair), torch.stack([member(*pair) for member in members]))


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda head: setattr(head[1], "negative_slope", 0.9), "head.1.negative_slope"),
        (lambda head: setattr(head, "prior", torch.ones(2)), "head.prior"),
        (lambda head: setattr(head, "squash", torch.sigmoid), "head.squash"),
        (lambda head: head[0].requires_grad_(False), "head.0.weight"),
        (lambda head: head[0].register_forward_hook(lambda *_: None), "head.0's hooks"),
    ],
)
def test_an_ensemble_never_replaces_a_members_setting_with_the_firsts(edit, named):
    members = [Critic(nn.Sequential(nn.Linear(5, 1), nn.LeakyReLU())) for _ in range(2)]
    for member in members:
        member.head.prior, member.head.squash, member.head.double_it = torch.zeros(2), torch.tanh, lambda x: 2 * x
    assert len(CriticEnsemble(members)) == 2
    edit(members[1].head)
    with pytest.raises(ValueError, match=f"differ in critic.{named};"):
        CriticEnsemble(members)


@pytest.mark.parametrize("group", [CriticEnsemble, CriticList])
def test_a_network_that_would_never_see_the_action_is_refused(group):
    with pytest.raises(TypeError, match="wrap the network in a Critic"):
        group([MLP(3, 1), MLP(3, 1)])


@pytest.mark.parametrize("group", [CriticEnsemble, CriticList])
def test_actions_without_an_axis_of_components_are_named(group):
    critics = group([Critic(MLP(4, 1))])
    with pytest.raises(ValueError, match=r"\[rows, components\], got \[6\]"):
        critics.score(critics.encode(torch.zeros(6, 3)), torch.zeros(6))


class Scaled(nn.Module):
    """`weight × scale × action`, reaching its weight through a closure."""

    def __init__(self, weight, scale):
        super().__init__()
        self.weight, self.scale = nn.Parameter(torch.tensor([weight])), scale
        self.weigh = lambda x: self.weight * x

    def forward(self, observation, action):
        return self.weigh(action)


def test_members_that_reach_their_weights_through_a_closure_are_each_trained():
    ensemble = CriticEnsemble([Scaled(1.0, None), Scaled(2.0, None)])
    q = ensemble(torch.ones(1, 1), torch.full((1, 1), 3.0))
    q.sum().backward()
    assert (q.flatten().tolist(), ensemble.stacked.weight.grad.flatten().tolist()) == ([3, 6], [3, 3])


@pytest.mark.parametrize(
    "hold",
    [
        lambda k: {"k": k},
        lambda k: partial(torch.mul, other=k),
        lambda k: lambda x: x * k,
        lambda k: lambda x, k=k: x * k,
        lambda k: SimpleNamespace(k=[np.float32(k)]),
        lambda k: torch.distributions.Normal(0.0, k),
        lambda k: (torch.float32, torch.float64)[k > 1],
    ],
)
def test_a_setting_is_compared_wherever_it_is_held(hold):
    assert len(CriticEnsemble([Scaled(1.0, hold(1.0)), Scaled(2.0, hold(1.0))])) == 2
    with pytest.raises(ValueError, match=r"differ in critic\.scale"):
        CriticEnsemble([Scaled(1.0, hold(1.0)), Scaled(1.0, hold(10.0))])


@pytest.mark.filterwarnings("ignore:.*weight_norm.*", "ignore:There is a performance drop")
@pytest.mark.parametrize(
    "edit",
    [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm, lambda m: prune.l1_unstructured(m, "weight", 2)],
)
def test_members_whose_weights_are_computed_keep_their_values_in_an_ensemble_and_its_target(edit, pair):
    members = [Critic(edit(nn.Linear(5, 1))) for _ in range(2)]
    ensemble, expected = CriticEnsemble(members), torch.stack([member(*pair) for member in members])
    assert_close(ensemble(*pair), expected)
    ensemble(*pair).sum().backward()
    assert all(parameter.grad is not None for parameter in ensemble.parameters())
    assert_close(make_target(ensemble)(*pair), expected)


@pytest.mark.parametrize("edit", [nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm])
def test_spectral_norm_is_refused_in_an_ensemble(edit):
    with pytest.raises(ValueError, match=r"critic\.head.* has spectral normalisation"):
        CriticEnsemble([Critic(edit(nn.Linear(5, 1))) for _ in range(2)])


def reset_each(ensemble):
    for layer in ensemble.modules():
        if isinstance(layer, nn.Linear):
            layer.reset_parameters()


def reset_by_apply(ensemble):
    nn.Sequential(ensemble).apply(lambda layer: layer.reset_parameters() if isinstance(layer, nn.Linear) else None)


@pytest.mark.parametrize("reset", [reset_each, reset_by_apply])
@pytest.mark.parametrize("passed_on", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_reset_draws_each_member_anew_at_the_scale_of_its_own_layer(reset, passed_on):
    torch.manual_seed(0)
    ensemble = passed_on(CriticEnsemble([Critic(nn.Linear(100, 100)) for _ in range(3)]))
    weight = ensemble.stacked.head.weight
    weight.data.zero_()
    reset(ensemble)
    assert weight is ensemble.stacked.head.weight
    assert weight.std((1, 2)).tolist() == pytest.approx([0.1 / 3**0.5] * 3, rel=0.03)
    assert not torch.equal(weight[0], weight[1])


def test_an_initialiser_sees_each_members_own_matrix():
    def initialise(layer):
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight)
            layer.bias.data = torch.full((4,), 5.0)

    head = CriticEnsemble([Critic(nn.Linear(4, 4)) for _ in range(2)]).apply(initialise).stacked.head
    assert_close(head.weight @ head.weight.mT, torch.eye(4).expand(2, 4, 4))
    assert head.bias.tolist() == [[5] * 4] * 2
