"""Spectral normalisation, whose buffers describe a weight and so cannot be copied from another one."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize
from torch.nn.utils.spectral_norm import SpectralNorm


def spectral_vectors(layer: nn.Module) -> list[Tensor]:
    """The singular vectors that `layer` itself keeps, as a parametrization or for the older hook."""
    if isinstance(layer, _parametrization()):
        return list(layer.buffers())
    return [layer.get_buffer(f"{hook.name}_{side}") for hook in _hooks(layer) for side in "uv"]


def renormalise(network: nn.Module) -> None:
    """Take the step of power iteration that each normalised layer takes when it is called in training mode."""
    for layer in network.modules():
        for hook in _hooks(layer):
            hook.compute_weight(layer, do_power_iteration=True)
        if isinstance(layer, parametrize.ParametrizationList):
            resting = [step for step in layer if isinstance(step, _parametrization()) and not step.training]
            for step in resting:
                step.train()
            layer()
            for step in resting:
                step.eval()


def _hooks(layer: nn.Module) -> list[SpectralNorm]:
    tables = (table for table in vars(layer).values() if isinstance(table, dict))
    return [hook for table in tables for hook in table.values() if isinstance(hook, SpectralNorm)]


@cache
def _parametrization() -> type[nn.Module]:
    """The class that `parametrizations.spectral_norm` adds, which has no public name."""
    with torch.random.fork_rng(devices=[]):
        layer = parametrizations.spectral_norm(nn.Linear(1, 1, device="cpu"))
    return type(layer.get_submodule("parametrizations.weight.0"))
