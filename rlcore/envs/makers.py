"""From what a user names to one function per environment."""

import importlib
import importlib.util
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any, TypeAlias

import gymnasium
from gymnasium.vector.utils import CloudpickleWrapper

from rlcore.envs.control_suite import DMControlEnv

Env: TypeAlias = gymnasium.Env[Any, Any]
Maker: TypeAlias = Callable[[], Env]

INHERITED: dict[str, bytes] = {}
"""In a spawned worker, the parent's `registered_specs`."""


def registered_specs() -> dict[str, bytes]:
    """Every id that this process knows. Each is pickled apart, so that only one that is used imports anything."""
    specs = dict(INHERITED)
    for env_id, spec in gymnasium.registry.items():
        with suppress(pickle.PicklingError, TypeError):
            specs[env_id] = pickle.dumps(CloudpickleWrapper(spec))  # type: ignore[arg-type]
    return specs


def make(env_id: str, options: Mapping[str, Any]) -> Env:
    """A Gymnasium id, Atari's included, or "dm_control/DOMAIN-TASK"."""
    known = env_id in gymnasium.registry
    if not known and env_id in INHERITED:
        return gymnasium.make(pickle.loads(INHERITED[env_id]).fn, **{"disable_env_checker": True, **options})
    if not known and env_id.startswith("dm_control/"):
        domain, _, task = env_id.removeprefix("dm_control/").removesuffix("-v0").partition("-")
        return DMControlEnv(domain, task, **options)
    if not known and importlib.util.find_spec("ale_py"):
        importlib.import_module("ale_py")  # Importing it registers the games.
    return gymnasium.make(env_id, **{"disable_env_checker": True, **options})


def resolve_makers(
    env: str | Maker | Sequence[Maker], num_envs: int | None, options: Mapping[str, Any] | None
) -> list[Maker]:
    if num_envs is not None and (not isinstance(num_envs, Integral) or num_envs < 1):
        raise ValueError(f"num_envs must be at least 1 and an integer, not {num_envs!r}")
    if isinstance(env, str):
        return [partial(make, env, dict(options or {}))] * (num_envs or 1)
    if options:
        raise ValueError("env_kwargs goes with an id; a function passes its own arguments")
    if callable(env):
        return [env] * (num_envs or 1)
    makers: list[Any] = list(env) if isinstance(env, Sequence) else []
    if not makers or not all(map(callable, makers)):
        raise TypeError(f"env must be an id, a function that returns an env, or a list of those, not {env!r}")
    if num_envs not in (None, len(makers)):
        raise ValueError(f"num_envs is {num_envs}, but {len(makers)} functions were given")
    return makers
