"""What all losses have in common: their output, their target networks and their regression distance."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self, get_args

from torch import Tensor, nn
from torch.nn import functional

from rlcore.modules.critics import CriticList, Critics
from rlcore.modules.precision import widened
from rlcore.modules.recurrent import Recurrent
from rlcore.modules.targets import soft_update

Distance = Literal["l2", "smooth_l1"]


class LossOutput(NamedTuple):
    """The result of one call of a loss."""

    total: Tensor
    """The sum of the terms: the scalar to call `backward` on."""
    terms: dict[str, Tensor]
    """Each scalar term, with its weight applied."""
    td_error: Tensor | None
    """Each sample's absolute TD error, detached, in the batch's shape. None for on-policy losses."""
    metrics: dict[str, Tensor]
    """Detached scalars to log."""


def output(
    terms: dict[str, Tensor], td_error: Tensor | None = None, metrics: dict[str, Tensor] | None = None
) -> LossOutput:
    """Sum `terms` into a `LossOutput`."""
    total, *others = terms.values()
    for term in others:
        total = total + term
    return LossOutput(total, terms, td_error, metrics or {})


class Loss(nn.Module):
    """Base class of the losses. A child named `target_x` is the target network of the child `x`."""

    def __init__(self, distance: Distance) -> None:
        super().__init__()
        if distance not in get_args(Distance):
            raise ValueError(f"distance must be one of {get_args(Distance)}, got {distance!r}")
        self.distance = distance

    def update_targets(self, *, tau: float) -> None:
        """Move each target network a share `tau` of the way to its online network; 1 copies it."""
        for name, target in self._targets():
            soft_update(target, self.get_submodule(name), tau=tau)

    def train(self, mode: bool = True) -> Self:
        """Set the online networks' mode. Targets always stay in evaluation mode."""
        super().train(mode)
        for _, target in self._targets():
            target.eval()
        return self

    def _targets(self) -> list[tuple[str, nn.Module]]:
        return [
            (name.removeprefix("target_"), child) for name, child in self.named_children() if name.startswith("target_")
        ]

    def _distance(self, prediction: Tensor, target: Tensor, reduction: str = "none") -> Tensor:
        measure = functional.mse_loss if self.distance == "l2" else functional.smooth_l1_loss
        prediction = widened(prediction)
        if target.shape != prediction.shape or target.dtype != prediction.dtype:
            target = target.to(prediction.dtype).expand_as(prediction)
        return measure(prediction, target, reduction=reduction)


def as_critics(critics: nn.Module | Sequence[nn.Module]) -> Critics:
    """Accept an ensemble, a list of critics or a single critic."""
    if isinstance(critics, Critics):
        return critics
    if isinstance(critics, nn.ModuleList) or not isinstance(critics, nn.Module):
        return CriticList(list(critics))
    return CriticList([critics])


def require_feed_forward(loss: nn.Module) -> None:
    """Refuse a recurrent network in a loss that scores each step by itself."""
    for name, module in loss.named_modules():
        if isinstance(module, Recurrent):
            raise TypeError(
                f"{type(loss).__name__} cannot train the recurrent network {name}; DQNLoss and the on-policy losses can"
            )


def fraction(name: str, value: float) -> float:
    """Return a setting that must lie in [0, 1]."""
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must lie in [0, 1], got {value}")
    return value


def non_negative(name: str, value: float) -> float:
    """Return a setting that must be finite and at least 0."""
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, got {value}")
    return value


def positive(name: str, value: float) -> float:
    """Return a setting that must be finite and above 0."""
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be finite and above 0, got {value}")
    return value
