"""Gymnasium spaces as fixed arrays: their layout and their native values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from rlcore.envs.keys import ACTION, Array, Arrays, Key, dotted

Space: TypeAlias = spaces.Space[Any]
_INDEXED = (spaces.Discrete, spaces.MultiDiscrete)


@dataclass(frozen=True)
class Leaf:
    """One array of a space. `path` leads to it in the env's own dictionaries and tuples."""

    key: Key
    path: tuple[Any, ...]
    space: Space
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def leaves(space: Space, key: Key = (), path: tuple[Any, ...] = ()) -> list[Leaf]:
    """The arrays that hold a value of `space`, named from `key` down."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        members = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return [leaf for name, member in members for leaf in leaves(member, (*key, str(name)), (*path, name))]
    if isinstance(space, _INDEXED):
        return [Leaf(key, path, space, space.shape or (), np.dtype(np.int64))]
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return [Leaf(key, path, space, space.shape, np.dtype(space.dtype))]
    raise TypeError(
        f"{dotted(key)} is a {type(space).__name__} space, which does not fit a fixed tensor; "
        "use Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of them"
    )


def allocate(space: Space, key: Key, batch: tuple[int, ...]) -> Arrays:
    return {leaf.key: np.zeros(batch + leaf.shape, leaf.dtype) for leaf in leaves(space, key)}


def map_leaves(space: Space, change: Callable[[Key, Space], Space], key: Key = ()) -> Any:
    """A space of the same structure whose leaves are `change(key, leaf)`."""
    if isinstance(space, spaces.Dict):
        members = space.spaces.items()
        return spaces.Dict([(name, map_leaves(member, change, (*key, str(name)))) for name, member in members])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map_leaves(member, change, (*key, str(i))) for i, member in enumerate(space))
    return change(key, space)


def zero_based(space: Space) -> Space:
    """The action space as a policy sees it: discrete actions are indices from 0, whatever `start` is."""

    def change(_: Key, leaf: Space) -> Space:
        if isinstance(leaf, spaces.Discrete):
            return spaces.Discrete(int(leaf.n))
        return spaces.MultiDiscrete(leaf.nvec) if isinstance(leaf, spaces.MultiDiscrete) else leaf

    indexed: Space = map_leaves(space, change)
    return indexed


def native_actions(space: Space, key: Key = ACTION) -> Callable[[Mapping[Key, Array]], list[Any]]:
    """A function from batched zero-based actions to one value of `space` per env.

    The values are copies, since an env may keep its action or write into it.
    """
    if isinstance(space, spaces.Dict):
        names = list(space.spaces)
        members = _native_members([(str(name), space[name]) for name in names], key)
        return lambda arrays: [dict(zip(names, row, strict=True)) for row in members(arrays)]
    if isinstance(space, spaces.Tuple):
        return _native_members([(str(i), member) for i, member in enumerate(space)], key)
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return lambda arrays: (arrays[key] + first if first else arrays[key]).tolist()
    if isinstance(space, spaces.MultiDiscrete):
        start, dtype = space.start, space.dtype
        return lambda arrays: list((arrays[key] + start).astype(dtype))
    return lambda arrays: [arrays[key][i, ...].copy() for i in range(len(arrays[key]))]


def _native_members(members: list[tuple[str, Space]], key: Key) -> Callable[[Mapping[Key, Array]], list[Any]]:
    readers = [native_actions(member, (*key, name)) for name, member in members]
    return lambda arrays: list(zip(*(read(arrays) for read in readers), strict=True))
