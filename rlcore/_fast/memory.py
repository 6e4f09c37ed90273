"""When a kernel may work on a tensor's memory behind torch's back."""

from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from rlcore import _compat

_ORDINARY = (torch.nn.Parameter, Tensor)


@cache
def kernels(name: str) -> ModuleType:
    """A module of kernels. Importing numba takes a while, so it waits for their first use."""
    return import_module(f"rlcore._fast.{name}")


def is_watched() -> bool:
    """Whether a tracer or a transform needs to see each torch operation."""
    return (
        torch.compiler.is_compiling()
        or torch.is_autocast_enabled("cpu")
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or _compat.is_transformed()
    )


def address(tensor: Tensor, dtype: torch.dtype = torch.float32) -> int:
    """Where a contiguous CPU tensor of this type lies, or 0 for any other."""
    try:
        suits = type(tensor) in _ORDINARY and tensor.dtype is dtype and tensor.is_cpu and tensor.is_contiguous()
        return tensor.data_ptr() if suits else 0
    except RuntimeError:  # A sparse or batched tensor has no memory of its own.
        return 0
