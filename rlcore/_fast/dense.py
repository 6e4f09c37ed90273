"""A chain of linear layers and activations: one fused kernel where that is safe and faster, else torch."""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from rlcore import _compat, _fast

Activation = Literal["tanh", "relu"]

_HAS_WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
_MIN_ROWS = 16  # With fewer, as when acting, there is too little to gain to load numba for it.
_MAX_WIDTH = 512  # Beyond this, BLAS's packing pays.
_MAX_SERIAL_WORK = 2**25  # A layer's multiplications times the idle threads, beyond which threads win.
_ORDINARY = (torch.nn.Parameter, Tensor)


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
    plan = _plan(x, parameters) if not _is_watched() and _fast.enabled("mlp") else None
    if plan is None:
        return _plain(x, parameters, activation)
    if torch.is_grad_enabled() and (x.requires_grad or any(p.requires_grad for p in parameters)):
        output: Tensor = _Fused.apply(plan, activation, x.contiguous(), *parameters)  # type: ignore[no-untyped-call]
        return output
    return _forward(plan, activation, x.contiguous(), parameters, 0)[0]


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


def _is_watched() -> bool:
    """Whether a tracer or a transform needs to see each torch operation."""
    return (
        torch.compiler.is_compiling()
        or torch.is_autocast_enabled("cpu")
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or _compat.is_transformed()
    )


def _is_float_memory(tensor: Tensor) -> bool:
    try:
        return type(tensor) in _ORDINARY and tensor.dtype is torch.float32 and tensor.is_cpu and tensor.data_ptr() != 0
    except RuntimeError:  # A sparse or batched tensor has no memory of its own.
        return False


def _plan(x: Tensor, parameters: Sequence[Tensor]) -> _Plan | None:
    """None unless the kernel suits this call. It trusts its addresses, so every tensor is checked."""
    if not (_HAS_WIDE_VECTORS and x.shape[-2] >= _MIN_ROWS and _is_float_memory(x)):
        return None
    for parameter in parameters:
        if not (_is_float_memory(parameter) and parameter.is_contiguous()):
            return None
    return _plan_shapes(torch.get_num_threads(), x.shape, *[parameter.shape for parameter in parameters])


@lru_cache(maxsize=256)
def _plan_shapes(threads: int, x: torch.Size, *parameters: torch.Size) -> _Plan | None:
    stack, rows, widths = parameters[0][:-2], x[-2], [x[-1]]
    if len(stack) > 1 or x[:-2] not in ((), stack):
        return None
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        if len(weight) < 2 or weight != (*stack, weight[-2], widths[-1]) or bias != weight[:-1]:
            return None
        if weight[-2] > _MAX_WIDTH or (threads - 1) * rows * weight.numel() > _MAX_SERIAL_WORK:
            return None
        widths.append(weight[-2])
    hidden_size = stack.numel() * rows * sum(widths[1:-1])
    return _Plan(np.array(widths), stack.numel(), rows, hidden_size, (*stack, rows, widths[-1]))


@cache
def _kernels() -> ModuleType:
    return import_module("rlcore._fast.kernels")


def _forward(
    plan: _Plan, activation: Activation, x: Tensor, parameters: Sequence[Tensor], hidden: int
) -> tuple[Tensor, tuple[Any, ...]]:
    """The output, and the arguments that both kernels start with."""
    addresses = np.array([parameter.data_ptr() for parameter in parameters])
    rows = plan.groups, plan.rows, x.data_ptr(), x.ndim == 2
    arguments = plan.widths, addresses, activation == "tanh", *rows, hidden
    output = x.new_empty(plan.output_shape)
    _kernels().forward(*arguments, output.data_ptr())
    return output, arguments


def _memory(tensors: Sequence[Tensor]) -> list[tuple[int, int]]:
    return [(tensor.data_ptr(), tensor.nbytes) for tensor in tensors]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, activation: Activation, x: Tensor, *parameters: Tensor) -> Tensor:
        hidden = x.new_empty(plan.hidden_size)
        ctx.save_for_backward(hidden, x, *parameters)
        ctx.activation, ctx.memory = activation, _memory((hidden, x, *parameters))
        output, ctx.arguments = _forward(plan, activation, x, parameters, hidden.data_ptr())
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        # The memory has moved if saved tensors were offloaded or recomputed, or `.data` was assigned.
        if torch.is_grad_enabled() or _is_watched() or not _is_float_memory(grad) or _memory(saved) != ctx.memory:
            return None, None, *_plain_gradients(grad, saved[1], saved[2:], needed, ctx.activation)
        grad = grad.contiguous()
        grads = [torch.empty_like(t) if need else None for t, need in zip(saved[1:], needed, strict=True)]
        targets = np.array([0 if tensor is None else tensor.data_ptr() for tensor in grads])
        _kernels().backward(*ctx.arguments, grad.data_ptr(), targets)
        return None, None, *grads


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
