"""Every private name of torch and tensordict that rlcore uses.

Each is tried once, at import. `WORKING` holds those that behaved as expected, and for any other the
function here takes a public route, which is slower and gives the same result.
"""

import importlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as torch_module

PROBED: set[str] = set()
WORKING: set[str] = set()


def _probe(name: str) -> Callable[[Callable[[], object]], None]:
    """Run the decorated check with `name` taken to work, and keep it so if the check is true."""

    def run(check: Callable[[], object]) -> None:
        PROBED.add(name)
        WORKING.add(name)
        passed = False
        with suppress(Exception), torch.no_grad():  # A changed private name may fail in any way.
            passed = bool(check())
        if not passed:
            WORKING.remove(name)

    return run


def _vector(*values: float) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device="cpu")


# Modules


def has_hooks(module: nn.Module) -> bool:
    """Whether calling `module` may do more than its class's `forward`, so that no shortcut may skip the call."""
    if "hooks" not in WORKING or "forward" in module.__dict__:
        return True
    return bool(
        module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks
    )


def has_global_hooks() -> bool:
    """Whether a hook may be registered for all modules."""
    return "hooks" not in WORKING or bool(torch_module._has_any_global_hook())


@_probe("hooks")
def _() -> bool:
    has_global_hooks()
    for kind in ("forward_hook", "forward_pre_hook", "full_backward_hook", "full_backward_pre_hook"):
        module = nn.Identity()
        before = has_hooks(module)
        getattr(module, f"register_{kind}")(print)
        if before or not has_hooks(module):
            return False
    return True


def own_parameters(module: nn.Module) -> Mapping[str, Tensor | None]:
    """The parameters of `module` itself. Attribute access costs as much as a small matrix product."""
    if "tables" in WORKING:
        return module._parameters
    return dict(module.named_parameters(recurse=False, remove_duplicate=False))


def own_buffers(module: nn.Module) -> list[Tensor]:
    """The buffers of `module` itself."""
    if "tables" in WORKING:
        return [buffer for buffer in module._buffers.values() if buffer is not None]
    return list(module.buffers(recurse=False))


def own_children(module: nn.Module) -> list[nn.Module]:
    """The modules directly inside `module`. One that is there twice may be listed twice."""
    if "tables" in WORKING:
        return [child for child in module._modules.values() if child is not None]
    return list(module.children())


@_probe("tables")
def _() -> bool:
    module, weight, count, child = nn.Module(), nn.Parameter(_vector(1)), _vector(2), nn.Identity()
    module.weight, module.child = weight, child
    module.register_buffer("count", count)
    return (dict(own_parameters(module)), own_buffers(module), own_children(module)) == (
        {"weight": weight},
        [count],
        [child],
    )


# Tracers and transforms


def is_transformed() -> bool:
    """Whether `torch.func`, forward-mode autograd or a dispatch mode may need to see each operation."""
    return (
        "transforms" not in WORKING
        or torch._C._are_functorch_transforms_active()
        or torch.utils._python_dispatch.is_in_torch_dispatch_mode()
        or forward_ad._current_level >= 0
    )


def has_tangent(values: Sequence[object]) -> bool:
    """Whether a tensor among `values` may carry a forward-mode tangent, which `requires_grad` does not show."""
    if "transforms" in WORKING:
        return forward_ad._current_level >= 0
    return any(isinstance(value, Tensor) and forward_ad.unpack_dual(value).tangent is not None for value in values)


@_probe("transforms")
def _() -> bool:
    importlib.import_module("torch.utils._python_dispatch")
    with forward_ad.dual_level():
        inside = is_transformed()
    return inside and not is_transformed()


# One operation on many tensors


def copy_each(targets: list[Tensor], sources: list[Tensor]) -> None:
    """`target.copy_(source)` for each pair."""
    if targets and "foreach" in WORKING:
        torch._foreach_copy_(targets, sources)
        return
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


def lerp_each(targets: list[Tensor], sources: list[Tensor], weight: float) -> None:
    """`target.lerp_(source, weight)` for each pair."""
    if targets and "foreach" in WORKING:
        torch._foreach_lerp_(targets, sources, weight)
        return
    for target, source in zip(targets, sources, strict=True):
        target.lerp_(source, weight)


@_probe("foreach")
def _() -> bool:
    tensors = [_vector(0, 0)]
    copy_each(tensors, [_vector(4, 4)])
    lerp_each(tensors, [_vector(0, 4)], 0.25)
    return tensors[0].tolist() == [3, 4]


# tensordict


def unchecked_tensordict(
    entries: dict[str, Any],
    batch_size: torch.Size,
    device: torch.device | None = None,
    names: Sequence[str | None] | None = None,
) -> TensorDict:
    """A TensorDict of tensors and TensorDicts that are known to fit it. Checking them is a third of the work."""
    if "tensordict" in WORKING:
        return TensorDict._new_unsafe(entries, batch_size, device, names, nested=False)  # type: ignore[arg-type]
    return TensorDict(entries, batch_size, device=device, names=names)  # type: ignore[arg-type]


@_probe("tensordict")
def _() -> bool:
    entry = _vector(1, 2)
    made = unchecked_tensordict({"x": entry}, torch.Size([2]), None, ["a"])
    return (made.batch_size, made.device, made.names) == ((2,), None, ["a"]) and made["x"] is entry
