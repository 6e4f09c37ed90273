"""Environments stepped in turn in this process, reading and writing fixed arrays."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Dict

from rlcore.envs import snapshots
from rlcore.envs.info import InfoKeys
from rlcore.envs.keys import OBSERVATION, REWARD, TERMINATED, TRUNCATED, Array, Arrays
from rlcore.envs.makers import Env, Maker
from rlcore.envs.spaces import Space, allocate, leaves, native_actions
from rlcore.envs.values import fit

_Shown = TypeVar("_Shown", bound=Space)


def outcome_arrays(shown: Dict, num_envs: int) -> Arrays:
    """What one step of a pool writes, each `[num_envs, ...]`."""
    return {
        **allocate(shown, (), (num_envs,)),
        REWARD: np.zeros((num_envs, 1), np.float32),
        TERMINATED: np.zeros((num_envs, 1), np.bool_),
        TRUNCATED: np.zeros((num_envs, 1), np.bool_),
    }


def common_spaces(each: Sequence[tuple[_Shown, Space]]) -> tuple[_Shown, Space]:
    """The observation and action space that all envs share."""
    for pair in each[1:]:
        for role, first, other in zip(("observation", "action"), each[0], pair, strict=True):
            if first != other:
                raise ValueError(f"all envs need the same {role} space, but {first} is not {other}")
    return each[0]


class LocalPool:
    """A `Pool` of single envs. Every call returns the same arrays."""

    device: torch.device | None = None
    partial_reset, restarts_late = True, False

    def __init__(self, makers: Sequence[Maker], info_keys: InfoKeys) -> None:
        self.num_envs, self._info_keys = len(makers), info_keys
        self._envs: list[Env] = []
        with ExitStack() as stack:
            for maker in makers:
                self._envs.append(self._checked(maker()))
                stack.callback(self._envs[-1].close)
            observation, action = common_spaces([(env.observation_space, env.action_space) for env in self._envs])
            self.spaces = info_keys.shown_with(observation), action
            self.use(outcome_arrays(self.spaces[0], len(makers)))
            self._native_actions = native_actions(action)
            self._cleanup = stack.pop_all()

    def use(self, arrays: Arrays) -> None:
        """Write into these from now on."""
        self._arrays = arrays
        self._observed = [(leaf, arrays[leaf.key]) for leaf in leaves(self.spaces[0]["observation"], OBSERVATION)]
        # Most envs show one array that fits as it is, which spares each step a call of `_write`.
        only = None if self._info_keys.leaves else arrays.get(OBSERVATION)
        self._only: tuple[Any, ...] = (None, None, None) if only is None else (only, only.dtype, only.shape[1:])
        self._outcome = [arrays[key][:, 0] for key in (REWARD, TERMINATED, TRUNCATED)]

    def reset(self, seeds: Sequence[int] | None, options: Mapping[str, Any] | None) -> Arrays:
        for index, env in enumerate(self._envs):
            # An env may take entries out of its options, and some old ones have no such parameter.
            more: dict[str, Any] = {} if options is None else {"options": dict(options)}
            self._write(index, *env.reset(seed=None if seeds is None else seeds[index], **more))
        return self._arrays

    def restart(self, ended: Array) -> Arrays:
        for index in ended.nonzero()[0].tolist():
            self._write(index, *self._envs[index].reset(seed=None))
        return self._arrays

    def step(self, action: Arrays) -> Arrays:
        rewards, terminated, truncated = self._outcome
        actions = self._native_actions(action)
        array, dtype, shape = self._only
        for index, env in enumerate(self._envs):
            observation, reward, terminated[index], truncated[index], info = env.step(actions[index])
            try:
                rewards[index] = reward
            except ValueError:
                rewards[index] = _only_number(reward)
            if type(observation) is np.ndarray and observation.dtype is dtype and observation.shape == shape:
                array[index] = observation
            else:
                self._write(index, observation, info)
        return self._arrays

    def save(self) -> list[tuple[bytes, Arrays]] | snapshots.Unsaved:
        saved = []
        for index, env in enumerate(self._envs):
            snapshot = snapshots.save(snapshots.layers_of(env))
            if isinstance(snapshot, snapshots.Unsaved):
                return snapshot
            saved.append((snapshot, {key: array[index] for key, array in self._arrays.items()}))
        return saved

    def load(self, state: list[tuple[bytes, Arrays]]) -> None:
        for index, (snapshot, row) in enumerate(state):
            snapshots.load(snapshots.layers_of(self._envs[index]), snapshot)
            for key, value in row.items():
                self._arrays[key][index] = value

    def close(self) -> None:
        self._cleanup.close()

    def _write(self, index: int, observation: Any, info: Mapping[str, Any]) -> None:
        for leaf, array in self._observed:
            value = observation
            for name in leaf.path:
                value = value[name]
            array[index] = fit(value, leaf)
        for leaf in self._info_keys.leaves:
            self._arrays[leaf.key][index] = self._info_keys.of_one(info, leaf)

    def _checked(self, env: Any) -> Env:
        if isinstance(env, gymnasium.vector.VectorEnv):
            env.close()
            raise TypeError(f"{type(env).__name__} is a vector env, with resets of its own; use GymEnv.from_vector")
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"the function returned {type(env).__name__}, not a gymnasium.Env")
        if any(env is other for other in self._envs):
            raise ValueError("two functions returned the same env object; each call must make a new one")
        return env


def _only_number(reward: Any) -> Array:
    if np.size(reward) != 1:
        raise ValueError(f"a reward must be one number, but the env gave shape {np.shape(reward)}")
    return np.asarray(reward).reshape(())
