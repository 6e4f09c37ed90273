"""The state of envs, wrappers and transforms, saved and then put back into the same kind of objects.

Pickling the objects themselves would not do: Gymnasium's MuJoCo, Box2D and Atari envs pickle only their
constructor's arguments, and the caller's references would go on pointing at the old objects.
"""

import inspect
import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.utils import EzPickle
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper
from torch import nn

# How the object was made, which its successor knows already.
_RECIPE = {"spec", "metadata", "env_fns", "_cached_spec", "_saved_kwargs", "_ezpickle_args", "_ezpickle_kwargs"}
_OF_ANY_MODULE = set(vars(nn.Module()))


@dataclass(frozen=True)
class Unsaved:
    reason: str


def layers_of(env: Any) -> list[Any]:
    """`env` and everything that it wraps."""
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        return [env, *layers_of(env.env)]
    members = env.envs if isinstance(env, SyncVectorEnv) else []
    return [env, *(layer for member in members for layer in layers_of(member))]


def save(layers: Sequence[Any]) -> bytes | Unsaved:
    """Each layer's own `state_dict` if it has one, else its attributes, without functions and modules."""
    file = io.BytesIO()
    try:
        _Writer(file, layers).dump((names_of(layers), [_state_of(layer) for layer in layers]))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        return Unsaved(str(error))
    return file.getvalue()


def load(layers: Sequence[Any], snapshot: bytes) -> None:
    names, states = _Reader(snapshot, layers).load()
    if names != names_of(layers):
        raise ValueError(f"the state is that of {names}, not of {names_of(layers)}")
    for layer, (own, attributes) in zip(layers, states, strict=True):
        if _is_atari(layer):
            layer.restore_state(own)
        elif own is not None:
            layer.load_state_dict(own)
        vars(layer).update(attributes)


def names_of(layers: Sequence[Any]) -> list[str]:
    return [type(layer).__name__ for layer in layers]


def _state_of(layer: Any) -> tuple[Any, dict[str, Any]]:
    """What the layer saves by itself, and the attributes that are saved for it."""
    attributes = {name: value for name, value in vars(layer).items() if name not in _RECIPE and not _is_code(value)}
    if isinstance(layer, nn.Module):
        return layer.state_dict(), {name: value for name, value in attributes.items() if name not in _OF_ANY_MODULE}
    if hasattr(layer, "state_dict") and hasattr(layer, "load_state_dict"):
        return layer.state_dict(), {}
    if _is_atari(layer):
        del attributes["ale"]
        return layer.clone_state(include_rng=True), attributes
    if isinstance(layer, AsyncVectorEnv):
        raise TypeError("an AsyncVectorEnv's envs are in other processes")
    object.__reduce_ex__(layer, 2)  # Raises if a compiled base class holds state that no attribute shows.
    return None, attributes


def _is_code(value: Any) -> bool:
    """Not every callable: an object with `__call__`, such as a noise process, has state, and so may a partial."""
    if isinstance(value, partial):
        return "<" in getattr(value.func, "__qualname__", "")  # A lambda or a local function has no pickle.
    return inspect.isroutine(value) or isinstance(value, type | ModuleType | nn.Module)


def _is_atari(layer: Any) -> bool:
    return hasattr(layer, "ale") and hasattr(layer, "clone_state")


class _Writer(pickle.Pickler):
    """A reference to one of the layers is saved as its position."""

    def __init__(self, file: io.BytesIO, layers: Sequence[Any]) -> None:
        super().__init__(file)
        self._positions = {id(layer): position for position, layer in enumerate(layers)}

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, EzPickle) and id(value) not in self._positions:
            raise TypeError(f"it holds a {type(value).__name__}, whose pickle leaves out its state")
        return self._positions.get(id(value))


class _Reader(pickle.Unpickler):
    def __init__(self, snapshot: bytes, layers: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(snapshot))
        self._layers = layers

    def persistent_load(self, position: int) -> Any:
        return self._layers[position] if position < len(self._layers) else None
