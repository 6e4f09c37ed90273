"""Taking a batch apart into its tensors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from tensordict import LazyStackedTensorDict, TensorDict, TensorDictBase, is_tensor_collection
from tensordict.utils import is_non_tensor
from torch import Tensor

Key = tuple[str, ...]
BARE: Key = ()
SAMPLE_FIELDS: dict[Key, torch.dtype] = {("index",): torch.int64, ("weight",): torch.float32}


def describe(key: Key) -> str:
    return "the tensor" if key == BARE else repr(key[0] if len(key) == 1 else key)


class Batch(NamedTuple):
    """Data on its way in. `shape` leads every tensor's shape, and is empty for a single item.

    `groups` gives each nested TensorDict's number of batch axes beyond `shape`. `uneven` has a tensor per
    item for the keys whose size varies; in `tensors`, the first item stands in for all of those.
    """

    shape: tuple[int, ...]
    tensors: dict[Key, Tensor]
    groups: dict[Key, int]
    uneven: dict[Key, list[Tensor]]


class _UnevenStackError(ValueError):
    """The members of a lazy stack cannot be read as one."""


def take_apart(data: object, *, single: bool) -> Batch:
    if isinstance(data, Tensor):
        _check_dense(BARE, data)
        if not single and data.ndim == 0:
            raise ValueError("extend takes a tensor whose first axis counts the items; use add for one item")
        return Batch(() if single else (data.shape[0],), {BARE: data}, {}, {})
    if not isinstance(data, TensorDictBase):
        if isinstance(data, list) and not single:
            return _join(data, (len(data),))
        raise TypeError(f"a buffer holds TensorDicts or tensors, not {type(data).__name__}")
    batch = Batch(tuple(data.batch_size), {}, {}, {})
    if single and batch.shape:
        raise ValueError(f"an item has no batch axes, but this one has {list(batch.shape)}; use extend")
    if not single and not batch.shape:
        raise ValueError("extend takes a TensorDict with batch size [n] or [envs, time]; use add for one item")
    try:
        _collect(data, (), batch)
    except _UnevenStackError:
        if single:
            raise
        return _join([data[position] for position in np.ndindex(batch.shape)], batch.shape)
    if not SAMPLE_FIELDS.keys().isdisjoint(batch.tensors.keys() | batch.groups.keys()):
        _drop_sample_fields(batch)
    return batch


def _join(items: Sequence[object], shape: tuple[int, ...]) -> Batch:
    """One batch of single items, which may differ in the sizes of their tensors and in nothing else."""
    parts = [take_apart(item, single=True) for item in items]
    if not parts:
        return Batch(shape, {}, {}, {})
    batch = Batch(shape, {}, parts[0].groups, {})
    for part in parts:
        if odd := part.tensors.keys() ^ parts[0].tensors.keys():
            raise ValueError(f"the items differ in their keys: only some have {describe(max(odd))}")
    for key, first in parts[0].tensors.items():
        tensors = [part.tensors[key].detach() for part in parts]
        if any(tensor.dtype is not first.dtype or tensor.ndim != first.ndim for tensor in tensors):
            raise ValueError(f"the items differ in the dtype or the number of axes of {describe(key)}")
        if all(tensor.shape == first.shape for tensor in tensors):
            batch.tensors[key] = torch.stack(tensors).reshape(shape + first.shape)
        else:
            batch.tensors[key], batch.uneven[key] = first.expand(shape + first.shape), tensors
    return batch


def _collect(group: Any, prefix: Key, batch: Batch) -> None:
    if type(group) is not TensorDict and isinstance(group, LazyStackedTensorDict):
        _check_even(group)
    for name, value in group.items():
        key = (*prefix, name)
        if isinstance(value, Tensor):
            _check_dense(key, value)
            batch.tensors[key] = value
        elif type(value) is TensorDict or (is_tensor_collection(value) and not is_non_tensor(value)):
            batch.groups[key] = value.batch_dims - len(batch.shape)
            _collect(value, key, batch)
        else:
            raise TypeError(f"{describe(key)} is not a tensor, and a buffer holds only tensors; exclude it")


def _check_even(stack: LazyStackedTensorDict) -> None:
    """A lazy stack silently hides the keys that only some of its members have."""
    outlines = set()
    for member in stack.tensordicts:
        if isinstance(member, LazyStackedTensorDict):
            _check_even(member)
        outlines.add(frozenset((name, value.shape) for name, value in member.items(include_nested=True)))
    if len(outlines) > 1:
        raise _UnevenStackError("an item holds a lazy stack whose members differ in keys or sizes")


def _check_dense(key: Key, tensor: Tensor) -> None:
    if tensor.is_nested or tensor.layout is not torch.strided:
        raise TypeError(f"{describe(key)} is sparse or nested, and a buffer holds only dense tensors")


def _drop_sample_fields(batch: Batch) -> None:
    """Let a sample be written to a buffer, but never hide the caller's own data behind these names."""
    found = {key: batch.tensors.pop(key, None) for key in SAMPLE_FIELDS}
    for key, tensor in found.items():
        if tensor is None or tensor.dtype != SAMPLE_FIELDS[key] or tensor.shape != batch.shape:
            raise ValueError(
                "samples add 'index' and 'weight', so an item cannot have either; rename yours, "
                "or write batch.exclude('index') if a TorchRL buffer added it"
            )
