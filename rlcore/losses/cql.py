"""Conservative Q-learning."""

from collections.abc import Sequence
from typing import cast

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore.losses.base import Distance, LossOutput, non_negative, output, positive
from rlcore.losses.rows import Transitions
from rlcore.losses.sac import SACLoss
from rlcore.modules.actors import TanhNormalActor
from rlcore.modules.distributions import Distribution, TanhNormal


class CQLLoss(SACLoss):
    """CQL(H) (Kumar et al., 2020): SAC for a fixed data set, whose critics distrust unseen actions.

    - `critic = Σᵢ distance(Qᵢ(s, a), r + γ minⱼ Qⱼ'(s', ã'))`, with no entropy in the target
    - `conservative = conservative_weight Σᵢ (T logsumexpₖ((Qᵢ(s, aₖ) - log p(aₖ)) / T) - Qᵢ(s, a))`,
      over `num_samples` actions each from the uniform distribution, `π(s)` and `π(s')`;
      `T` is `temperature`
    - `actor` and `alpha` as in `SACLoss`
    - `cloning = cloning_weight (α log π(ã|s) - log π(a|s))`, if that weight is not 0
    """

    actor: TanhNormalActor

    def __init__(
        self,
        actor: TanhNormalActor,
        critics: nn.Module | Sequence[nn.Module],
        *,
        gamma: float = 0.99,
        conservative_weight: float = 1.0,
        temperature: float = 1.0,
        num_samples: int = 10,
        cloning_weight: float = 0.0,
        alpha: float = 1.0,
        learn_alpha: bool = True,
        target_entropy: float | None = None,
        distance: Distance = "l2",
    ) -> None:
        if not isinstance(actor, TanhNormalActor):
            raise TypeError(f"CQLLoss needs a TanhNormalActor, got {type(actor).__name__}")
        super().__init__(
            actor,
            critics,
            gamma=gamma,
            alpha=alpha,
            learn_alpha=learn_alpha,
            target_entropy=target_entropy,
            distance=distance,
        )
        self.conservative_weight = non_negative("conservative_weight", conservative_weight)
        self.cloning_weight = non_negative("cloning_weight", cloning_weight)
        self.temperature = positive("temperature", temperature)
        if num_samples < 1:
            raise ValueError(f"num_samples must be at least 1, got {num_samples}")
        self.num_samples = num_samples

    def forward(self, batch: TensorDictBase, *, update_actor: bool = True) -> LossOutput:
        """Without `update_actor` only the critics' two terms are computed."""
        steps = Transitions(batch, self)
        actor, alpha = self.actor, self.log_alpha.detach().exp()
        policy = actor.distribution(steps.observation)
        with torch.no_grad():
            next_policy = actor.distribution(steps.next_observation)
            next_action, _ = next_policy.draw()
            target = steps.td_target(self._min_target_q(steps, next_action), self.gamma)
            proposals, log_density = self._propose(policy, next_policy)

        state = self.critics.encode(steps.observation)
        actions = torch.cat([steps.action.unsqueeze(1), steps.as_input(proposals)], 1)
        scores = self.critics.score(state, actions.flatten(0, 1), repeats=actions.shape[1])
        scores = scores.unflatten(1, actions.shape[:2])
        q, proposal_q = scores[..., 0], scores[..., 1:]
        soft_maximum = self.temperature * ((proposal_q - log_density) / self.temperature).logsumexp(-1)
        terms = {
            "critic": steps.mean(self._distance(q, target).sum(0)),
            "conservative": self.conservative_weight * steps.mean((soft_maximum - q).sum(0)),
        }
        metrics = {"alpha": alpha}
        if update_actor:
            policy_terms, log_prob = self._policy_terms(steps, policy, state, alpha)
            terms.update(policy_terms)
            if self.cloning_weight:
                cloning = alpha * log_prob - policy.log_prob(steps.get("action"))
                terms["cloning"] = self.cloning_weight * steps.mean(cloning)
            metrics["entropy"] = -log_prob.detach().mean()
        return output(terms, steps.td_error(q, target), metrics)

    def _propose(self, policy: Distribution, next_policy: Distribution) -> tuple[Tensor, Tensor]:
        """Return `3 × num_samples` actions per state, `[rows, 3n, ...]`, and their log-densities."""
        here, there = (cast(TanhNormal, given).repeated(self.num_samples).draw() for given in (policy, next_policy))
        bounds = self.actor.bounds
        uniform = bounds.from_unit(2 * torch.rand_like(here[0]) - 1)
        log_volume = (2 * bounds.radius).log().expand(uniform.shape[2:]).sum()
        return (
            torch.cat([uniform, here[0], there[0]], 1),
            torch.cat([-log_volume.expand_as(here[1]), here[1], there[1]], 1),
        )
