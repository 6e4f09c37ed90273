"""Networks, actors, exploration, target updates and an optimizer, all over plain tensors."""

from rlcore.modules.actors import (
    CategoricalActor,
    DeterministicActor,
    StochasticActor,
    TanhNormalActor,
)
from rlcore.modules.bounds import Bounds
from rlcore.modules.critics import Critic, CriticEnsemble
from rlcore.modules.distributions import Categorical, Distribution, TanhNormal
from rlcore.modules.exploration import EpsilonGreedy, GaussianNoise
from rlcore.modules.mlp import MLP
from rlcore.modules.optimizer import ClippedAdam
from rlcore.modules.targets import hard_update, soft_update

__all__ = [
    "MLP",
    "Bounds",
    "Categorical",
    "CategoricalActor",
    "ClippedAdam",
    "Critic",
    "CriticEnsemble",
    "DeterministicActor",
    "Distribution",
    "EpsilonGreedy",
    "GaussianNoise",
    "StochasticActor",
    "TanhNormal",
    "TanhNormalActor",
    "hard_update",
    "soft_update",
]
