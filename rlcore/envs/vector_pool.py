"""A Gymnasium vector env, whichever way it resets, made to tell true transitions from its resets."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from rlcore.envs import snapshots
from rlcore.envs.info import InfoKeys
from rlcore.envs.keys import ACTION, OBSERVATION, REWARD, TERMINATED, TRUNCATED, Array, Key, Values, dotted
from rlcore.envs.spaces import Leaf, Space, leaves
from rlcore.envs.values import all_of, any_of, beside, fit, on_host, rows_of, torch_dtype, with_rows
from rlcore.envs.vector_kinds import (
    Vector,
    autoreset_mode_of,
    check_vector,
    forget_options,
    is_known_to_reset_some,
    partial_reset_of,
    protect_final_observations,
    seed_for,
)
from rlcore.envs.vector_wrappers import final_observation, watch_final_values

_REWARD = Leaf(REWARD, (), spaces.Box(-np.inf, np.inf, (1,)), (1,), np.dtype(np.float32))
# An env that ignores the mask does so every time, so the first partial resets show it.
_CHECKED_RESETS = 32


class VectorPool:
    """A `Pool` that leaves the stepping to `env`, and its tensors, if it gives any, on their device."""

    def __init__(
        self, env: Vector, info_keys: InfoKeys, mode: AutoresetMode | str | None, partial_reset: bool | None
    ) -> None:
        check_vector(env)
        self._env, self._info_keys, self._mode = env, info_keys, autoreset_mode_of(env, mode)
        self._reset_some = partial_reset_of(env, self._mode, partial_reset)
        self._resets_to_check = 0 if is_known_to_reset_some(env, partial_reset) else _CHECKED_RESETS
        self.num_envs = int(env.num_envs)
        self.spaces = info_keys.shown_with(env.single_observation_space), env.single_action_space
        self.device: torch.device | None = None
        self.partial_reset = self._reset_some is not None
        self.restarts_late = self._mode is AutoresetMode.NEXT_STEP and not self.partial_reset
        self._leaves = leaves(env.single_observation_space, OBSERVATION)
        self._unprotected: list[Leaf] = []
        """The values that a reset may overwrite before an episode's last step is reported."""
        if self._mode is AutoresetMode.SAME_STEP:
            watch_final_values(env, {leaf.path[0] for leaf in info_keys.leaves})
            if not protect_final_observations(env):
                self._unprotected = [x for x in self._leaves if x.shape or x.path] + info_keys.leaves
        self._native = _native(env.single_action_space)
        self._everyone, self._nobody = np.ones(self.num_envs, np.bool_), np.zeros(self.num_envs, np.bool_)
        self._shown: Values = {}
        self._ended = self._nobody
        """The envs whose episode has ended, until `restart` or a late reset."""
        self._restarted = self._nobody
        """The envs that reset by themselves in the last step."""

    def reset(self, seeds: Sequence[int] | None, options: Mapping[str, Any] | None) -> Values:
        seed = None if seeds is None else seed_for(self._env, seeds)
        observation, info = self._env.reset(seed=seed, options=None if options is None else dict(options))
        if not isinstance(info, Mapping):
            raise TypeError(f"{type(self._env).__name__} gives its info as a {type(info).__name__}, not a dictionary")
        if options is not None:
            forget_options(self._env)
        first = _member(observation, self._leaves[0])
        self.device = first.device if isinstance(first, torch.Tensor) else None
        self._shown, self._ended, self._restarted = (
            self._read(observation, info, self.num_envs),
            self._nobody,
            self._nobody,
        )
        return self._shown

    def restart(self, ended: Array) -> Values:
        chosen = ended if self._restarted is self._nobody else ended & ~self._restarted
        if any_of(chosen):
            if self._reset_some is None or all_of(chosen):
                return self.reset(None, None)
            others = self._bytes_of(self._shown, ~chosen) if self._resets_to_check else None
            observation, info = self._reset_some(chosen)
            count = len(_member(observation, self._leaves[0]))
            if count == self.num_envs:
                if others is not None:
                    self._check_others(others, observation, ~chosen)
                new = self._read_rows(observation, info, chosen)
            else:
                self._resets_to_check = 0
                new = self._read(observation, info, count)
            self._shown = _merged(self._shown, chosen, new)
        self._ended = self._ended & ~ended
        return self._shown

    def step(self, action: Values) -> Values:
        waited = self._ended
        if not self.restarts_late and any_of(waited):
            raise ValueError("a transform cleared the flags of an episode's end, but a vector env cannot go on there")
        observation, reward, terminated, truncated, info = self._env.step(self._native(action))
        terminated, truncated = self._flags(terminated), self._flags(truncated)
        self._ended = (terminated | truncated).ravel()
        outcome = self._shown = self._read(observation, info, self.num_envs)
        if self._mode is AutoresetMode.SAME_STEP:
            self._restarted = self._ended
            if any_of(self._ended):
                outcome = _merged(outcome, self._ended, self._read_final(info))
                if self._unprotected:
                    self._check_final(outcome, info)
        elif info and final_observation(info) is not None:
            raise ValueError(
                f"the vector env is taken to be in {self._mode.value} mode, but its info holds a final "
                "observation; pass autoreset_mode='SameStep'"
            )
        elif self.restarts_late:
            self._restarted = waited
        if type(reward) is np.ndarray and reward.ndim == 1:
            reward = reward[:, None]
        reward = fit(reward, _REWARD, (self.num_envs,), self.device)
        return outcome | {REWARD: reward, TERMINATED: terminated, TRUNCATED: truncated}

    def save(self) -> tuple[Any, ...] | snapshots.Unsaved:
        snapshot = snapshots.save(snapshots.layers_of(self._env))
        if isinstance(snapshot, snapshots.Unsaved):
            return snapshot
        return snapshot, self.device, self._shown, self._ended, self._restarted

    def load(self, state: tuple[Any, ...]) -> None:
        snapshots.load(snapshots.layers_of(self._env), state[0])
        self.device, self._shown, self._ended, self._restarted = state[1:]

    def close(self) -> None:
        self._env.close()

    def _bytes_of(self, shown: Values, rows: Array) -> list[bytes]:
        return [on_host(rows_of(shown[leaf.key], rows)).tobytes() for leaf in self._leaves]

    def _check_others(self, before: list[bytes], observation: Any, rows: Array) -> None:
        shown = {x.key: fit(_member(observation, x), x, (self.num_envs,), self.device) for x in self._leaves}
        if self._bytes_of(shown, rows) != before:
            raise ValueError(
                f"{type(self._env).__name__} was asked to reset some envs, but the others' observations changed too; "
                "it and its wrappers must obey reset(options={'reset_mask': ...})"
            )
        self._resets_to_check -= 1

    def _check_final(self, outcome: Values, info: Mapping[str, Any]) -> None:
        """One last value that differs from the first one after it shows that the env does not reuse its array.

        It also clears the plain numbers beside it, which only a reused dictionary could overwrite.
        """
        differing = {x.key for x in self._unprotected if (outcome[x.key] != self._shown[x.key]).any()}
        groups = {key[:-1] for key in differing}
        self._unprotected = [
            x for x in self._unprotected if x.key not in differing and (x.shape or x.key[:-1] not in groups)
        ]
        alike = [x.key for x in self._unprotected if x.key[:1] == OBSERVATION or x.path[0] in info["final_info"]]
        if alike:
            warnings.warn(
                f"an episode's last {dotted(alike[0])} equals the next episode's first. If the env reuses that array "
                "or its dictionary, AsyncVectorEnv has overwritten it and the transition is false; use next-step "
                "mode, or return a copy",
                stacklevel=2,
            )

    def _flags(self, flags: Any) -> Array:
        return on_host(flags).astype(np.bool_, copy=False).reshape(self.num_envs, 1)

    def _read(self, observation: Any, info: Mapping[str, Any], count: int) -> Values:
        shown = {x.key: fit(_member(observation, x), x, (count,), self.device) for x in self._leaves}
        if self.device is None:  # Once here, since each later copy of a transposed array would be as slow.
            shown = {key: np.ascontiguousarray(array) for key, array in shown.items()}
        if self._info_keys.leaves:
            shown |= self._info_keys.of_rows(info, self._everyone[:count], self.device)
        return shown

    def _read_rows(self, observation: Any, info: Mapping[str, Any], rows: Array) -> Values:
        batch = (int(np.count_nonzero(rows)),)
        shown = {x.key: fit(rows_of(_member(observation, x), rows), x, batch, self.device) for x in self._leaves}
        return shown | self._info_keys.of_rows(info, rows, self.device)

    def _read_final(self, info: Mapping[str, Any]) -> Values:
        """What the envs that have just ended showed before they reset."""
        final, final_info = final_observation(info), info.get("final_info")
        if final is None:
            raise ValueError(
                "the vector env resets in the step that ends an episode, but its info has no 'final_obs', "
                "so the episode's last transition is unknown"
            )
        if self._info_keys.leaves and not isinstance(final_info, Mapping):
            raise ValueError(
                "the vector env's info has no 'final_info' dictionary, so info_keys are unknown at an "
                "episode's last step; use its next-step mode"
            )
        if not (isinstance(final, np.ndarray) and final.dtype == object):
            return self._read_rows(final, final_info or {}, self._ended)
        stack: Any = np.stack if self.device is None else torch.stack
        shown = {
            leaf.key: stack([fit(_member(one, leaf), leaf, (), self.device) for one in final[self._ended]])
            for leaf in self._leaves
        }
        return shown | self._info_keys.of_rows(final_info or {}, self._ended, self.device)


def _member(value: Any, leaf: Leaf) -> Any:
    for name in leaf.path:
        value = value[name]
    return value


def _merged(values: Values, rows: Array, new: Values) -> Values:
    return {key: with_rows(value, rows, new[key]) for key, value in values.items()}


def _native(space: Space, key: Key = ACTION) -> Callable[[Values], Any]:
    """A function from zero-based actions to those of a vector env. They are copies, since it may change them."""
    if isinstance(space, spaces.Dict):
        named = {name: _native(member, (*key, str(name))) for name, member in space.items()}
        return lambda action: {name: read(action) for name, read in named.items()}
    if isinstance(space, spaces.Tuple):
        members = [_native(member, (*key, str(i))) for i, member in enumerate(space)]
        return lambda action: tuple(read(action) for read in members)
    start, dtype = np.asarray(getattr(space, "start", 0)), np.dtype(space.dtype)
    shifted = bool(start.any())

    def read(action: Values) -> Any:
        value = action[key] + beside(start, action[key]) if shifted else action[key]
        return value.astype(dtype) if isinstance(value, np.ndarray) else value.to(torch_dtype(dtype), copy=True)

    return read
