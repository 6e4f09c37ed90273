"""The one way to copy a user's module: for a collector, a target network or an ensemble.

`copy.deepcopy` leaves functions as they are, so in its copy `lambda x: self.net(x)` still calls the
original. Here such functions are rebuilt, and a copy that could still reach the original is refused.
"""

import copy
import pickle
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from rlcore._parts import contents, methods_reached, parts

_Copied = TypeVar("_Copied")
_TRANSPARENT = (dict, list, tuple, set, frozenset, deque, partial, FunctionType, MethodType)


@torch.no_grad()  # Otherwise the copy of a TorchScript module stays in its original's graph.
def independent_copy(original: _Copied, replacements: Mapping[int, Any] | None = None) -> _Copied:
    """Copy a module, or a method of one, so that it computes with its own weights alone.

    `replacements` gives, by the `id` of a parameter or buffer, what the copy holds in its place.
    A ValueError names the attribute that prevents such a copy.
    """
    module = _module_of(original)
    _refuse_views(module)
    own, found = _Own(module), [part.value for part in parts(original) if part.path == part.first_path]
    # `deepcopy` refuses a tensor that is attached to a graph, as weight norm and pruning leave one.
    memo: dict[int, Any] = {id(x): x.detach().clone() for x in found if isinstance(x, Tensor) and not x.is_leaf}
    memo |= replacements or {}
    functions = [x for x in found if isinstance(x, FunctionType) and own.is_held_by(x)]
    memo |= {id(function): _blank(function, own) for function in functions}
    try:
        copied = copy.deepcopy(original, memo)
        for function in functions:
            _fill(memo[id(function)], function, own, memo)
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        raise ValueError(f"{_culprit(module)} cannot be copied: {error}") from error
    _require_independent(_module_of(copied), own, original.__name__ if isinstance(original, MethodType) else "forward")
    for layer in () if replacements else _module_of(copied).modules():
        if isinstance(layer, nn.RNNBase):
            layer.flatten_parameters()  # cuDNN wants them in one block, which `deepcopy` breaks up.
    return copied


def _module_of(value: Any) -> nn.Module:
    module = value.__self__ if isinstance(value, MethodType) else value
    if not isinstance(module, nn.Module):
        raise TypeError(f"a network must be an nn.Module, not {type(value).__name__}")
    return module


class _Own:
    """A module's layers and weights, and any tensor that shares their memory."""

    def __init__(self, module: nn.Module) -> None:
        tensors = list(chain(module.parameters(), module.buffers()))
        self._ids = {id(member) for member in chain(module.modules(), tensors)}
        self._memory = set(map(_address, tensors)) - {0}

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._ids or (isinstance(value, Tensor) and _address(value) in self._memory)

    def is_held_by(self, value: Any) -> bool:
        """Whether `value` is one of them, or is a function or a container that leads to one."""
        if isinstance(value, _TRANSPARENT):
            return any(id(part.value) in self._ids for part in parts(value))
        return id(value) in self._ids


def _address(tensor: Tensor) -> int:
    """0 for a tensor without memory of its own, such as a lazy, sparse or meta one."""
    with suppress(RuntimeError, ValueError):
        if type(tensor) in (Tensor, nn.Parameter):
            return tensor.untyped_storage().data_ptr()
    return 0


def _refuse_views(module: nn.Module) -> None:
    """A copied view of a parameter would be a constant, which neither training nor an update reaches."""
    memory = set(map(_address, module.parameters())) - {0}
    known = {id(tensor) for tensor in chain(module.parameters(), module.buffers())}
    for layer in module.modules():
        # The hooks of spectral norm and pruning compute `weight` from `weight_orig` at each call.
        known |= {id(vars(layer).get(name.removesuffix("_orig"))) for name, _ in layer.named_parameters(recurse=False)}
    for path, value, _ in parts(module, type(module).__name__):
        if isinstance(value, Tensor) and id(value) not in known and _address(value) in memory:
            raise ValueError(
                f"{path} shares its memory with a parameter, which it would not follow in a copy; "
                "take that view in forward instead"
            )


def _blank(function: FunctionType, own: _Own) -> FunctionType:
    """A twin of `function` with new variables in place of those that lead to the original. The rest stay shared."""
    cells = tuple(CellType() if own.is_held_by(contents(cell)) else cell for cell in function.__closure__ or ())
    return FunctionType(function.__code__, function.__globals__, function.__name__, None, cells)


def _fill(twin: FunctionType, function: FunctionType, own: _Own, memo: dict[int, Any]) -> None:
    def moved(value: Any) -> Any:
        return copy.deepcopy(value, memo) if id(value) in memo or own.is_held_by(value) else value

    for new, old in zip(twin.__closure__ or (), function.__closure__ or (), strict=True):
        if new is not old:
            new.cell_contents = moved(old.cell_contents)
    twin.__defaults__ = tuple(map(moved, function.__defaults__ or ())) or None
    twin.__kwdefaults__ = {name: moved(value) for name, value in (function.__kwdefaults__ or {}).items()} or None
    vars(twin).update({name: moved(value) for name, value in vars(function).items()})


def _require_independent(copied: nn.Module, own: _Own, entry: str) -> None:
    name = type(copied).__name__
    reached = list(parts(copied, name))
    from_classes = (parts(method, path) for path, method in methods_reached(copied.modules(), entry).items())
    for part in chain(reached, *from_classes):
        if part.value in own:
            raise ValueError(
                f"a copy of this {name} would still use the original's weights, through {part.path}; "
                "reach them through self instead"
            )
    registered = {id(parameter) for parameter in copied.parameters()}
    for part in reached:
        if isinstance(part.value, nn.Parameter) and part.value.requires_grad and id(part.value) not in registered:
            raise ValueError(
                f"{part.path} is not among this {name}'s parameters, so no update would reach it in a copy; "
                "register it, in an nn.ModuleList for example, or freeze it with requires_grad_(False)"
            )


def _culprit(module: nn.Module) -> str:
    """The path of the innermost attribute that `deepcopy` fails on."""
    name = type(module).__name__
    for part in list(parts(module, name))[::-1]:
        if not isinstance(part.value, (Tensor, nn.Module, *_TRANSPARENT)) and "'s " not in part.path:
            try:
                copy.deepcopy(part.value)
            except (TypeError, RuntimeError, pickle.PicklingError):
                return part.path
    return name
