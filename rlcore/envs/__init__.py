"""Batches of Gymnasium environments that give TensorDicts."""

from rlcore.envs.atari import end_at_lost_lives, make_atari
from rlcore.envs.control_suite import DMControlEnv
from rlcore.envs.evaluation import Evaluation, evaluate
from rlcore.envs.gym_env import GymEnv
from rlcore.envs.mdp import step_mdp
from rlcore.envs.normalization import ObservationNorm, RewardNorm
from rlcore.envs.spaces import Leaf
from rlcore.envs.transforms import (
    ClipAction,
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
    "ClipAction",
    "DMControlEnv",
    "EpisodeReturn",
    "Evaluation",
    "FlattenObservation",
    "FrameStack",
    "GymEnv",
    "Layout",
    "Leaf",
    "ObservationNorm",
    "RescaleAction",
    "RewardNorm",
    "RewardScale",
    "StepCounter",
    "Transform",
    "WorkerError",
    "end_at_lost_lives",
    "evaluate",
    "make_atari",
    "step_mdp",
]
