"""The way back that docs/losses.md describes: rlcore's batches and networks in TorchRL's losses."""

import math

import pytest
import torch
from tensordict.nn import TensorDictModule
from torch.testing import assert_close

from rlcore.buffers import PrioritizedSampler, ReplayBuffer, TensorStorage
from rlcore.envs import GymEnv
from rlcore.losses import DQNLoss, PPOLoss
from rlcore.modules import MLP, CategoricalActor
from tests.programs import require_module


@pytest.fixture
def torchrl():
    require_module("torchrl")
    import torchrl.modules
    import torchrl.objectives

    torch.manual_seed(0)
    return torchrl


def test_a_prioritized_n_step_sample_gives_the_same_dqn_loss_once_its_keys_are_renamed(torchrl):
    buffer = ReplayBuffer(TensorStorage(100), PrioritizedSampler(), batch_size=32, n_step=3, gamma=0.9, seed=0)
    with GymEnv("CartPole-v1", seed=0) as env:
        buffer.extend(env.rollout(100))
    buffer.update_priority(torch.arange(100), torch.linspace(1, 10, 100))
    sample, network = buffer.sample(), MLP(4, 2)
    actor = torchrl.modules.QValueActor(network, action_space="categorical")
    theirs = torchrl.objectives.DQNLoss(actor, action_space="categorical")
    theirs.make_value_estimator(gamma=0.9)
    torchrl.objectives.SoftUpdate(theirs, tau=0.005)

    batch = sample.clone().rename_key_("weight", "priority_weight")
    batch["steps_to_next_obs"] = (batch["next", "discount"].log() / math.log(0.9)).round()
    ours = DQNLoss(network)(sample).total
    assert_close(theirs(batch.clone())["loss"], ours / sample["weight"].mean())
    assert_close(DQNLoss(network)(batch).total, ours)
    assert not torch.isclose(theirs(sample.clone())["loss"], ours / sample["weight"].mean())


def test_a_rollout_gives_the_same_ppo_terms_once_its_log_probability_is_renamed(torchrl):
    network, value = MLP(4, 2), MLP(4, 1)
    with GymEnv("CartPole-v1", num_envs=2, seed=0) as env:
        batch = env.rollout(20, CategoricalActor(MLP(4, 2)))
    batch["advantage"], batch["value_target"] = torch.randn(2, 2, 20, 1)
    actor = torchrl.modules.ProbabilisticActor(
        TensorDictModule(network, ["observation"], ["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(value, ["observation"], ["state_value"])
    loss = torchrl.objectives.ClipPPOLoss(actor, critic, critic_coeff=0.5, loss_critic_type="l2")
    theirs = loss(batch.clone().rename_key_("log_prob", "action_log_prob"))
    ours = PPOLoss(CategoricalActor(network), value)(batch).terms
    assert_close((theirs["loss_objective"], theirs["loss_critic"]), (ours["actor"], ours["value"]))
