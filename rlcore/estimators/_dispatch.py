"""Choosing between an estimator's numba kernel and its torch scan."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlcore import _compat, _fast


class Estimator(NamedTuple):
    """Two implementations that take the same arguments and give `outputs` tensors like `reward`."""

    kernel: Callable[..., None]
    scan: Callable[..., Any]
    outputs: int

    def __call__(self, arguments: Sequence[Tensor | float], reward: Tensor, dtype: torch.dtype) -> list[Tensor]:
        arrays = None if torch.compiler.is_compiling() else _as_arrays(arguments, reward)
        if arrays is None:
            scanned = self.scan(*arguments)
            results = [scanned] if self.outputs == 1 else list(scanned)
        else:
            # As a torch.Size, NumPy takes several times as long to read the shape.
            shape, results = tuple(reward.shape), []
            arrays.append(shape[-2] or 1)
            for _ in range(self.outputs):
                result = np.empty(shape, arrays[0].dtype)
                arrays.append(result.ravel())
                results.append(torch.from_numpy(result))
            self.kernel(*arrays)
        return results if dtype is reward.dtype else [result.to(dtype) for result in results]


def _as_arrays(arguments: Sequence[Tensor | float], reward: Tensor) -> list[Any] | None:
    """The tensors as flat arrays, or None if only torch can work on them."""
    # A forward-mode tangent does not show in `requires_grad`, and NumPy would silently drop it.
    if not reward.is_cpu or _compat.has_tangent(arguments) or not _fast.enabled("estimators"):
        return None
    arrays: list[Any] = []
    for argument in arguments:
        if not isinstance(argument, Tensor):
            arrays.append(argument)
        elif argument.requires_grad and torch.is_grad_enabled():
            return None
        else:
            try:
                arrays.append(argument.numpy().ravel())
            except RuntimeError:  # Under torch.func's transforms a tensor has no memory of its own.
                return None
    return arrays
