"""The losses. Each is a module over plain networks, maps a batch to a `LossOutput`, and owns its targets."""

from rlcore.losses.base import Loss, LossOutput
from rlcore.losses.cql import CQLLoss
from rlcore.losses.ddpg import DDPGLoss, TD3Loss
from rlcore.losses.discrete_sac import DiscreteSACLoss
from rlcore.losses.dqn import DQNLoss
from rlcore.losses.iql import IQLLoss
from rlcore.losses.policy_gradient import A2CLoss, PPOLoss, ReinforceLoss
from rlcore.losses.sac import REDQLoss, SACLoss

__all__ = [
    "A2CLoss",
    "CQLLoss",
    "DDPGLoss",
    "DQNLoss",
    "DiscreteSACLoss",
    "IQLLoss",
    "Loss",
    "LossOutput",
    "PPOLoss",
    "REDQLoss",
    "ReinforceLoss",
    "SACLoss",
    "TD3Loss",
]
