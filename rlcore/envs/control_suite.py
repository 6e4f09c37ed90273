"""DeepMind Control tasks as Gymnasium environments."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlcore.envs.keys import Array


class DMControlEnv(gymnasium.Env[Any, Array]):
    """One task of `dm_control.suite`, with a Dict observation.

    `pixels=(height, width)` adds a rendered uint8 `pixels` entry. The task's time limit truncates;
    only a discount of 0 terminates.
    """

    def __init__(
        self,
        domain: str,
        task: str,
        *,
        pixels: tuple[int, int] | None = None,
        camera_id: int = 0,
        task_kwargs: dict[str, Any] | None = None,
    ) -> None:
        try:
            from dm_control import suite
        except ModuleNotFoundError as error:
            needs = "DeepMind Control needs `pip install dm_control`, which works on Python 3.12 and earlier"
            raise ModuleNotFoundError(needs) from error
        self._env = suite.load(domain, task, task_kwargs=task_kwargs)
        self._pixels, self._camera_id = pixels, camera_id
        observed: dict[str, spaces.Space[Any]] = {
            name: spaces.Box(-np.inf, np.inf, spec.shape, spec.dtype)
            for name, spec in self._env.observation_spec().items()
        }
        if pixels:
            observed["pixels"] = spaces.Box(0, 255, (*pixels, 3), np.uint8)
        self.observation_space = spaces.Dict(observed)
        action = self._env.action_spec()
        low, high = (np.broadcast_to(bound, action.shape) for bound in (action.minimum, action.maximum))
        self.action_space = spaces.Box(low, high, dtype=action.dtype)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._env.task.random.seed(seed)
        return self._observe(self._env.reset().observation), {}

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        step = self._env.step(action)
        last = step.last()
        terminated = last and bool(step.discount == 0)
        return self._observe(step.observation), step.reward, terminated, last and not terminated, {}

    def close(self) -> None:
        self._env.close()

    def _observe(self, observation: dict[str, Array]) -> dict[str, Array]:
        if self._pixels:
            observation["pixels"] = self._env.physics.render(*self._pixels, camera_id=self._camera_id)
        return observation
