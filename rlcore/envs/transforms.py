"""Changes to what a batch of envs shows and takes, applied to NumPy arrays once per step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from rlcore.envs.keys import (
    ACTION,
    OBSERVATION,
    REWARD,
    TRUNCATED,
    Array,
    Arrays,
    Key,
    NestedKey,
    Values,
    as_key,
    dotted,
)
from rlcore.envs.spaces import Leaf, Space, leaves, map_leaves
from rlcore.envs.values import beside, rows_of, with_rows


@dataclass(frozen=True)
class Layout:
    """What a policy sees of `num_envs` envs. `observed` has "observation", any "info" and what transforms add."""

    num_envs: int
    observed: spaces.Dict
    action: Space

    def under(self, key: Key) -> list[Leaf]:
        """The observed leaves at or below `key`."""
        every = leaves(self.observed)
        if found := [leaf for leaf in every if leaf.key[: len(key)] == key]:
            return found
        raise KeyError(f"the env has no {dotted(key)}; it has {', '.join(dotted(x.key) for x in every)}")

    def with_entry(self, name: str, space: Space) -> "Layout":
        return replace(self, observed=spaces.Dict(list({**self.observed.spaces, name: space}.items())))

    def with_changed(self, key: Key, change: Callable[[Space], Space]) -> "Layout":
        """The layout after `change` is applied to each observed leaf at or below `key`."""
        keys = {leaf.key for leaf in self.under(key)}
        return replace(self, observed=map_leaves(self.observed, lambda k, x: change(x) if k in keys else x))


class Transform:
    """Base of all transforms. One instance serves one `GymEnv`.

    `data` maps key tuples to arrays `[num_envs, ...]`. Replace its entries; never write into them.
    """

    takes_tensors = False
    """Whether a vector env's tensors are given as they are, on their device. The flags are arrays even so."""

    def attach(self, layout: Layout) -> Layout:
        """Allocate state, and return the layout as this transform leaves it."""
        return layout

    def on_reset(self, data: Arrays, fresh: Array) -> None:
        """Show every env's current observation, restarting state only where `fresh`, bool `[num_envs]`."""

    def on_action(self, data: Arrays) -> None:
        """Change the action on its way to the env. The batch keeps the policy's own."""

    def on_step(self, data: Arrays) -> None:
        """Change the next observation, the reward, `terminated` or `truncated`.

        Where `data` has "skipped", bool `[num_envs]`, those envs only reset: keep their rows out of statistics.
        """


class StepCounter(Transform):
    """Adds int64 `step_count` `[1]`, and truncates an episode when it reaches `max_steps`."""

    def __init__(self, max_steps: int | None = None) -> None:
        if max_steps is not None and max_steps < 1:
            raise ValueError(f"max_steps must be at least 1, not {max_steps}")
        self.max_steps = max_steps

    def attach(self, layout: Layout) -> Layout:
        self._count = np.zeros((layout.num_envs, 1), np.int64)
        most = self.max_steps or np.iinfo(np.int64).max
        return layout.with_entry("step_count", spaces.Box(0, most, (1,), np.int64))

    def on_reset(self, data: Arrays, fresh: Array) -> None:
        data["step_count",] = self._count = np.where(fresh[:, None], 0, self._count)

    def on_step(self, data: Arrays) -> None:
        data["step_count",] = self._count = self._count + 1
        if self.max_steps is not None:
            data[TRUNCATED] = data[TRUNCATED] | (self._count >= self.max_steps)


class EpisodeReturn(Transform):
    """Adds float32 `episode_return` `[1]`, the undiscounted sum of the episode's rewards so far."""

    def attach(self, layout: Layout) -> Layout:
        self._sum = np.zeros((layout.num_envs, 1), np.float64)
        return layout.with_entry("episode_return", spaces.Box(-np.inf, np.inf, (1,), np.float32))

    def on_reset(self, data: Arrays, fresh: Array) -> None:
        self._sum[fresh] = 0
        data["episode_return",] = self._sum.astype(np.float32)

    def on_step(self, data: Arrays) -> None:
        self._sum += data[REWARD]
        data["episode_return",] = self._sum.astype(np.float32)


class RewardScale(Transform):
    """The reward becomes `reward * scale + shift`."""

    takes_tensors = True

    def __init__(self, scale: float, *, shift: float = 0.0) -> None:
        self.scale, self.shift = float(scale), float(shift)

    def on_step(self, data: Arrays) -> None:
        data[REWARD] = data[REWARD] * self.scale + self.shift


class RescaleAction(Transform):
    """The policy acts in float32 `[low, high]`, mapped linearly onto each float Box and clipped to it."""

    takes_tensors = True

    def __init__(self, low: float = -1.0, high: float = 1.0) -> None:
        if not -np.inf < low < high < np.inf:
            raise ValueError(f"low must be below high and both finite, not {low} and {high}")
        self.low, self.high = low, high

    def attach(self, layout: Layout) -> Layout:
        self._boxes: dict[Key, spaces.Box] = {}

        def change(key: Key, space: Space) -> Space:
            if not isinstance(space, spaces.Box) or space.low.dtype.kind != "f":
                return space
            if not space.is_bounded():
                raise ValueError(f"RescaleAction needs finite bounds, but {dotted(key)} is {space}")
            self._boxes[key] = space
            return spaces.Box(self.low, self.high, space.shape, np.float32)

        action = map_leaves(layout.action, change, ACTION)
        if not self._boxes:
            raise ValueError(f"RescaleAction needs a float Box action, not {layout.action}")
        return replace(layout, action=action)

    def on_action(self, data: Arrays) -> None:
        for key, box in self._boxes.items():
            share = (data[key] - self.low) / (self.high - self.low)
            data[key] = _clipped(beside(box.low, share) + share * beside(box.high - box.low, share), box)


class ClipAction(Transform):
    """The env gets each float Box action clipped to its bounds. The batch keeps the policy's own."""

    takes_tensors = True

    def attach(self, layout: Layout) -> Layout:
        self._boxes = {
            leaf.key: leaf.space
            for leaf in leaves(layout.action, ACTION)
            if isinstance(leaf.space, spaces.Box) and leaf.dtype.kind == "f"
        }
        if not self._boxes:
            raise ValueError(f"ClipAction needs a float Box action, not {layout.action}")
        return layout

    def on_action(self, data: Arrays) -> None:
        for key, box in self._boxes.items():
            data[key] = _clipped(data[key], box)


def _clipped(action: Any, box: spaces.Box) -> Any:
    if isinstance(action, np.ndarray):
        return np.minimum(np.maximum(action, box.low), box.high)
    return action.clamp(beside(box.low, action), beside(box.high, action))


class FrameStack(Transform):
    """Each array at or below `key` becomes its last `size` values, `[size, ...]`, oldest first.

    An episode starts with its first frame repeated, so a stack never holds two episodes.
    """

    takes_tensors = True

    def __init__(self, size: int, *, key: NestedKey = "observation") -> None:
        if size < 1:
            raise ValueError(f"size must be at least 1, not {size}")
        self.size, self.key = size, as_key(key)

    def attach(self, layout: Layout) -> Layout:
        self._stacks: Values = {
            leaf.key: np.zeros((layout.num_envs, self.size, *leaf.shape), leaf.dtype) for leaf in layout.under(self.key)
        }
        return layout.with_changed(self.key, lambda space: batch_space(space, self.size))

    def on_reset(self, data: Arrays, fresh: Array) -> None:
        for key, stack in self._stacks.items():
            frames = data[key]
            stack = beside(stack, frames) if isinstance(stack, np.ndarray) else stack
            data[key] = self._stacks[key] = with_rows(stack, fresh, rows_of(frames, fresh)[:, None])

    def on_step(self, data: Arrays) -> None:
        for key, stack in self._stacks.items():
            join: Any = np.concatenate if isinstance(stack, np.ndarray) else torch.cat
            data[key] = self._stacks[key] = join([stack[:, 1:], data[key][:, None]], 1)


class FlattenObservation(Transform):
    """The observation becomes one float32 vector: its arrays in the space's order, values unchanged."""

    takes_tensors = True

    def attach(self, layout: Layout) -> Layout:
        found = layout.under(OBSERVATION)
        self._keys = [leaf.key for leaf in found]
        size = sum(int(np.prod(leaf.shape)) for leaf in found)
        return layout.with_entry("observation", spaces.Box(-np.inf, np.inf, (size,), np.float32))

    def on_reset(self, data: Arrays, fresh: Array) -> None:
        self.on_step(data)

    def on_step(self, data: Values) -> None:
        parts = [x.reshape(len(x), -1) for x in map(data.pop, self._keys)]
        if isinstance(parts[0], torch.Tensor):
            data[OBSERVATION] = torch.cat([x.float() for x in parts], dim=1)
        else:
            data[OBSERVATION] = np.concatenate(parts, axis=1, dtype=np.float32)
