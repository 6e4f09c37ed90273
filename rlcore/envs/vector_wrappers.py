"""Guards against vector wrappers that would make a transition false.

Each guard replaces a method on the objects themselves, so that a wrapper's `env` stays the one that it was given.
"""

import copy
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import VectorWrapper

from rlcore.envs.keys import Array
from rlcore.envs.values import on_host


def wrappers_of(env: Any) -> list[Any]:
    """From the outermost inwards."""
    return [env, *wrappers_of(env.env)] if isinstance(env, VectorWrapper) else []


def final_observation(info: Mapping[str, Any]) -> Any:
    """The second name is the one before Gymnasium 1.0, which some simulators keep."""
    return info.get("final_obs", info.get("final_observation"))


def reset_through_wrappers(env: Any, ended: Array) -> Any:
    """A partial reset, refused before any env is touched if the mask does not reach the innermost env."""
    inner = env.unwrapped
    reset = inner.reset

    def checked(*arguments: Any, **keywords: Any) -> Any:
        if "reset_mask" not in (keywords.get("options") or {}):
            names = " or ".join(type(x).__name__ for x in wrappers_of(env) if type(x).reset is not VectorWrapper.reset)
            raise ValueError(f"{names} does not pass the options of reset on, so every env would be reset at once")
        return reset(*arguments, **keywords)

    inner.reset = checked
    try:
        return env.reset(options={"reset_mask": ended.copy()})
    finally:
        inner.reset = reset


def watch_final_values(env: Any, info_names: Collection[str]) -> None:
    """In same-step mode, an episode's last values travel in the info, where a wrapper easily overlooks them."""
    for wrapper in reversed(wrappers_of(env)):
        if type(wrapper).step is not VectorWrapper.step:
            _Watch(wrapper, info_names)


class _Watch:
    """Compares what goes into one wrapper with what comes out, at the steps that end an episode."""

    def __init__(self, wrapper: Any, info_names: Collection[str]) -> None:
        self._name, self._info_names = type(wrapper).__name__, info_names
        self._inner_step: Callable[[Any], Any] = wrapper.env.step
        self._outer_step: Callable[[Any], Any] = wrapper.step
        self._given: dict[str, tuple[_Before, _Before]] = {}
        wrapper.env.step, wrapper.step = self._note, self._compare

    def _note(self, actions: Any) -> Any:
        step = self._inner_step(actions)
        if final_observation(step[4]) is not None:
            self._given = {name: (_Before(x), _Before(final)) for name, (x, final) in self._pairs(step).items()}
        return step

    def _compare(self, actions: Any) -> Any:
        self._given = {}
        step = self._outer_step(actions)
        if self._given:
            for name, (value, final) in self._pairs(step).items():
                before, final_before = self._given[name]
                if final_before.is_still(final) and final_before.equals(final):
                    self._require_untouched(name, before, value)
        return step

    def _require_untouched(self, name: str, before: "_Before", value: Any) -> None:
        place = "final_obs" if name == "observation" else "final_info"
        advice = f"have it treat info[{place!r}] alike, or use a transform or next-step mode"
        if not before.equals(value):
            raise ValueError(
                f"{self._name} changes the {name} but not an episode's last one, so that transition would be false; "
                + advice
            )
        if not before.is_still(value):
            warnings.warn(
                f"{self._name} replaces the {name} but not an episode's last one. If it ever changes the values, "
                f"that transition is false; {advice}",
                stacklevel=2,
            )

    def _pairs(self, step: Any) -> dict[str, tuple[Any, Any]]:
        """Each value that is stored, with its counterpart for the episodes that have ended."""
        observation, *_, info = step
        final_info = info["final_info"] if isinstance(info.get("final_info"), Mapping) else {}
        pairs = {f"info {name!r}": (info.get(name), final_info.get(name)) for name in self._info_names}
        return {"observation": (observation, final_observation(info)), **pairs}


class _Before:
    """A value as a wrapper got it: its arrays, and copies, since the wrapper may write into them."""

    def __init__(self, value: Any) -> None:
        self._arrays = _arrays_in(value)
        self._copies = copy.deepcopy(self._arrays)

    def is_still(self, value: Any) -> bool:
        return list(map(id, _arrays_in(value))) == list(map(id, self._arrays))

    def equals(self, value: Any) -> bool:
        arrays = _arrays_in(value)
        return len(arrays) == len(self._copies) and all(map(_equal, arrays, self._copies))


def _equal(first: Any, second: Any) -> bool:
    first, second = on_host(first), on_host(second)
    return np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f")


def _arrays_in(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [array for member in value if member is not None for array in _arrays_in(member)]
    return [] if value is None else [value]
