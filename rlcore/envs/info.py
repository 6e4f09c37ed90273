"""The entries of an env's `info` that the user has declared."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from rlcore.envs.keys import INFO, Array, Values, dotted
from rlcore.envs.spaces import Leaf, Space, leaves
from rlcore.envs.values import all_of, fit, on_device, on_host, rows_of, with_rows


class InfoKeys:
    """A space for each declared key, and a default for those that the env does not always give."""

    def __init__(self, declared: Mapping[str, Space] | None, defaults: Mapping[str, Any] | None) -> None:
        declared, defaults = {} if declared is None else declared, defaults or {}
        if not isinstance(declared, Mapping) or not all(isinstance(x, spaces.Space) for x in declared.values()):
            raise TypeError(f"info_keys must map each key to its Gymnasium space, not be {declared!r}")
        if unknown := [name for name in defaults if name not in declared]:
            raise ValueError(f"info_defaults names {unknown[0]!r}, which is not in info_keys")
        self._space = spaces.Dict(list(declared.items()))
        self.leaves = leaves(self._space, INFO)
        self._defaults = {
            leaf.key: fit(np.broadcast_to(defaults[leaf.path[0]], leaf.shape), leaf)
            for leaf in self.leaves
            if leaf.path[0] in defaults
        }

    def shown_with(self, observation: Space) -> spaces.Dict:
        """The space of everything that one env shows."""
        return spaces.Dict([("observation", observation), *([("info", self._space)] if self.leaves else [])])

    def of_one(self, info: Mapping[str, Any], leaf: Leaf) -> Any:
        """One leaf's value in a single env's `info`."""
        value: Any = info
        try:
            for name in leaf.path:
                value = value[name]
        except KeyError:
            return self._default(leaf, info)
        return fit(value, leaf)

    def of_rows(self, info: Mapping[str, Any], rows: Array, device: torch.device | None) -> Values:
        """The values of the `rows`, bool `[num_envs]`, in a vector env's `info`."""
        return {leaf.key: self._column(info, leaf, rows, device) for leaf in self.leaves}

    def _column(self, info: Mapping[str, Any], leaf: Leaf, rows: Array, device: torch.device | None) -> Any:
        column: Any = info
        given = rows
        for name in leaf.path:
            if name not in column:
                given = np.zeros_like(rows)
                break
            # Gymnasium marks the envs that gave a key under that key with a leading underscore.
            if f"_{name}" in column:
                given = given & on_host(column[f"_{name}"])
            column = column[name]
        if isinstance(column, np.ndarray) and not column.dtype.hasobject and all_of(given):
            return fit(column, leaf, rows.shape, device)
        count, found = int(np.count_nonzero(rows)), int(np.count_nonzero(given))
        if found:
            column = column if found == len(rows) else rows_of(column, given)
            if isinstance(column, np.ndarray) and column.dtype.hasobject:
                column = np.array(column.tolist())
            column = fit(column, leaf, (found,), device)
        if found == count:
            return column
        defaults = on_device(np.repeat(self._default(leaf, info)[None], count, axis=0), device)
        return with_rows(defaults, given[rows], column) if found else defaults

    def _default(self, leaf: Leaf, info: Mapping[str, Any]) -> Any:
        if leaf.key not in self._defaults:
            raise KeyError(
                f"an env gave no {dotted(leaf.key)} at a step or a reset (the info held {list(info)}); "
                f"if it is there only at times, pass info_defaults={{{leaf.path[0]!r}: ...}}"
            )
        return self._defaults[leaf.key]
