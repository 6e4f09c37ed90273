"""Small dense networks evaluated by NumPy, since at a few rows torch spends its time on dispatch.

Only a collector's private copy of the policy is changed, and only its plain `nn.Sequential` members.
Whatever is out of the ordinary, then or at a later call, goes through torch.
"""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import nn

from rlcore._compat import has_global_hooks, has_hooks, own_children, own_parameters
from rlcore._fast import enabled
from rlcore.envs.keys import Array
from rlcore.modules.mlp import MLP

# Multiplications per layer. Above this the arithmetic dominates, and NumPy's BLAS may start threads.
_MOST_PRODUCTS = 2**18
_ACTIVATIONS: dict[type, Callable[[Array], object]] = {
    nn.Tanh: lambda x: np.tanh(x, out=x),
    nn.ReLU: lambda x: np.maximum(x, 0, out=x),
}


def add_shortcuts(policy: nn.Module) -> None:
    """Speed up the leading Linear, Tanh and ReLU layers of each `nn.Sequential` in `policy`."""
    # An MLP has a kernel of its own, which it would give up on finding its layers changed.
    fused = {id(module.layers) for module in policy.modules() if isinstance(module, MLP)}
    for module in policy.modules() if enabled("numpy-policy") else ():
        if type(module) is nn.Sequential and not has_hooks(module) and id(module) not in fused:
            head = list(takewhile(_is_plain, module))
            if head and type(head[0]) is nn.Linear:
                vars(module)["forward"] = _Shortcut(module, head)


def _is_plain(layer: nn.Module) -> bool:
    if has_hooks(layer):
        return False
    if type(layer) is not nn.Linear:
        return type(layer) in _ACTIVATIONS
    return own_parameters(layer).keys() == {"weight", "bias"} and all(
        type(x) is nn.Parameter and x.is_cpu and x.dtype is torch.float32 and x.layout is torch.strided
        for x in layer.parameters()
    )


class _Shortcut:
    """It reads the parameters' own memory, so it sees every update that is made in place."""

    def __init__(self, network: nn.Sequential, head: list[nn.Module]) -> None:
        self._network, self._layers, self._head = network, own_children(network), head
        self._in_torch: Callable[[Any], Any] = network.forward
        self._tail = list(network)[len(head) :]
        linears = [layer for layer in head if isinstance(layer, nn.Linear)]
        self._addresses: list[tuple[Any, str, int]] = [
            (own_parameters(layer), name, parameter.data_ptr())
            for layer in linears
            for name, parameter in layer.named_parameters()
        ]
        self._inputs = linears[0].weight.shape[1]
        self._most_rows = _MOST_PRODUCTS // max(1, *(layer.weight.numel() for layer in linears))
        self._steps: list[tuple[Any, Any]] = [
            (layer.weight.detach().numpy().T, None if layer.bias is None else layer.bias.detach().numpy())
            if isinstance(layer, nn.Linear)
            else (None, _ACTIVATIONS[type(layer)])
            for layer in head
        ]

    def __call__(self, input: Any) -> Any:  # The name is `nn.Sequential.forward`'s.
        rows = self._rows(input)
        if rows is None:
            return self._in_torch(input)
        for matrix, rest in self._steps:
            if matrix is None:
                rest(rows)
            else:
                rows = rows.dot(matrix)
                if rest is not None:
                    rows += rest
        output = torch.from_numpy(rows)
        for layer in self._tail:
            output = layer(output)
        return output

    def _rows(self, value: Any) -> Array | None:
        """The input as an array, if this call is an ordinary one."""
        if (
            torch.compiler.is_compiling()
            or type(value) is not torch.Tensor
            or value.dtype is not torch.float32
            or torch.is_grad_enabled()
            or torch.is_autocast_enabled("cpu")
            or has_global_hooks()
            or any(map(has_hooks, self._head))
            or own_children(self._network) != self._layers
        ):
            return None
        try:
            for parameters, name, address in self._addresses:
                if parameters[name].data_ptr() != address:
                    return None
            rows = value.numpy()
        except (AttributeError, KeyError, RuntimeError, TypeError):  # Under vmap, say, or off the CPU.
            return None
        return rows if rows.shape[1:] == (self._inputs,) and len(rows) <= self._most_rows else None
