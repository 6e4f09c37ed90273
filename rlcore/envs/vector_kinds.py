"""How a given Gymnasium vector env resets by itself, and whether it can be asked to reset some of its envs."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList

from rlcore.envs.keys import Array
from rlcore.envs.vector_wrappers import reset_through_wrappers, wrappers_of

Vector: TypeAlias = VectorEnv[Any, Any, Any]
PartialReset: TypeAlias = Callable[[Array], tuple[Any, dict[str, Any]]]
"""Resets the envs of a mask. Returns an observation and an info, with rows for all envs or for those alone."""

_OF_SINGLE_ENVS = (SyncVectorEnv, AsyncVectorEnv)
_CARTPOLE_START = (-0.05, 0.05)


def check_vector(env: Any) -> None:
    if not isinstance(env, VectorEnv):
        raise TypeError(f"from_vector needs a gymnasium.vector.VectorEnv, not {type(env).__name__}")
    if any(isinstance(wrapper, DictInfoToList) for wrapper in wrappers_of(env)):
        raise TypeError("from_vector needs the info as a dictionary; leave out the DictInfoToList wrapper")
    inner = env.unwrapped
    if getattr(inner, "is_async", False) or getattr(inner, "batch_size", env.num_envs) != env.num_envs:
        raise ValueError("the vector env returns only some of its envs at each step; make it without a batch_size")


def autoreset_mode_of(env: Vector, given: AutoresetMode | str | None) -> AutoresetMode:
    # ALE writes its mode into the dictionary that every vector env without one of its own inherits.
    declared = None if env.metadata is VectorEnv.metadata else env.metadata.get("autoreset_mode")
    found = given or getattr(env.unwrapped, "autoreset_mode", declared)
    if found is None:
        raise ValueError(
            f"{type(env.unwrapped).__name__} does not say when it resets, and a wrong guess would store false "
            "transitions; pass autoreset_mode='NextStep', 'SameStep' or 'Disabled'"
        )
    mode, inner = AutoresetMode(found), env.unwrapped
    if mode is AutoresetMode.NEXT_STEP and isinstance(inner, AsyncVectorEnv) and not inner.shared_memory:
        raise ValueError(
            "in next-step mode, an AsyncVectorEnv without shared memory ignores the first action after some "
            "resets; make it with shared_memory=True or autoreset_mode='SameStep'"
        )
    return mode


def partial_reset_of(env: Vector, mode: AutoresetMode, given: bool | None) -> PartialReset | None:
    """Only for envs known to have one, since the others take `reset_mask` in silence and reset everything."""
    if given is None and type(env) is CartPoleVectorEnv:
        return partial(_reset_cartpoles, env)
    if given is None:
        # A wrapper in next-step mode may count on the step that follows an episode's end.
        inner = env if mode is AutoresetMode.NEXT_STEP else env.unwrapped
        given = mode is AutoresetMode.DISABLED or _takes_reset_mask(inner)
    if mode is AutoresetMode.DISABLED and not given:
        raise ValueError("a vector env that never resets by itself needs partial_reset")
    if given and env is not env.unwrapped and _takes_reset_mask(env.unwrapped):
        return partial(reset_through_wrappers, env)
    return (lambda ended: env.reset(options={"reset_mask": ended.copy()})) if given else None


def is_known_to_reset_some(env: Vector, given: bool | None) -> bool:
    """Whether this env's `partial_reset_of` is sure to leave the other envs alone."""
    return _takes_reset_mask(env.unwrapped) or (given is None and type(env) is CartPoleVectorEnv)


def forget_options(env: Vector) -> None:
    """Gymnasium's batched CartPole would keep the bounds of one reset for all later episodes."""
    if isinstance(inner := env.unwrapped, CartPoleVectorEnv):
        inner.low, inner.high = _CARTPOLE_START


def protect_final_observations(env: Vector) -> bool:
    """In same-step mode, Gymnasium resets an env before it copies the last observation, whose array may be reused.

    Returns False if the envs are out of reach, in other processes.
    """
    inner = env.unwrapped
    if isinstance(inner, SyncVectorEnv):
        inner.envs = [_CopiesLastObservation(single) for single in inner.envs]
    return not isinstance(inner, AsyncVectorEnv)


class _CopiesLastObservation(gymnasium.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            copy.deepcopy(observation) if terminated or truncated else observation,
            reward,
            terminated,
            truncated,
            info,
        )


def seed_for(env: Vector, seeds: Sequence[int]) -> Any:
    """One seed per env where that is taken. Else a first seed, low enough for the rest to fit ALE's int32."""
    return list(seeds) if type(env) in _OF_SINGLE_ENVS else seeds[0] % 2**30


def _takes_reset_mask(env: Vector) -> bool:
    return type(env) in _OF_SINGLE_ENVS or type(env).reset.__module__.partition(".")[0] in ("ale_py", "envpool")


def _reset_cartpoles(env: Any, ended: Array) -> tuple[Array, dict[str, Any]]:
    """Gymnasium's one NumPy vector env has no `reset_mask`, but its whole state is in public attributes."""
    chosen = ended.nonzero()[0]
    env.state.T[chosen] = fresh = env.np_random.uniform(env.low, env.high, (len(chosen), 4))
    env.steps[chosen], env.prev_done[chosen] = 0, False
    return fresh.astype(np.float32), {}
