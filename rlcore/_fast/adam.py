"""Gradient clipping and a step of Adam as one kernel, where that is safe and faster."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore import _fast
from rlcore._fast.memory import address, is_watched, kernels

_MAX_SERIAL_WORK = 2**18  # The weights times the idle threads, beyond which threads win.


def try_step(groups: Sequence[Mapping[str, Any]], states: Mapping[Tensor, Mapping[str, Tensor]]) -> bool:
    """Update the parameters that have a gradient, or return False and change nothing."""
    if is_watched() or not _fast.enabled("adam"):
        return False
    rows, parameters, weights = [], [], 0
    for index, group in enumerate(groups):
        for parameter in group["params"]:
            grad = parameter.grad
            if grad is None:
                continue
            state, size = states[parameter], parameter.numel()
            if not state:
                return False
            mean, square = state["exp_avg"], state["exp_avg_sq"]
            places = address(parameter), address(grad), address(mean), address(square), address(state["step"])
            if 0 in places or not size == grad.numel() == mean.numel() == square.numel():
                return False
            rows.append((index, size, *places))
            parameters.append(parameter)
            weights += size
    if not rows or (torch.get_num_threads() - 1) * weights > _MAX_SERIAL_WORK:
        return False
    settings = np.array([(group["lr"], *group["betas"], group["eps"]) for group in groups], np.float64)
    kernels("update_kernels").adam(np.array(rows), settings, float(groups[0]["max_grad_norm"]))
    torch.autograd.graph.increment_version(parameters)
    return True
