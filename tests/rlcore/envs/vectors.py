"""Vector envs with known answers, in every way of resetting."""

from functools import partial

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from tests.rlcore.envs.toys import Counting

COUNT = {"count": spaces.Discrete(1000)}


class Telling(Counting):
    """Also gives its count in `info`, and starts from the option "start"."""

    def reset(self, *, seed=None, options=None):
        self.count[:] = (options or {}).get("start", 0)
        return self.count.copy(), {"count": int(self.count[0])}

    def step(self, action):
        count, *outcome, _ = super().step(action)
        return count.copy(), *outcome, {"count": int(count[0])}


class Native(VectorEnv):
    """`Telling` envs in one array. Like most such envs, it takes no notice of `reset_mask`."""

    def __init__(self, limits, mode="NextStep"):
        self.limits, self.num_envs, self.metadata = np.array(limits), len(limits), {"autoreset_mode": mode}
        self.single_observation_space, self.single_action_space = Counting().observation_space, Counting().action_space

    def reset(self, *, seed=None, options=None):
        self.count = np.zeros(self.num_envs, np.int64)
        return self.show(), {"count": self.count.copy()}

    def step(self, action):
        was_over = self.count == self.limits
        self.count = np.where(was_over, 0, self.count + 1)
        over, info = self.count == self.limits, {}
        if self.metadata.get("autoreset_mode") == "SameStep" and over.any():
            info = {"final_obs": self.show(), "final_info": {"count": self.count.copy()}}
            self.count[over] = 0
        return self.show(), 1.0 - was_over, np.zeros_like(over), over, info | {"count": self.count.copy()}

    def show(self):
        return self.count[:, None].astype(np.float32)


class OnDevice(VectorWrapper):
    """Gives tensors and takes nothing else. The flags stay on the CPU, since a meta tensor cannot be read."""

    def __init__(self, env, device):
        super().__init__(env)
        self.device = torch.device(device)

    def reset(self, *, seed=None, options=None):
        return self.move(self.env.reset(seed=seed, options=options))

    def step(self, action):
        assert action.device.type == self.device.type
        action = np.zeros(action.shape, np.float32) if action.is_meta else action.numpy(force=True)
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            self.move(observation),
            self.move(reward),
            torch.tensor(terminated),
            torch.tensor(truncated),
            self.move(info),
        )

    def move(self, value):
        if isinstance(value, tuple):
            return tuple(map(self.move, value))
        if isinstance(value, dict):
            return {name: x if name[0] == "_" else self.move(x) for name, x in value.items()}
        return torch.tensor(value, device=self.device)


def of_singles(kind, mode, limits, **options):
    return kind([partial(Telling, limit) for limit in limits], autoreset_mode=mode, **options)


VECTORS = {
    "sync next-step": partial(of_singles, SyncVectorEnv, "NextStep"),
    "sync same-step": partial(of_singles, SyncVectorEnv, "SameStep", copy=False),
    "sync disabled": partial(of_singles, SyncVectorEnv, "Disabled", copy=False),
    "async next-step": partial(of_singles, AsyncVectorEnv, "NextStep", context="fork"),
    "async same-step": partial(of_singles, AsyncVectorEnv, "SameStep", context="fork"),
    "wrapped next-step": lambda limits: gymnasium.wrappers.vector.RecordEpisodeStatistics(
        of_singles(SyncVectorEnv, "NextStep", limits)
    ),
    "native next-step": Native,
    "native same-step": partial(Native, mode="SameStep"),
    "tensors next-step": lambda limits: OnDevice(Native(limits), "cpu"),
    "tensors same-step": lambda limits: OnDevice(Native(limits, "SameStep"), "cpu"),
    "tensors disabled": lambda limits: OnDevice(of_singles(SyncVectorEnv, "Disabled", limits), "cpu"),
}
