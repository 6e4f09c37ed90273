"""Maximum-entropy actor-critics: SAC and REDQ."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore.losses.base import Distance, Loss, LossOutput, as_critics, fraction, output, positive, require_feed_forward
from rlcore.losses.rows import Transitions
from rlcore.modules.actors import CategoricalActor, StochasticActor
from rlcore.modules.critics import Members
from rlcore.modules.distributions import Distribution
from rlcore.modules.targets import make_target


class SACLoss(Loss):
    """SAC with a learned temperature (Haarnoja et al., 2018). `ã` is a fresh, reparameterised action.

    - `critic = Σᵢ distance(Qᵢ(s, a), r + γ (minⱼ Qⱼ'(s', ã') - α log π(ã'|s')))`
    - `actor = α log π(ã|s) - minᵢ Qᵢ(s, ã)`
    - `alpha = -log α (log π(ã|s) + target_entropy)`, if `learn_alpha`

    `alpha` is the starting temperature. `target_entropy` defaults to minus the size of one action.
    """

    log_alpha: Tensor

    def __init__(
        self,
        actor: StochasticActor,
        critics: nn.Module | Sequence[nn.Module],
        *,
        gamma: float = 0.99,
        alpha: float = 1.0,
        learn_alpha: bool = True,
        target_entropy: float | None = None,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(distance)
        if not isinstance(actor, StochasticActor) or isinstance(actor, CategoricalActor):
            raise TypeError(
                f"{type(self).__name__} needs continuous random actions, got {type(actor).__name__}; "
                "wrap the network in a TanhNormalActor, or use DiscreteSACLoss"
            )
        self.actor = actor
        self.critics = as_critics(critics)
        require_feed_forward(self)
        self.target_critics = make_target(self.critics)
        self.gamma = fraction("gamma", gamma)
        if target_entropy is not None and (isinstance(target_entropy, str) or not math.isfinite(target_entropy)):
            raise ValueError(f"target_entropy must be a finite number, or None for the default, got {target_entropy!r}")
        self.target_entropy = target_entropy
        like = next(actor.parameters(), torch.empty(()))
        self.log_alpha = nn.Parameter(like.new_tensor(math.log(positive("alpha", alpha))), learn_alpha)

    def forward(self, batch: TensorDictBase, *, update_actor: bool = True) -> LossOutput:
        """Without `update_actor` only the critics' term is computed, for extra critic updates."""
        steps = Transitions(batch, self)
        alpha = self.log_alpha.detach().exp()
        with torch.no_grad():
            next_action, next_log_prob = self.actor.distribution(steps.next_observation).draw()
            next_value = self._min_target_q(steps, next_action) - alpha * next_log_prob
            target = steps.td_target(next_value, self.gamma)
        state = self.critics.encode(steps.observation)
        q = self.critics.score(state, steps.action)
        terms = {"critic": steps.mean(self._combine_errors(self._distance(q, target)))}
        metrics = {"alpha": alpha}
        if update_actor:
            policy = self.actor.distribution(steps.observation)
            policy_terms, log_prob = self._policy_terms(steps, policy, state, alpha)
            terms.update(policy_terms)
            metrics["entropy"] = -log_prob.detach().mean()
        return output(terms, steps.td_error(q, target), metrics)

    def _min_target_q(self, steps: Transitions, next_action: Tensor) -> Tensor:
        targets, members = self.target_critics, self._target_members()
        state = targets.encode(steps.next_observation, members)
        return targets.score(state, steps.as_input(next_action), members).amin(0)

    def _policy_terms(
        self, steps: Transitions, policy: Distribution, state: Any, alpha: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        """The actor's and the temperature's terms, and the log-probability they were computed from."""
        action, log_prob = policy.draw()
        value = self._combine_values(self.critics.score(state, steps.as_input(action), frozen=True))
        terms = {"actor": steps.mean(alpha * log_prob - value)}
        if self.log_alpha.requires_grad:
            entropy = -action.shape[1:].numel() if self.target_entropy is None else self.target_entropy
            terms["alpha"] = self.log_alpha * -steps.mean(log_prob.detach() + entropy)
        return terms, log_prob

    def _target_members(self) -> Members:
        return None

    def _combine_errors(self, errors: Tensor) -> Tensor:
        return errors.sum(0)

    def _combine_values(self, q: Tensor) -> Tensor:
        return q.min(0).values


class REDQLoss(SACLoss):
    """REDQ (Chen et al., 2021): SAC over a large ensemble, meant for several updates per step.

    The target takes the minimum over `subset_size` target critics, drawn anew on each call.
    The critics' term and the actor's both average over the whole ensemble.
    """

    def __init__(
        self,
        actor: StochasticActor,
        critics: nn.Module | Sequence[nn.Module],
        *,
        subset_size: int = 2,
        gamma: float = 0.99,
        alpha: float = 1.0,
        learn_alpha: bool = True,
        target_entropy: float | None = None,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(
            actor,
            critics,
            gamma=gamma,
            alpha=alpha,
            learn_alpha=learn_alpha,
            target_entropy=target_entropy,
            distance=distance,
        )
        if not 1 <= subset_size <= len(self.critics):
            raise ValueError(f"subset_size must lie between 1 and the {len(self.critics)} critics, got {subset_size}")
        self.subset_size = subset_size

    def _target_members(self) -> Members:
        return torch.randperm(len(self.critics), device=self.log_alpha.device)[: self.subset_size]

    def _combine_errors(self, errors: Tensor) -> Tensor:
        return errors.mean(0)

    def _combine_values(self, q: Tensor) -> Tensor:
        return q.mean(0)
