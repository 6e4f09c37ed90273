"""Checking the numbers that a caller passes, and reading tensors as arrays."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Slots = NDArray[np.int64]
Flags = NDArray[np.bool_]
State = Mapping[str, NDArray[Any]]


def whole_number(name: str, value: object, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):  # `int` is the quicker check.
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def non_negative(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value}")
    return float(value)


def as_array(values: object) -> NDArray[Any]:
    """A tensor from any device, an array, a list or a number, as an array."""
    if not isinstance(values, torch.Tensor):
        return np.asarray(values)
    try:
        return values.numpy()  # `force` costs as much again.
    except (TypeError, RuntimeError):
        return (values.float() if values.dtype is torch.bfloat16 else values).numpy(force=True)


def as_bytes(tensor: torch.Tensor, lead: int) -> NDArray[np.uint8]:
    """A row of bytes for each entry along the first `lead` axes. Unlike a number, a NaN's bytes equal themselves."""
    rows = math.prod(tensor.shape[:lead])
    packed = tensor.detach().cpu().resolve_conj().contiguous().as_strided([tensor.numel()], [1])
    return packed.view(torch.uint8).numpy().reshape(rows, -1)


def as_slots(index: object, size: int, *, from_end: bool = False) -> Slots:
    """`index` as positions among `size` items. With `from_end`, negative ones count back from the last."""
    slots = as_array(index)
    if slots.size:
        if slots.dtype.kind not in "iu":
            raise TypeError(f"an index must hold integers, not {slots.dtype}")
        # At a batch's size, `min` and `max` take several times as long as these.
        lowest, highest = slots.item(slots.argmin()), slots.item(slots.argmax())
        if highest >= size or lowest < (-size if from_end else 0):
            outside = highest if highest >= size else lowest
            raise IndexError(f"index {outside} is outside the buffer's {size} items")
    slots = slots.astype(np.int64, copy=False)
    return np.asarray(slots % max(size, 1)) if from_end else slots
