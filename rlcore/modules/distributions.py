"""The action distributions. They skip argument checks, which cost more than the arithmetic."""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from rlcore.modules.bounds import Bounds
from rlcore.modules.masks import masked
from rlcore.modules.precision import widened

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_LOG_4 = math.log(4)


class Distribution(Protocol):
    """What actors and losses ask of a distribution. Log-probabilities have one value per action."""

    @property
    def mode(self) -> Tensor: ...

    def draw(self) -> tuple[Tensor, Tensor]: ...

    def log_prob(self, action: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...


class Categorical:
    """A choice among `logits.shape[-1]` actions. A logit of `-inf` masks its action."""

    def __init__(self, logits: Tensor) -> None:
        self.log_probs = widened(logits).log_softmax(-1)

    @property
    def mode(self) -> Tensor:
        """The most likely action."""
        return self.log_probs.argmax(-1)

    def draw(self) -> tuple[Tensor, Tensor]:
        """Return an int64 action `[...]` and its log-probability `[...]`."""
        # The Gumbel-max trick: unlike `torch.multinomial`, it never waits for the device.
        action = (self.log_probs - torch.empty_like(self.log_probs).exponential_().log_()).argmax(-1)
        return action, self.log_prob(action)

    def log_prob(self, action: Tensor) -> Tensor:
        """Score the indices `action`, `[...]`."""
        return pick(self.log_probs, action)

    def entropy(self) -> Tensor:
        """`-Σ p log p`, exactly."""
        finite = self.log_probs.clamp_min(torch.finfo(self.log_probs.dtype).min)
        probs = finite.exp()
        return -(probs * torch.where(probs > 0, finite, 0.0)).sum(-1)

    def masked(self, mask: Tensor) -> "Categorical":
        """The same choice among the actions whose entry in `mask` is nonzero."""
        return Categorical(masked(self.log_probs, mask))

    def uniform(self) -> "Categorical":
        """An even choice among the actions that are not masked."""
        return Categorical(_levelled(self.log_probs))


class MultiCategorical(Categorical):
    """Independent choices among `sizes` actions, whose logits lie one after the other in `[..., sum(sizes)]`.

    An action is `[..., len(sizes)]`, or `[..., *shape]`. `log_probs` is `[..., len(sizes), max(sizes)]`.
    """

    def __init__(self, logits: Tensor, sizes: Sequence[int], shape: Sequence[int] | None = None) -> None:
        if logits.shape[-1] != sum(sizes):
            raise ValueError(f"choices among {list(sizes)} actions need {sum(sizes)} logits, got {logits.shape[-1]}")
        self._logits, self._sizes, self._shape = logits, list(sizes), tuple(shape or (len(sizes),))
        widest = max(sizes)
        if min(sizes) == widest:
            super().__init__(logits.unflatten(-1, (len(sizes), widest)))
        else:
            parts = logits.split(self._sizes, -1)
            padded = [functional.pad(part, (0, widest - part.shape[-1]), value=-math.inf) for part in parts]
            super().__init__(torch.stack(padded, -2))

    @property
    def mode(self) -> Tensor:
        """The most likely action."""
        return torch.unflatten(self.log_probs.argmax(-1), -1, self._shape)

    def draw(self) -> tuple[Tensor, Tensor]:
        """Return an int64 action and its log-probability `[...]`."""
        action, log_prob = super().draw()
        return action.unflatten(-1, self._shape), log_prob

    def log_prob(self, action: Tensor) -> Tensor:
        """The sum over the choices."""
        return super().log_prob(action).sum(-1)

    def entropy(self) -> Tensor:
        """The sum over the choices."""
        return super().entropy().sum(-1)

    def masked(self, mask: Tensor) -> "MultiCategorical":
        """The same choices among the actions whose entry in `mask`, laid out like the logits, is nonzero."""
        return MultiCategorical(masked(self._logits, mask), self._sizes, self._shape)

    def uniform(self) -> "MultiCategorical":
        """Even choices among the actions that are not masked."""
        return MultiCategorical(_levelled(self._logits), self._sizes, self._shape)


class Gaussian:
    """Independent normal components with the means `loc`. `log_std` has the shape of one action."""

    def __init__(self, loc: Tensor, log_std: Tensor) -> None:
        self.loc, self.log_std = widened(loc), widened(log_std)
        self._axes = tuple(range(-log_std.ndim, 0))

    @property
    def mode(self) -> Tensor:
        """The mean."""
        return self.loc

    def draw(self) -> tuple[Tensor, Tensor]:
        """Return a reparameterised action and its log-probability."""
        noise = torch.randn_like(self.loc)
        return torch.addcmul(self.loc, self.log_std.exp(), noise), self._log_density(noise)

    def log_prob(self, action: Tensor) -> Tensor:
        """Score a stored action."""
        _require_fit(action, self.loc, len(self._axes))
        return self._log_density((action.to(self.loc.dtype) - self.loc) / self.log_std.exp())

    def entropy(self) -> Tensor:
        """`Σ log σ + log(2πe) / 2`, exactly."""
        return (self.log_std + (_LOG_SQRT_2PI + 0.5)).sum().expand(self.loc.shape[: self._axes[0]])

    def _log_density(self, noise: Tensor) -> Tensor:
        return torch.addcmul(-_LOG_SQRT_2PI - self.log_std, noise, noise, value=-0.5).sum(self._axes)


class TanhNormal:
    """`tanh(u)` with `u ~ N(loc, scale)`, stretched to `bounds`, or in [-1, 1] without them.

    The last axis holds one action's components, unless `bounds` give the action more axes.
    `log p = Σ log N(u; loc, scale) - log(1 - tanh² u) - log((high - low) / 2)`.
    """

    def __init__(self, loc: Tensor, scale: Tensor, bounds: Bounds | None = None) -> None:
        self.loc, self.scale, self.bounds = widened(loc), widened(scale), bounds
        self._axes = tuple(range(-max(1, 0 if bounds is None else len(bounds.shape)), 0))

    @property
    def mode(self) -> Tensor:
        """The action at zero noise."""
        return self._squash(self.loc)

    def draw(self) -> tuple[Tensor, Tensor]:
        """Return a reparameterised action and its log-probability.

        The action is scored before the tanh, so both stay exact where the tanh saturates.
        """
        noise = torch.randn_like(self.loc)
        u = torch.addcmul(self.loc, self.scale, noise)
        return self._squash(u), self._log_density(u, noise)

    def log_prob(self, action: Tensor) -> Tensor:
        """Score a stored action. One on or past a bound is scored just inside it, so stays finite."""
        _require_fit(action, self.loc, len(self._axes))
        unit = action.to(self.loc.dtype)
        if self.bounds is not None:
            unit = self.bounds.to_unit(unit)
        limit = 1 - torch.finfo(unit.dtype).resolution
        u = unit.clamp(-limit, limit).atanh()
        return self._log_density(u, (u - self.loc) / self.scale)

    def entropy(self) -> Tensor:
        """An unbiased estimate from one reparameterised draw; there is no closed form."""
        noise = torch.randn_like(self.loc)
        return -self._log_density(torch.addcmul(self.loc, self.scale, noise), noise)

    def repeated(self, times: int) -> "TanhNormal":
        """From a batch `[rows]` to `[rows, times]`, for several draws per row."""
        loc, scale = (x.unsqueeze(1).expand(-1, times, *x.shape[1:]) for x in (self.loc, self.scale))
        return type(self)(loc, scale, self.bounds)

    def _squash(self, u: Tensor) -> Tensor:
        return u.tanh() if self.bounds is None else self.bounds.from_unit(u.tanh())

    def _log_density(self, u: Tensor, noise: Tensor) -> Tensor:
        # log(1 - tanh² u) = log 4 - 2u + 2 logsigmoid(2u), which does not cancel at large |u|.
        width = self.scale if self.bounds is None else self.bounds.stretch(self.scale)
        constant = torch.addcmul(width.log(), noise, noise, value=0.5) + (_LOG_SQRT_2PI + _LOG_4)
        return (2 * (u - functional.logsigmoid(2 * u)) - constant).sum(self._axes)


def _require_fit(action: Tensor, loc: Tensor, axes: int) -> None:
    if action.shape[-axes:] != loc.shape[-axes:]:
        raise ValueError(
            f"actions of shape {list(action.shape)} do not fit an actor whose actions have shape {list(loc.shape)}"
        )


def _levelled(logits: Tensor) -> Tensor:
    return torch.zeros_like(logits).masked_fill(logits.isneginf(), -math.inf)


def pick(scores: Tensor, action: Tensor) -> Tensor:
    """Take each row's entry of `scores`, `[..., n]`, at the index `action`, `[...]`."""
    if action.is_floating_point() or action.numel() * scores.shape[-1] != scores.numel():
        raise ValueError(
            f"discrete actions must be integer indices of shape {list(scores.shape[:-1])}, got "
            f"{action.dtype} of shape {list(action.shape)}; convert one-hot actions with argmax(-1)"
        )
    if action.shape != scores.shape[:-1] or action.dtype != torch.int64:
        action = action.long().reshape(scores.shape[:-1])
    return scores.gather(-1, action.unsqueeze(-1)).squeeze(-1)
