"""Collection in the caller's own process."""

from collections.abc import Mapping
from typing import Any

from tensordict import TensorDictBase
from torch import nn

from rlcore.collectors.base import BaseCollector
from rlcore.collectors.devices import DeviceArgument, resolve_devices
from rlcore.collectors.gatherer import EnvMaker, Gatherer, build_env
from rlcore.collectors.modes import Interaction, PolicyMode
from rlcore.collectors.weights import Weights
from rlcore.envs import GymEnv
from rlcore.envs.acting import Policy
from rlcore.envs.generators import States, drawing_from, seeded_states


class Collector(BaseCollector):
    """Steps `env` with a copy of `policy`, which changes only through `update_weights`.

    It stops after the batch that reaches `total_frames`. The first `random_frames` frames take random
    actions and have `policy_version` -1. `seed` reseeds the env and gives the policy its own generators.
    `policy_mode` puts the copy in "train" or "eval" mode. `interaction_type` is tensordict's, which decides
    whether TorchRL's actors sample.
    """

    _has_workers = False

    def __init__(
        self,
        env: GymEnv | EnvMaker,
        policy: Policy | None = None,
        *,
        frames_per_batch: int,
        total_frames: int | None = None,
        random_frames: int = 0,
        seed: int | None = None,
        models: Mapping[str, nn.Module] | None = None,
        device: DeviceArgument = None,
        policy_device: DeviceArgument = None,
        env_device: DeviceArgument = None,
        storing_device: DeviceArgument = None,
        policy_mode: PolicyMode = None,
        interaction_type: Interaction = "random",
    ) -> None:
        super().__init__(
            policy,
            models,
            num_workers=1,
            frames_per_batch=frames_per_batch,
            total_frames=total_frames,
            random_frames=random_frames,
            policy_mode=policy_mode,
            interaction_type=interaction_type,
        )
        (self._devices,) = resolve_devices(
            device=device, policy_device=policy_device, env_device=env_device, storing_device=storing_device
        )
        if not isinstance(env, GymEnv) and not callable(env):
            raise TypeError(f"env must be a GymEnv or a function that returns one, not {type(env).__name__}")
        self.env = env if isinstance(env, GymEnv) else build_env(env)
        try:
            self._steps = self._steps_per_batch(self.env.num_envs)
            self._gatherer = Gatherer(self.env, policy, self._models, self._devices, self._modes)
            self._descriptions = [self._gatherer.description]
            self._gatherer.load(self._first_weights(), 0)
            self._gatherer.random_steps = self._random_steps(self.env.num_envs)
            self._generators: States = {}
            if seed is not None:
                self.env.reset(seed=seed)
                used = self._gatherer.policy_device, self.env._stepper.pool.device
                self._generators = seeded_states(int(seed), used)
        except BaseException:
            if self.env is not env:
                self.env.close()
            raise

    def _collect(self) -> TensorDictBase:
        with drawing_from(self._generators):
            frames = self._gatherer.collect(self._steps)
        return frames.deliver(self._devices.storing)

    def _send(self, weights: Weights, version: int, workers: list[int]) -> None:
        self._gatherer.load(weights, version)

    def _save(self) -> dict[str, Any]:
        return {"workers": [self._gatherer.state_dict()], "generators": dict(self._generators)}

    def _load(self, state: Mapping[str, Any]) -> None:
        self._gatherer.load_state_dict(state["workers"][0])
        used = {"cpu", *self._generators}
        self._generators |= {name: x.cpu() for name, x in state["generators"].items() if name in used}

    def _stop(self) -> None:
        self.env.close()
