"""Every loss over small networks, and a batch that they all accept."""

from functools import partial

import torch
from tensordict import TensorDict

from rlcore import losses
from rlcore.modules import (
    MLP,
    CategoricalActor,
    Critic,
    CriticEnsemble,
    DeterministicActor,
    GaussianActor,
    TanhNormalActor,
)

net = partial(MLP, hidden=(8,))


def actor():
    return TanhNormalActor(net(3, 4), low=-2, high=2)


def critics(size=2, group=CriticEnsemble):
    return group([Critic(net(6, 1), encoder=net(3, 4)) for _ in range(size)])


OFF_POLICY = {
    "dqn": lambda: losses.DQNLoss(net(3, 2), double=True),
    "discrete sac": lambda: losses.DiscreteSACLoss(CategoricalActor(net(3, 2)), [net(3, 2), net(3, 2)], alpha=0.5),
    "ddpg": lambda: losses.DDPGLoss(net(3, 2), Critic(net(5, 1))),
    "td3": lambda: losses.TD3Loss(DeterministicActor(net(3, 2)), critics()),
    "sac": lambda: losses.SACLoss(actor(), critics(), alpha=0.5),
    "redq": lambda: losses.REDQLoss(actor(), critics(4), alpha=0.5),
    "cql": lambda: losses.CQLLoss(actor(), critics(), alpha=0.5, cloning_weight=1.0, num_samples=2),
    "iql": lambda: losses.IQLLoss(actor(), critics(), net(3, 1)),
}
EVERY_LOSS = OFF_POLICY | {
    "a2c": lambda: losses.A2CLoss(actor(), net(3, 1)),
    "ppo": lambda: losses.PPOLoss(actor(), net(3, 1), entropy_weight=0.1, normalize_advantage=True, diagnostics=True),
    "gaussian ppo": lambda: losses.PPOLoss(GaussianActor(net(3, 2), 2), net(3, 1), entropy_weight=0.1, value_clip=0.2),
    "reinforce": lambda: losses.ReinforceLoss(actor(), net(3, 1)),
}


def make(name, shape=(6,)):
    torch.manual_seed(0)
    return EVERY_LOSS[name](), random_batch(shape, discrete=name in ("dqn", "discrete sac"))


def random_batch(shape=(6,), discrete=False):
    after = {
        "observation": torch.randn(*shape, 3),
        "reward": torch.randn(*shape, 1),
        "terminated": torch.rand(*shape, 1) < 0.3,
    }
    root = {
        "observation": torch.randn(*shape, 3),
        "action": torch.randint(2, shape) if discrete else torch.randn(*shape, 2).tanh(),
        "log_prob": torch.randn(shape) - 3,
        "advantage": torch.randn(*shape, 1),
        "value": torch.randn(*shape, 1),
        "value_target": torch.randn(*shape, 1),
    }
    return TensorDict({**root, "next": after}, shape)


def seeded(loss, batch, **options):
    torch.manual_seed(1)
    return loss(batch, **options)
