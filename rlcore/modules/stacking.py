"""Turning the members of an ensemble into one module, and refusing those that it would misrepresent."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcore._copying import independent_copy
from rlcore._parts import parts
from rlcore.modules.spectral import spectral_vectors

_ADVICE = "give the loss a list instead"


def named_tensors(module: nn.Module) -> dict[str, Tensor]:
    """The parameters and the buffers."""
    return dict(chain(module.named_parameters(), module.named_buffers()))


def stack_modules(members: Sequence[nn.Module]) -> nn.Module:
    """A copy of the first member in which every parameter and buffer holds all the members' values."""
    states = [named_tensors(member) for member in members]
    if any(nn.parameter.is_lazy(tensor) for state in states for tensor in state.values()):
        raise ValueError("a critic has lazy layers without weights yet; call it once on an input first")
    parameters = [id(parameter) for member in members for parameter in member.parameters()]
    if len(set(parameters)) < len(parameters):
        raise ValueError(f"an ensemble's critics cannot share weights; {_ADVICE}")
    for name, layer in members[0].named_modules(prefix="critic"):
        if spectral_vectors(layer):
            raise ValueError(f"{name} has spectral normalisation, which cannot run in an ensemble; {_ADVICE}")
    first, *others = map(_architecture, members)
    for other in others:
        if differing := [name for name in first | other if first.get(name) != other.get(name)]:
            name = differing[0].partition(" (")[0]
            raise ValueError(f"an ensemble's critics must have one architecture, but they differ in {name}; {_ADVICE}")

    stacked = _with_values(members[0], {name: torch.stack([s[name].detach() for s in states]) for name in states[0]})
    for layer in stacked.modules():
        if hasattr(layer, "reset_parameters"):
            vars(layer)["reset_parameters"] = partial(_for_each_member, layer, _reset)
    return stacked


def apply_to_members(stacked: nn.Module, function: Callable[[nn.Module], None]) -> None:
    """`member.apply(function)` for each member."""
    _for_each_member(stacked, lambda member: member.apply(function))


@torch.no_grad()
def _for_each_member(stacked: nn.Module, edit: Callable[[nn.Module], object]) -> None:
    """Let `edit` see one member's weights at a time, and keep what it writes to them.

    The first member is `stacked` itself and the others are copies, so whatever else `edit` does, such as
    adding a hook, is done to it once.
    """
    tensors = named_tensors(stacked)
    whole = {name: tensor.detach() for name, tensor in tensors.items()}
    size = max(map(len, whole.values()), default=1)
    members = [_with_values(stacked, {name: x[index].clone() for name, x in whole.items()}) for index in range(1, size)]
    resets = [(layer, vars(layer).pop("reset_parameters", None)) for m in (stacked, *members) for layer in m.modules()]
    try:
        for name, tensor in tensors.items():
            tensor.data = whole[name][0].clone()
        for member in (stacked, *members):
            edit(member)
        edited = [{name: x.detach() for name, x in named_tensors(member).items()} for member in (stacked, *members)]
        if edited[0].keys() != whole.keys():
            raise ValueError("an ensemble's layers cannot gain or lose weights; edit the critics before stacking them")
        for name, values in whole.items():
            values.copy_(torch.stack([state[name] for state in edited]))
    finally:
        for name, tensor in chain(tensors.items(), named_tensors(stacked).items()):
            tensor.data = whole.get(name, tensor.data)
        for layer, reset in resets:
            if reset is not None:
                vars(layer)["reset_parameters"] = reset


def _reset(layer: Any) -> None:
    layer.reset_parameters()


def _with_values(module: nn.Module, values: dict[str, Tensor]) -> nn.Module:
    """A copy of `module` that holds `values` as its parameters and buffers."""
    replacements = {
        id(old): nn.Parameter(values[name], old.requires_grad) if isinstance(old, nn.Parameter) else values[name]
        for name, old in named_tensors(module).items()
    }
    return independent_copy(module, replacements)


def _architecture(member: nn.Module) -> dict[str, Any]:
    """Everything that the stack takes from its first member alone, by name."""
    stacked = {id(tensor) for tensor in named_tensors(member).values()}
    found: dict[str, Any] = {}
    for path, value, first_path in parts(member, "critic"):
        if isinstance(value, Tensor) and (id(value) in stacked or not value.is_leaf):
            found[path] = first_path, value.shape, value.dtype, value.requires_grad
        elif isinstance(value, nn.Module):
            # Each parametrized layer has a class of its own.
            found[path] = first_path, nn.utils.parametrize.type_before_parametrizations(value)
        else:
            found[path] = _comparable(value)
    return found


def _comparable(value: Any) -> Any:
    """Data by its value and a function by its code. What an object holds is compared under its own name."""
    if isinstance(value, np.ndarray | Tensor):
        return repr(value.tolist())
    if isinstance(value, type | ModuleType):
        return value
    if isinstance(value, BuiltinFunctionType):
        return value.__qualname__
    if hasattr(value, "__code__"):
        return value.__code__
    if isinstance(value, dict | list | tuple | set | partial) or hasattr(value, "__dict__"):
        return type(value)
    return type(value) if " at 0x" in repr(value) else repr(value)
