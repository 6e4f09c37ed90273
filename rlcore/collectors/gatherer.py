"""One env and one private copy of the policy, turned into tagged frames. Every collector runs these."""

import copy
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeAlias

import gymnasium
import numpy as np
import torch
from gymnasium.vector import VectorEnv
from tensordict.nn import set_interaction_type
from torch import nn
from torch.nn.parameter import is_lazy

from rlcore._copying import independent_copy
from rlcore._fast.numpy_policy import add_shortcuts
from rlcore.collectors.devices import Devices
from rlcore.collectors.modes import Modes
from rlcore.collectors.weights import Weights, load_weights, tensors_of
from rlcore.envs import GymEnv
from rlcore.envs.acting import Actor, LostStateError, Policy, device_of, module_of
from rlcore.envs.backlog import fill
from rlcore.envs.keys import Arrays, Tensors
from rlcore.envs.recording import Frames
from rlcore.envs.saving import load_stepper

RANDOM_VERSION = -1
EnvMaker: TypeAlias = Callable[[], GymEnv | gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]]


def build_env(make_env: EnvMaker) -> GymEnv:
    env = make_env()
    if isinstance(env, VectorEnv):
        return GymEnv.from_vector(env)
    return env if isinstance(env, GymEnv) else GymEnv(lambda: env)


class Gatherer:
    """Worker `index` of `count`, which keeps its trajectory ids apart from the others'."""

    def __init__(
        self,
        env: GymEnv,
        policy: Policy | None,
        models: Mapping[str, nn.Module | None],
        devices: Devices,
        modes: Modes,
        *,
        index: int = 0,
        count: int = 1,
    ) -> None:
        self._env, self._stepper, self._recorder = env, env._stepper, env._recorder
        self._env_device = devices.env or env.device
        self._index, self._count = index, count
        self._models = {name: _in_env(env, name, model) for name, model in models.items() if name != "policy"}
        if policy is not None and (original := module_of(policy)) is not None:
            # A module without weights only wraps a function, which is called as it is, like any other.
            policy = independent_copy(policy) if tensors_of(original) else copy.deepcopy(policy)
        if (module := module_of(policy)) is not None:
            self._models["policy"] = module.to(devices.policy)
            if modes.training is not None:
                module.train(modes.training)
            add_shortcuts(module)
        self._interaction = modes.interaction
        self.policy_device = device_of(module) or devices.policy or self._env_device
        self._actor = None if policy is None else Actor(policy, self._stepper, self.policy_device)
        if self._stepper.backlog or self._stepper.policy_state:  # They are another policy's.
            self._stepper.end_episodes()
        self.layout, self.description = self._stepper.layout, env._describe()
        self._token = object()
        self.version = 0
        self.random_steps = 0
        """How many warm-up steps remain."""

    def load(self, weights: Weights, version: int) -> None:
        load_weights(weights, self._models)
        self.version = version
        if weights.keys() - {"policy"}:
            # Otherwise the new policy's first action would answer the old statistics.
            self._stepper.refresh()

    def collect(
        self, steps: int, *, between_steps: Callable[[], None] | None = None, into: Tensors | None = None
    ) -> Frames:
        """`between_steps` may `load` weights: each frame is tagged with the version that chose its action."""
        if self._stepper.is_ahead_under_another(self._token):
            self._stepper.end_episodes()
        self._stepper.hand_to(self._token)
        record = partial(self._record, between_steps=between_steps, into=into)
        with nullcontext() if self._interaction is None else set_interaction_type(self._interaction):
            try:
                return fill(self._stepper, steps, record)
            except LostStateError:  # Someone else has stepped the env. `fill` has ended those episodes.
                return fill(self._stepper, steps, record)

    def state_dict(self) -> dict[str, Any]:
        """The weights are those of the copy, which may be older than the learner's."""
        tensors = tensors_of(self._models["policy"]) if "policy" in self._models else {}
        return {
            "env": self._env.state_dict(),
            "policy": {name: x.detach().to("cpu", copy=True) for name, x in tensors.items() if not is_lazy(x)},
            "version": self.version,
            "random_steps": self.random_steps,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The collector has checked that it fits."""
        load_stepper(self._stepper, state["env"])
        if state["policy"]:
            load_weights({"policy": state["policy"]}, self._models)
        self.version, self.random_steps = state["version"], state["random_steps"]

    def _record(self, steps: int, between_steps: Callable[[], None] | None, into: Tensors | None) -> Frames:
        stepper, versions = self._stepper, np.full(steps, self.version)

        def before_step(step: int) -> None:
            if between_steps is not None:
                between_steps()
            versions[step] = self.version

        stepper.observe()
        first_episodes = stepper.episodes + (0 if stepper.waiting is None else stepper.waiting)
        frames = self._recorder.record(
            steps,
            self._actor,
            env_device=self._env_device,
            random_steps=self.random_steps,
            before_step=before_step if between_steps else None,
            into=into,
        )
        versions[: self.random_steps] = RANDOM_VERSION
        self.random_steps = max(self.random_steps - steps, 0)

        done = frames.tensors["next", "done"].numpy()[..., 0]
        num_envs = len(done)
        episodes = first_episodes[:, None] + done.cumsum(axis=1) - done
        ids = (episodes * num_envs + np.arange(num_envs)[:, None]) * self._count + self._index
        tags: Arrays = {("traj_id",): ids, ("policy_version",): versions[None].repeat(num_envs, axis=0)}
        frames.tensors.update({key: torch.from_numpy(array) for key, array in tags.items()})
        if stepper.pool.device is not None and ("next", "done") in frames.homes:
            frames.homes.update(dict.fromkeys(tags, frames.homes["next", "done"]))
        return frames


def _in_env(env: GymEnv, name: str, model: nn.Module | None) -> nn.Module:
    """The transform that receives the weights of `models[name]`."""
    modules = [transform for transform in env.transforms if isinstance(transform, nn.Module)]
    found = [x for x in modules if x is model] or [x for x in modules if getattr(x, "name", None) == name]
    if len(found) != 1:
        names = [getattr(module, "name", None) for module in modules]
        raise ValueError(f"models[{name!r}] needs one transform of that name in the env, which has {names}")
    return found[0]
