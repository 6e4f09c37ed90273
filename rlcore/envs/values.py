"""Values that are NumPy arrays or, from a simulator on a device, tensors."""

from collections.abc import Iterator, MutableMapping
from functools import cache
from typing import Any

import numpy as np
import torch

from rlcore.envs.keys import SKIPPED, TERMINATED, TRUNCATED, Array, Key, Values, dotted
from rlcore.envs.spaces import Leaf


@cache
def torch_dtype(dtype: np.dtype[Any]) -> torch.dtype:
    return torch.from_numpy(np.empty(0, dtype)).dtype


def on_host(value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    if value.dtype is torch.bfloat16:
        value = value.float()
    array: Array = value.numpy(force=value.requires_grad or not value.is_cpu)  # Forcing costs a microsecond.
    return array


def on_device(value: Any, device: torch.device | None) -> Any:
    """A tensor on `device`; or, given none, an array."""
    if device is None:
        return on_host(value)
    return value.to(device) if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value)).to(device)


def beside(array: Array, other: Any) -> Any:
    """`array` in a form that can be combined with `other`."""
    return array if isinstance(other, np.ndarray) else on_device(array, other.device)


def copy_of(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value.clone()


def any_of(flags: Array) -> bool:
    """For bools. Searching their bytes is several times cheaper than `flags.any()`."""
    return 1 in flags.tobytes()


def all_of(flags: Array) -> bool:
    return 0 not in flags.tobytes()


def with_rows(value: Any, rows: Array, new: Any) -> Any:
    """A copy of `value` in which the `rows`, bool `[num_envs]`, hold `new`."""
    merged = copy_of(value)
    merged[rows.nonzero()[0]] = new
    return merged


def rows_of(value: Any, rows: Array) -> Any:
    # Indices, since a tensor indexed by a mask waits for its device to learn the result's size.
    return value[rows.nonzero()[0]]


def fit(value: Any, leaf: Leaf, batch: tuple[int, ...] = (), device: torch.device | None = None) -> Any:
    """What an env shows, in the shape and type of its space. Only floats may be rounded.

    A plain assignment would spread a value that is too small over the row, or cut off fractions, without a word.
    """
    shape = batch + leaf.shape
    if device is None and type(value) is np.ndarray and value.dtype is leaf.dtype and value.shape == shape:
        return value
    value = on_device(value, device)
    if value.shape != shape:
        if value.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ValueError(f"the env's {dotted(leaf.key)} has shape {tuple(value.shape)}, but its space says {shape}")
        value = value.reshape(shape)
    converted = in_type(value, leaf.dtype)
    if converted is None:
        raise ValueError(
            f"the env's {dotted(leaf.key)} holds {value.dtype} values that do not fit its space's {leaf.dtype}"
        )
    return converted


def in_type(value: Any, dtype: np.dtype[Any]) -> Any:
    """`value` as `dtype`, or None if that type holds whole numbers and would change it."""
    if isinstance(value, torch.Tensor):
        converted = value.to(torch_dtype(dtype))
    elif dtype.kind == "f" or value.dtype == dtype or np.can_cast(value.dtype, dtype):
        return value.astype(dtype, copy=False)
    else:
        with np.errstate(invalid="ignore"):
            converted = value.astype(dtype)
    return converted if converted is value or dtype.kind == "f" or (converted == value).all() else None


class HostView(MutableMapping[Key, Array]):
    """Tensors shown as arrays. Only the entries that are read or replaced leave their device."""

    def __init__(self, values: Values, device: torch.device) -> None:
        self._values, self._device = values, device

    def __getitem__(self, key: Key) -> Array:
        return on_host(self._values[key])

    def __setitem__(self, key: Key, array: Array) -> None:
        self._values[key] = array if key in (TERMINATED, TRUNCATED, SKIPPED) else on_device(array, self._device)

    def __delitem__(self, key: Key) -> None:
        del self._values[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
