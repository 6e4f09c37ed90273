"""Nested TensorDicts as flat dictionaries, which is how inner loops hold them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from numpy.typing import NDArray
from tensordict import TensorDict, TensorDictBase

from rlcore._compat import unchecked_tensordict

Key: TypeAlias = tuple[str, ...]
NestedKey: TypeAlias = str | Key
Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[Key, Array]
Tensors: TypeAlias = dict[Key, torch.Tensor]
Values: TypeAlias = dict[Key, Any]
"""Arrays, or tensors from a simulator on a device."""

OBSERVATION: Key = ("observation",)
INFO: Key = ("info",)
ACTION: Key = ("action",)
REWARD: Key = ("reward",)
DONE: Key = ("done",)
TERMINATED: Key = ("terminated",)
TRUNCATED: Key = ("truncated",)
IS_INIT: Key = ("is_init",)
SKIPPED: Key = ("skipped",)


def as_key(key: NestedKey) -> Key:
    return (key,) if isinstance(key, str) else key


def dotted(key: Key) -> str:
    return ".".join(key)


def flatten(value: Any, prefix: Key = ()) -> dict[Key, Any]:
    """The leaves of nested mappings and tuples. A tuple's members are named "0", "1" and so on."""
    if isinstance(value, tuple):
        value = {str(position): member for position, member in enumerate(value)}
    if not isinstance(value, (dict, Mapping, TensorDictBase)):
        return {prefix: value}
    leaves = {}
    for name, member in value.items():
        key = prefix + as_key(name)
        if isinstance(member, torch.Tensor):
            leaves[key] = member
        else:
            leaves.update(flatten(member, key))
    return leaves


def to_tensordict(
    leaves: Tensors, batch_size: tuple[int, ...], device: torch.device | None = None, *, fits: bool = False
) -> TensorDict:
    """Nest `leaves` without copying them, unless they have to move to `device`. `fits` vouches for their shapes."""
    members: dict[str, Any] = {}
    groups: dict[str, Tensors] = {}
    for key, tensor in leaves.items():
        if len(key) == 1:
            members[key[0]] = tensor
        else:
            groups.setdefault(key[0], {})[key[1:]] = tensor
    for name, group in groups.items():
        members[name] = to_tensordict(group, batch_size, device, fits=fits)
    if fits and device is None:
        return unchecked_tensordict(members, torch.Size(batch_size))
    # A non-blocking copy could still be reading an array when the next step overwrites it.
    return TensorDict(members, batch_size, device=device, non_blocking=False)
