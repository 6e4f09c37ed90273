"""Target networks: making one, and moving it towards its online network."""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from rlcore._compat import copy_each, lerp_each, own_buffers, own_children, own_parameters
from rlcore._copying import independent_copy
from rlcore.modules.spectral import renormalise, spectral_vectors

_Module = TypeVar("_Module", bound=nn.Module)


def make_target(online: _Module) -> _Module:
    """A copy of `online` that takes no gradient and is in evaluation mode."""
    if any(nn.parameter.is_lazy(parameter) for parameter in online.parameters()):
        raise ValueError("the network has lazy layers without weights yet; call it once on an input first")
    target = independent_copy(online)
    for parameter in target.parameters():
        parameter.requires_grad_(False)
    return target.eval()


@torch.no_grad()
def soft_update(target: nn.Module, online: nn.Module, *, tau: float) -> None:
    """Set each parameter to `(1 - tau) target + tau online`.

    Buffers are copied outright: they are counters or running averages already. The exception is spectral
    normalisation's vectors, which describe a weight, and so follow the target's own.
    """
    if not 0 <= tau <= 1:
        raise ValueError(f"tau must lie in [0, 1], got {tau}")
    ours, theirs = _Tensors.of(target), _Tensors.of(online)
    _require_match(ours.parameters, theirs.parameters, "parameters")
    _require_match(ours.buffers, theirs.buffers, "buffers")
    if tau == 1:  # Interpolation would keep a NaN or an infinity in the target.
        copy_each(ours.parameters, theirs.parameters)
        copy_each(ours.buffers, theirs.buffers)
        return
    lerp_each(ours.parameters, theirs.parameters, tau)
    vectors = [vector for layer in ours.with_buffers for vector in spectral_vectors(layer)]
    kept = [vector.clone() for vector in vectors]
    copy_each(ours.buffers, theirs.buffers)
    if vectors:
        copy_each(vectors, kept)
        if tau:
            renormalise(target)


def hard_update(target: nn.Module, online: nn.Module) -> None:
    """Copy every parameter and buffer of `online` into `target`."""
    soft_update(target, online, tau=1.0)


class _Tensors(NamedTuple):
    parameters: list[Tensor]
    buffers: list[Tensor]
    with_buffers: list[nn.Module]

    @classmethod
    def of(cls, module: nn.Module) -> "_Tensors":
        """In one walk without names, which takes a fraction of the time of `parameters()` and `buffers()`."""
        parameters: dict[int, Tensor] = {}
        buffers: dict[int, Tensor] = {}
        layers, seen, with_buffers = [module], set(), []
        while layers:
            layer = layers.pop()
            if id(layer) in seen:
                continue
            seen.add(id(layer))
            layers += reversed(own_children(layer))
            for parameter in own_parameters(layer).values():
                if parameter is not None:
                    parameters[id(parameter)] = parameter
            if own := own_buffers(layer):
                buffers |= {id(buffer): buffer for buffer in own}
                with_buffers.append(layer)
        return cls(list(parameters.values()), list(buffers.values()), with_buffers)


def _require_match(target: list[Tensor], online: list[Tensor], kind: str) -> None:
    if [tensor.shape for tensor in target] != [tensor.shape for tensor in online]:
        target_shapes, online_shapes = ([tuple(tensor.shape) for tensor in side] for side in (target, online))
        raise ValueError(f"the target's {kind} have shapes {target_shapes}, the online's {online_shapes}")
