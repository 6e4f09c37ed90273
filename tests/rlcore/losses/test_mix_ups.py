"""Parts that belong to another algorithm are named, with what to use instead."""

import warnings

import pytest
import torch

from rlcore.collectors import Collector
from rlcore.envs import GymEnv
from rlcore.losses import A2CLoss, DiscreteSACLoss, DQNLoss, PPOLoss
from rlcore.modules import MLP, CategoricalActor, Critic, CriticEnsemble, EpsilonGreedy


def warm_up_and_next(actor):
    with Collector(GymEnv("CartPole-v1"), actor, frames_per_batch=8, random_frames=2, seed=0) as collector:
        return [next(collector).update({"advantage": torch.ones(1, 8), "value_target": torch.ones(1, 8)}) for _ in "ab"]


@pytest.mark.parametrize("kind", [PPOLoss, A2CLoss])
def test_an_on_policy_loss_warns_once_of_warm_up_frames(kind):
    loss = kind(CategoricalActor(MLP(4, 2)), MLP(4, 1))
    warm_up, own = warm_up_and_next(loss.actor)
    with warnings.catch_warnings(action="error"):
        loss(own)
    with pytest.warns(UserWarning, match="collect without random_frames"):
        loss(warm_up)
    with warnings.catch_warnings(action="error"):
        loss(warm_up)


def test_looking_for_warm_up_frames_neither_breaks_nor_recompiles_a_graph():
    loss = PPOLoss(CategoricalActor(MLP(4, 2)), MLP(4, 1))
    _, own = warm_up_and_next(loss.actor)
    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, backend="eager")
    compiled(own)
    expected = loss(own).total
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(compiled(own).total, expected)


@pytest.mark.parametrize(
    "critics",
    [
        lambda: CriticEnsemble([MLP(4, 2), MLP(4, 2)]),
        lambda: CriticEnsemble([Critic(MLP(4, 2)), Critic(MLP(4, 2))]),
        lambda: [Critic(MLP(5, 1))],
    ],
)
def test_discrete_sac_asks_for_a_plain_list(critics):
    with pytest.raises(TypeError, match="plain list"):
        DiscreteSACLoss(CategoricalActor(MLP(4, 2)), critics())


def test_dqn_asks_for_the_network_inside_an_explorer():
    with pytest.raises(TypeError, match="pass q itself"):
        DQNLoss(EpsilonGreedy(MLP(4, 2)))
