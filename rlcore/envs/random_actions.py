"""Random actions, among the allowed ones where the env shows a mask."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcore.envs.keys import Array, Arrays, Key, Values, dotted
from rlcore.envs.spaces import Leaf
from rlcore.envs.values import on_host

_MASK_KEYS = (("info", "action_mask"), ("observation", "action_mask"), ("action_mask",))
_STEPS_PER_DRAW, _NUMBERS_PER_DRAW = 64, 16_384


@dataclass(frozen=True)
class Mask:
    """The keys of an action mask's arrays, and whether to read them before the transforms."""

    keys: list[Key]
    raw: bool


class RandomActions:
    """Draws `[num_envs, ...]` zero-based actions. Without a mask, they are drawn many steps at a time."""

    def __init__(self, action_leaves: Sequence[Leaf], num_envs: int, seed: int) -> None:
        self._rng, self._num_envs = np.random.default_rng(seed), num_envs
        self._indexed = [x for x in action_leaves if isinstance(x.space, spaces.Discrete | spaces.MultiDiscrete)]
        self._choices = [count for leaf in self._indexed for count in _choices(leaf)]
        numbers = num_envs * sum(math.prod(leaf.shape) for leaf in action_leaves)
        self._steps = max(1, min(_STEPS_PER_DRAW, _NUMBERS_PER_DRAW // max(numbers, 1)))
        self._samplers = {leaf.key: _sampler(leaf, (self._steps, num_envs)) for leaf in action_leaves}
        self._drawn: list[Arrays] = []

    def find_mask(self, observed: Values, raw: Values, preferred: Key | None) -> Mask | None:
        """A transform may add a mask or narrow it. If one has flattened, stacked or rescaled it, the env's counts."""
        for place in filter(None, (preferred, *_MASK_KEYS) if self._indexed else ()):
            keys, raw_keys = ([key for key in values if key[: len(place)] == place] for values in (observed, raw))
            fits = sum(math.prod(observed[key].shape[1:]) for key in keys) == sum(self._choices)
            retyped = keys == raw_keys and any(_is_float(observed[key]) and not _is_float(raw[key]) for key in keys)
            if raw_keys and (retyped or not fits):
                return Mask(raw_keys, raw=True)
            if keys:
                return Mask(keys, raw=False)
        return None

    def draw(self, masks: Values) -> Arrays:
        if not self._drawn:
            blocks = [(key, draw(self._rng)) for key, draw in self._samplers.items()]
            self._drawn = [{key: block[step] for key, block in blocks} for step in reversed(range(self._steps))]
        action = self._drawn.pop()
        return action | self._allowed(masks) if masks else action

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng, "drawn": self._drawn}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng, self._drawn = state["rng"], state["drawn"]

    def _allowed(self, masks: Values) -> Arrays:
        """The masks of a MultiDiscrete's components, and of several discrete actions, lie end to end."""
        mask = np.concatenate([on_host(part).reshape(self._num_envs, -1) for part in masks.values()], axis=1) != 0
        name = ", ".join(map(dotted, masks))
        if mask.shape[1] != sum(self._choices):
            raise ValueError(f"{name} has {mask.shape[1]} entries, but the action has {sum(self._choices)} choices")
        scores = np.where(mask, self._rng.random(mask.shape), -1)
        components, start = [], 0
        for count in self._choices:
            part = scores[:, start : start + count]
            if (stuck := part.max(axis=1) < 0).any():
                raise ValueError(f"{name} allows no action in env {stuck.argmax()}")
            components.append(part.argmax(axis=1))
            start += count
        action = {}
        for leaf in self._indexed:
            size = math.prod(leaf.shape)
            action[leaf.key] = np.stack(components[:size], axis=1).reshape(self._num_envs, *leaf.shape)
            del components[:size]
        return action


def _is_float(value: Any) -> bool:
    return bool(value.dtype.kind == "f" if isinstance(value, np.ndarray) else value.is_floating_point())


def _choices(leaf: Leaf) -> list[int]:
    space: Any = leaf.space
    return [int(count) for count in np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)]


def _sampler(leaf: Leaf, batch: tuple[int, ...]) -> Callable[[np.random.Generator], Array]:
    """A function that draws `[*batch, *shape]` actions from a zero-based leaf.

    Uniform where bounded; normal where unbounded; exponential where bounded on one side.
    """
    space, shape = leaf.space, (*batch, *leaf.shape)
    if not isinstance(space, spaces.Box):
        count = space.nvec if isinstance(space, spaces.MultiDiscrete) else 2
        choices = space.n if isinstance(space, spaces.Discrete) else count
        return lambda rng: (rng.random(shape) * choices).astype(leaf.dtype)
    if leaf.dtype.kind != "f":
        least, most = space.low, space.high
        return lambda rng: rng.integers(least, most, shape, dtype=leaf.dtype, endpoint=True)
    below, above = np.isfinite(space.low), np.isfinite(space.high)
    low = np.where(below, space.low, 0).astype(np.float64)
    high = np.where(above, space.high, 0).astype(np.float64)
    span = high - low
    if below.all() and above.all():
        return lambda rng: (low + span * rng.random(shape)).astype(leaf.dtype)

    def draw(rng: np.random.Generator) -> Array:
        tail = rng.exponential(size=shape)
        bounded = [low + span * rng.random(shape), low + tail, high - tail]
        return np.select([below & above, below, above], bounded, rng.normal(size=shape)).astype(leaf.dtype)

    return draw
