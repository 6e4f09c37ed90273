"""Networks, actors, exploration, target updates and an optimizer, all over plain tensors."""

from rlcore.modules.actors import (
    ActorCritic,
    CategoricalActor,
    DeterministicActor,
    GaussianActor,
    MultiCategoricalActor,
    StochasticActor,
    TanhNormalActor,
)
from rlcore.modules.bounds import Bounds
from rlcore.modules.critics import Critic, CriticEnsemble
from rlcore.modules.distributions import Categorical, Distribution, Gaussian, MultiCategorical, TanhNormal
from rlcore.modules.exploration import EpsilonGreedy, GaussianNoise
from rlcore.modules.mlp import MLP
from rlcore.modules.optimizer import ClippedAdam
from rlcore.modules.recurrent import Recurrent
from rlcore.modules.targets import hard_update, soft_update

__all__ = [
    "MLP",
    "ActorCritic",
    "Bounds",
    "Categorical",
    "CategoricalActor",
    "ClippedAdam",
    "Critic",
    "CriticEnsemble",
    "DeterministicActor",
    "Distribution",
    "EpsilonGreedy",
    "Gaussian",
    "GaussianActor",
    "GaussianNoise",
    "MultiCategorical",
    "MultiCategoricalActor",
    "Recurrent",
    "StochasticActor",
    "TanhNormal",
    "TanhNormalActor",
    "hard_update",
    "soft_update",
]
