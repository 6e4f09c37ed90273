"""Actions of the right shape and type that still do not suit their space."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from gymnasium import spaces

from rlcore.envs.keys import Values, dotted
from rlcore.envs.spaces import Leaf, Space
from rlcore.envs.values import on_host


class ActionRange:
    """The indices that each discrete part of an action may take."""

    def __init__(self, action_leaves: Sequence[Leaf]) -> None:
        self._sizes = [(leaf, sizes) for leaf in action_leaves if (sizes := _sizes(leaf.space)) is not None]

    def problem(self, actions: Values) -> str | None:
        """What is wrong with `actions`, which may have any batch axes, or None."""
        for leaf, sizes in self._sizes:
            if getattr(actions[leaf.key], "is_meta", False):
                continue
            indices = on_host(actions[leaf.key]).astype(np.int64, copy=False)
            outside = indices.view(np.uint64) >= sizes  # Read without its sign, a negative index is huge.
            if np.count_nonzero(outside):
                where = tuple(np.argwhere(outside)[0])
                component = where[len(where) - len(leaf.shape) :]
                name = dotted(leaf.key) + "".join(f"[{i}]" for i in component)
                return (
                    f"{name} is {indices[where]}, but must be from 0 to {int(sizes[component]) - 1} for {leaf.space}; "
                    "give the policy one output per choice, in the space's order, and count from 0 whatever its start"
                )
        return None

    def check(self, actions: Values) -> None:
        if (problem := self.problem(actions)) is not None:
            raise ValueError(problem)


def warn_of_whole_numbers(outputs: Values, action_leaves: Sequence[Leaf]) -> None:
    """A discrete policy's indices convert to floats without complaint, and the env takes them for amounts."""
    for leaf in action_leaves:
        value = outputs.get(leaf.key)
        if leaf.dtype.kind != "f" or value is None:
            continue
        if not (value.is_floating_point() if isinstance(value, torch.Tensor) else on_host(value).dtype.kind == "f"):
            warnings.warn(
                f"the policy gives whole numbers for {dotted(leaf.key)}, but {leaf.space} is continuous; "
                "use a continuous actor such as TanhNormalActor, or return floats if these values are meant",
                stacklevel=2,
            )


def _sizes(space: Space) -> np.typing.NDArray[np.uint64] | None:
    if isinstance(space, spaces.Discrete):
        return np.array(space.n, np.uint64)
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.astype(np.uint64)
    return np.full(space.shape, 2, np.uint64) if isinstance(space, spaces.MultiBinary) else None
