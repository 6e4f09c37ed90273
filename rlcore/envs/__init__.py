"""Batches of Gymnasium environments that give TensorDicts."""

from rlcore.envs.control_suite import DMControlEnv
from rlcore.envs.gym_env import GymEnv
from rlcore.envs.mdp import step_mdp
from rlcore.envs.normalization import ObservationNorm
from rlcore.envs.spaces import Leaf
from rlcore.envs.transforms import (
    EpisodeReturn,
    FlattenObservation,
    FrameStack,
    Layout,
    RescaleAction,
    RewardScale,
    StepCounter,
    Transform,
)
from rlcore.envs.workers.supervisor import WorkerError

__all__ = [
    "DMControlEnv",
    "EpisodeReturn",
    "FlattenObservation",
    "FrameStack",
    "GymEnv",
    "Layout",
    "Leaf",
    "ObservationNorm",
    "RescaleAction",
    "RewardScale",
    "StepCounter",
    "Transform",
    "WorkerError",
    "step_mdp",
]
