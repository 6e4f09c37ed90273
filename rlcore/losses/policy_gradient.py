"""On-policy losses: REINFORCE, A2C and PPO.

They read `"advantage"` and `"value_target"` from the batch's root. An estimator computes them.
"""

import math
import warnings

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore._fast.surrogate import clipped_surrogate
from rlcore.losses.base import Distance, Loss, LossOutput, fraction, non_negative, output, positive
from rlcore.losses.rows import Rows, require
from rlcore.losses.trunk import policy_and_value, policy_of, require_stochastic
from rlcore.modules.actors import StochasticActor
from rlcore.modules.distributions import Categorical, Distribution
from rlcore.modules.precision import widened


def _negated_mean(score: Tensor, advantage: Tensor) -> Tensor:
    """`-mean(score × advantage)` as one autograd node, since at these sizes nodes cost more than numbers."""
    return torch.dot(score, advantage.to(score.dtype) / -len(score))


class ReinforceLoss(Loss):
    """REINFORCE (Williams, 1992). The advantage `A` is the return, less the baseline if there is one.

    - `actor = -A log π(a|s)`, at the stored action
    - `value = value_weight distance(V(s), value_target)`, if there is a `value` network
    - `entropy = -entropy_weight H(π(s))`, if that weight is not 0

    `normalize_advantage` standardises `A` over the batch, unless the batch is a single sample.
    `diagnostics` adds the metrics that take operations of their own.
    """

    _batches_to_check = 32
    """A collector's warm-up comes first, and looking for it waits for the device, so later batches go unchecked."""

    def __init__(
        self,
        actor: StochasticActor,
        value: nn.Module | None = None,
        *,
        value_weight: float = 0.5,
        entropy_weight: float = 0.0,
        normalize_advantage: bool = False,
        diagnostics: bool = False,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(distance)
        require_stochastic(actor, self)
        self.actor = actor
        self.value = value
        self.value_weight = non_negative("value_weight", value_weight)
        self.entropy_weight = non_negative("entropy_weight", entropy_weight)
        self.normalize_advantage = normalize_advantage
        self.diagnostics = diagnostics

    def forward(self, batch: TensorDictBase) -> LossOutput:
        rows = Rows(batch, self)
        if not torch.compiler.is_compiling() and self._batches_to_check:
            self._warn_of_warm_up(batch.get("policy_version", None))
        if self.value is None:
            policy, value = policy_of(self.actor, rows), None
        else:
            policy, value = policy_and_value(self.actor, self.value, rows)
        if rows.mask(self.actor.mask_key) is not None:
            with torch.no_grad():
                allowed = ~policy.log_prob(rows.get("action")).isneginf()
            require(allowed, "the batch holds an action that its mask forbids; collect with the loss's mask_key")

        actor_term, metrics = self._actor_term(rows, policy)
        terms = {"actor": actor_term}
        if value is not None:
            value, target = rows.one_per_row(value, "a state's value"), rows.scalars("value_target")
            terms["value"] = self.value_weight * self._value_error(rows, value, target)
            if self.diagnostics and len(target) > 1:
                unexplained = (target - value.detach()).var() / target.var().clamp_min(1e-12)
                metrics["explained_variance"] = 1 - unexplained
        if self.entropy_weight:
            entropy = policy.entropy().mean()
            terms["entropy"] = -self.entropy_weight * entropy
            metrics["entropy"] = entropy.detach()
        return output(terms, None, metrics)

    def _warn_of_warm_up(self, versions: Tensor | None) -> None:
        if versions is not None and versions.is_cuda and torch.cuda.is_current_stream_capturing():
            return
        self._batches_to_check -= 1
        if versions is not None and not versions.is_meta and (versions < 0).any():
            self._batches_to_check = 0
            warnings.warn(
                f"{type(self).__name__} needs the actor's own actions, but the batch holds random warm-up frames "
                "(policy_version -1), whose log_prob is a placeholder; collect without random_frames",
                stacklevel=2,
            )

    def _advantage(self, rows: Rows) -> Tensor:
        advantage = rows.scalars("advantage")
        if self.normalize_advantage and len(advantage) > 1:
            deviation, mean = torch.std_mean(advantage)
            advantage = (advantage - mean).div_(deviation.clamp_min_(1e-8))
        return advantage

    def _actor_term(self, rows: Rows, policy: Distribution) -> tuple[Tensor, dict[str, Tensor]]:
        return _negated_mean(policy.log_prob(rows.get("action")), self._advantage(rows)), {}

    def _value_error(self, rows: Rows, value: Tensor, target: Tensor) -> Tensor:
        return self._distance(value, target, "mean")


class A2CLoss(ReinforceLoss):
    """A2C (Mnih et al., 2016): REINFORCE's three terms, on advantages bootstrapped from `value`."""

    def __init__(
        self,
        actor: StochasticActor,
        value: nn.Module,
        *,
        value_weight: float = 0.5,
        entropy_weight: float = 0.01,
        normalize_advantage: bool = False,
        diagnostics: bool = False,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(
            actor,
            value,
            value_weight=value_weight,
            entropy_weight=entropy_weight,
            normalize_advantage=normalize_advantage,
            diagnostics=diagnostics,
            distance=distance,
        )


class PPOLoss(ReinforceLoss):
    """PPO with the clipped objective (Schulman et al., 2017). The other terms are A2C's.

    `actor = -min(ρ A, clamp(ρ, 1 - clip, 1 + clip) A)`, where `ρ = π(a|s) / exp(batch["log_prob"])`.
    Assign to `clip` to follow a schedule.

    With `value_clip`, the value's error is the larger of its own and that of a value kept within
    `value_clip` of `batch["value"]`, the estimate at the time of collection.
    """

    _lowest: Tensor
    _highest: Tensor
    value_clip: float | None = None

    def __init__(
        self,
        actor: StochasticActor,
        value: nn.Module,
        *,
        clip: float = 0.2,
        value_clip: float | None = None,
        value_weight: float = 0.5,
        entropy_weight: float = 0.0,
        normalize_advantage: bool = False,
        diagnostics: bool = False,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(
            actor,
            value,
            value_weight=value_weight,
            entropy_weight=entropy_weight,
            normalize_advantage=normalize_advantage,
            diagnostics=diagnostics,
            distance=distance,
        )
        # A compiled graph reads a tensor anew on each call, whereas each new number would compile it again.
        like = widened(next(actor.parameters(), torch.empty(())))
        for name in ("_lowest", "_highest"):
            self.register_buffer(name, like.new_zeros(()), persistent=False)
        self.clip = clip
        self.value_clip = None if value_clip is None else positive("value_clip", value_clip)

    @property
    def clip(self) -> float:
        """How far from 1 the ratio may move and still pay."""
        return self._clip

    @clip.setter
    def clip(self, value: float) -> None:
        self._clip = fraction("clip", value)
        self._lowest.fill_(math.log1p(-value) if value < 1 else -math.inf)
        self._highest.fill_(math.log1p(value))

    def _actor_term(self, rows: Rows, policy: Distribution) -> tuple[Tensor, dict[str, Tensor]]:
        if type(policy) is not Categorical or self.diagnostics or torch.compiler.is_compiling():
            return self._plain_actor_term(rows, policy)
        term = clipped_surrogate(
            policy.log_probs,
            rows.get("action"),
            rows.scalars("log_prob"),
            rows.scalars("advantage"),
            clip=self.clip,
            normalize=self.normalize_advantage,
            plain=lambda: self._plain_actor_term(rows, policy)[0],
        )
        return term, {}

    def _plain_actor_term(self, rows: Rows, policy: Distribution) -> tuple[Tensor, dict[str, Tensor]]:
        log_prob, advantage = policy.log_prob(rows.get("action")), self._advantage(rows)
        log_ratio = log_prob - rows.scalars("log_prob").to(log_prob.dtype)
        # A clip binds where the ratio left its range in the direction that pays. Clipping before the
        # exponential keeps a ratio that overflows from turning its zero gradient into NaN.
        moved = log_ratio.detach()
        limited = moved.clamp(self._lowest, self._highest)
        binds = torch.where(advantage.signbit(), moved < limited, moved > limited)
        term = _negated_mean(torch.where(binds, limited, log_ratio).exp(), advantage)
        if not self.diagnostics:
            return term, {}
        return term, {
            "kl": (moved.expm1() - moved).mean(),
            "clip_fraction": (limited != moved).mean(dtype=term.dtype),
            "effective_sample_share": 1 / (len(moved) * moved.softmax(0).square().sum()),
        }

    def _value_error(self, rows: Rows, value: Tensor, target: Tensor) -> Tensor:
        if self.value_clip is None:
            return super()._value_error(rows, value, target)
        before = rows.scalars("value").to(value.dtype)
        limited = value.clamp(before - self.value_clip, before + self.value_clip)
        return torch.maximum(self._distance(value, target), self._distance(limited, target)).mean()
