"""Every loss under autocast, on float64 data, with networks that overwrite their input, and on n-step samples."""

import pytest
import torch
from tensordict import TensorDict
from torch import nn
from torch.testing import assert_close

from rlcore import losses
from rlcore.modules import MLP, CategoricalActor, CriticEnsemble, GaussianActor, TanhNormalActor
from tests.rlcore.losses.small import EVERY_LOSS, OFF_POLICY, actor, make, random_batch, seeded


def as_type(batch, dtype):
    return batch.apply(lambda leaf: leaf.to(dtype) if leaf.is_floating_point() else leaf)


class Joined(nn.Linear):
    def __init__(self):
        super().__init__(5, 1)

    def forward(self, observation, action):
        return super().forward(torch.cat([observation, action], -1))


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_float64_data_gives_the_loss_of_float32_data(name):
    loss, batch = make(name)
    assert_close(seeded(loss, as_type(batch, torch.float64)).terms, seeded(loss, batch).terms)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("build", [losses.SACLoss, losses.CQLLoss])
def test_a_critic_gets_observations_and_actions_of_its_own_type(build, dtype):
    loss = build(actor(), [Joined(), Joined()]).to(dtype)
    assert loss(as_type(random_batch(), torch.float64)).total.dtype is torch.float32


def test_a_dict_observation_has_its_floats_cast_and_its_integers_kept():
    class Reader(nn.Linear):
        def forward(self, observation):
            assert observation["count"].dtype is torch.int64
            return super().forward(observation["position"])

    batch = random_batch(discrete=True)
    for key in ("observation", ("next", "observation")):
        batch[key] = TensorDict({"position": batch[key].double(), "count": torch.arange(6)}, [6])
    assert losses.DQNLoss(Reader(3, 2))(batch).total.dtype is torch.float32


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_autocast_changes_the_networks_and_nothing_after_them(name):
    """With weights of 0 and biases that bfloat16 holds exactly, the networks' outputs are the same either way."""
    loss, batch = make(name)
    for key, parameter in loss.named_parameters():
        parameter.data = parameter.data.bfloat16().float() * (0 if "weight" in key else 4)
    with torch.autocast("cpu", torch.bfloat16):
        cast = seeded(loss, batch)
    assert_close(cast, seeded(loss, batch))


@pytest.mark.parametrize("build", [CategoricalActor, TanhNormalActor, lambda network: GaussianActor(network, 4)])
def test_under_autocast_a_fresh_action_has_a_ratio_of_one(build):
    torch.manual_seed(0)
    policy, batch = build(MLP(3, 4)), random_batch((64,))
    with torch.autocast("cpu", torch.bfloat16):
        batch.update(policy(batch["observation"]))
        output = losses.PPOLoss(policy, MLP(3, 1), diagnostics=True)(batch)
    assert batch["log_prob"].dtype is torch.float32
    assert output.metrics["kl"].abs() < 1e-7


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_a_network_may_overwrite_its_input(name):
    outputs = []
    for halve in (torch.Tensor.div_, torch.Tensor.div):
        loss, batch = make(name)
        for layer in loss.modules():
            if isinstance(layer, MLP):
                layer.register_forward_pre_hook(lambda _, inputs, halve=halve: halve(inputs[0], 2))
        before = batch.clone()
        outputs.append(seeded(loss, batch))
        assert (batch == before).all()
    assert_close(*outputs)


@pytest.mark.parametrize("group", [list, CriticEnsemble])
def test_a_critic_may_overwrite_its_observation_and_its_action(group):
    class Halving(Joined):
        def forward(self, observation, action):
            return super().forward(halve(observation, 2), halve(action, 2))

    loss, batch, outputs = losses.SACLoss(actor(), group([Halving(), Halving()])), random_batch(), []
    for halve in (torch.Tensor.div_, torch.Tensor.div):  # noqa: B007
        outputs.append(seeded(loss, batch))
    assert_close(*outputs)


@pytest.mark.parametrize("name", OFF_POLICY)
def test_torchrls_importance_weights_count(name):
    (loss, batch), weight = make(name), torch.rand(6)
    assert_close(seeded(loss, batch.clone().set("priority_weight", weight)), seeded(loss, batch.set("weight", weight)))


@pytest.mark.parametrize("name", OFF_POLICY)
def test_a_samples_own_discount_replaces_gamma(name):
    loss, batch = make(name)
    discount, expected = torch.tensor([0.5, 0.25] * 3), torch.empty(6)
    for loss.gamma in (0.5, 0.25):
        expected = torch.where(discount == loss.gamma, seeded(loss, batch).td_error, expected)
    loss.gamma = 0.9
    assert_close(seeded(loss, batch.set(("next", "discount"), discount.unsqueeze(1))).td_error, expected)
