"""A chain of linear layers and activations: one fused kernel where that is safe and faster, else torch."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from rlcore import _fast
from rlcore._fast.memory import address, is_watched, kernels

Activation = Literal["tanh", "relu"]

_HAS_WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
_FEW_ROWS, _SMALL_LAYER = 16, 2**16  # With fewer rows, rearranging a layer of more weights costs more than is saved.
_MAX_WIDTH = 512  # Beyond this, BLAS's packing pays.
_MAX_SERIAL_WORK = 2**25  # A layer's multiplications times the idle threads, beyond which threads win.


class _Plan(NamedTuple):
    widths: NDArray[np.int64]
    groups: int
    rows: int
    hidden_size: int
    output_shape: tuple[int, ...]


def dense(x: Tensor, parameters: Sequence[Tensor], activation: Activation) -> Tensor:
    """Apply `parameters`, which alternate weight and bias, with `activation` between layers.

    One network: `x` is `[rows, in]`, weights are `[out, in]` and biases `[out]`. For N networks the
    parameters and the result have a leading axis of size N, and so has `x` unless they all read it.
    """
    if not _HAS_WIDE_VECTORS or is_watched() or not _fast.enabled("mlp"):
        return _plain(x, parameters, activation)
    # The kernel trusts its addresses, so every tensor is checked.
    x, addresses = x.contiguous() if x.layout is torch.strided else x, [address(parameter) for parameter in parameters]
    if 0 in addresses or not address(x):
        return _plain(x, parameters, activation)
    plan = _plan(torch.get_num_threads(), x.shape, *[parameter.shape for parameter in parameters])
    if plan is None:
        return _plain(x, parameters, activation)
    if torch.is_grad_enabled() and (x.requires_grad or any(p.requires_grad for p in parameters)):
        output: Tensor = _Fused.apply((plan, activation, addresses), x, *parameters)  # type: ignore[no-untyped-call]
        return output
    return _forward(plan, activation, addresses, x, 0)[0]


def _plain(x: Tensor, parameters: Sequence[Tensor], activation: Activation) -> Tensor:
    for i in range(0, len(parameters), 2):
        if i:
            x = x.tanh() if activation == "tanh" else x.relu()
        weight, bias = parameters[i], parameters[i + 1]
        if weight.ndim == 2:
            x = functional.linear(x, weight, bias)
        else:
            x = torch.bmm(x.expand(len(weight), -1, -1), weight.mT) + bias.unsqueeze(1)
    return x


@lru_cache(maxsize=256)
def _plan(threads: int, x: torch.Size, *parameters: torch.Size) -> _Plan | None:
    """None unless the kernel suits these shapes."""
    stack, rows, widths = parameters[0][:-2], x[-2], [x[-1]]
    if 0 in x or len(stack) > 1 or x[:-2] not in ((), stack):
        return None
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        if len(weight) < 2 or weight != (*stack, weight[-2], widths[-1]) or bias != weight[:-1]:
            return None
        if weight[-2] > _MAX_WIDTH or (threads - 1) * rows * weight.numel() > _MAX_SERIAL_WORK:
            return None
        if rows < _FEW_ROWS and weight[-2:].numel() > _SMALL_LAYER:
            return None
        widths.append(weight[-2])
    hidden_size = stack.numel() * rows * sum(widths[1:-1])
    return _Plan(np.array(widths), stack.numel(), rows, hidden_size, (*stack, rows, widths[-1]))


def _forward(
    plan: _Plan, activation: Activation, addresses: list[int], x: Tensor, hidden: int
) -> tuple[Tensor, tuple[Any, ...]]:
    """The output, and the arguments that both kernels start with."""
    rows = plan.groups, plan.rows, x.data_ptr(), x.ndim == 2
    skip_zeros = activation == "relu" and _fast.enabled("relu-zeros")
    arguments = plan.widths, np.array(addresses), activation == "tanh", skip_zeros, *rows, hidden
    output = x.new_empty(plan.output_shape)
    kernels("kernels").forward(*arguments, output.data_ptr())
    return output, arguments


def _memory(tensors: Sequence[Tensor]) -> list[tuple[int, int]]:
    return [(tensor.data_ptr(), tensor.nbytes) for tensor in tensors]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[_Plan, Activation, list[int]], x: Tensor, *parameters: Tensor) -> Tensor:
        plan, activation, addresses = call
        hidden = x.new_empty(plan.hidden_size)
        ctx.save_for_backward(hidden, x, *parameters)
        ctx.activation, ctx.memory = activation, _memory((hidden, x, *parameters))
        output, ctx.arguments = _forward(plan, activation, addresses, x, hidden.data_ptr())
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        grad = grad.contiguous() if grad.layout is torch.strided else grad
        # The memory has moved if saved tensors were offloaded or recomputed, or `.data` was assigned.
        if torch.is_grad_enabled() or is_watched() or not address(grad) or _memory(saved) != ctx.memory:
            return None, *_plain_gradients(grad, saved[1], saved[2:], needed, ctx.activation)
        grads = [torch.empty_like(t) if need else None for t, need in zip(saved[1:], needed, strict=True)]
        targets = np.array([0 if tensor is None else tensor.data_ptr() for tensor in grads])
        kernels("kernels").backward(*ctx.arguments, grad.data_ptr(), targets)
        return None, *grads


def _plain_gradients(
    grad: Tensor, x: Tensor, parameters: Sequence[Tensor], needed: Sequence[bool], activation: Activation
) -> list[Tensor | None]:
    """Let autograd derive the gradients, for callers who differentiate or vectorize them in turn."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Fresh aliases keep each derivative partial, even if `x` was computed from these parameters.
        x, *parameters = aliases = [tensor.view_as(tensor) for tensor in (x, *parameters)]
        output = _plain(x, parameters, activation)
    wanted = [tensor for tensor, need in zip(aliases, needed, strict=True) if need]
    found = iter(torch.autograd.grad(output, wanted, grad, create_graph=create_graph))
    return [next(found) if need else None for need in needed]
