"""SAC for a choice among a few actions."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore.losses.base import Distance, Loss, LossOutput, fraction, output, positive, require_feed_forward
from rlcore.losses.rows import Transitions
from rlcore.losses.trunk import policy_of
from rlcore.modules.actors import CategoricalActor, MultiCategoricalActor, restricted
from rlcore.modules.critics import Critic, Critics
from rlcore.modules.distributions import Categorical, pick
from rlcore.modules.precision import widened
from rlcore.modules.targets import make_target


class DiscreteSACLoss(Loss):
    """Discrete SAC (Christodoulou, 2019). Each of `critics` maps observations to `[rows, actions]`.

    With the exact soft value `V(s; Q) = Σₐ π(a|s) minᵢ Qᵢ(s, a) + α H(π(s))`:

    - `critic = Σᵢ distance(Qᵢ(s, a), r + γ V(s'; Q'))`
    - `actor = -V(s; Q)`
    - `alpha = log α (H(π(s)) - entropy_share log n)`, if `learn_alpha`, where `n` actions are allowed at `s`
    """

    log_alpha: Tensor

    def __init__(
        self,
        actor: CategoricalActor,
        critics: nn.Module | Sequence[nn.Module],
        *,
        gamma: float = 0.99,
        alpha: float = 1.0,
        learn_alpha: bool = True,
        entropy_share: float = 0.98,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(distance)
        if not isinstance(actor, CategoricalActor) or isinstance(actor, MultiCategoricalActor):
            raise TypeError(f"DiscreteSACLoss needs a CategoricalActor, got {type(actor).__name__}")
        members = list(critics) if isinstance(critics, nn.ModuleList | Sequence) else [critics]
        if any(isinstance(member, Critic | Critics) for member in members):
            raise TypeError(
                "DiscreteSACLoss takes a plain list of networks that each give one Q per action, such as "
                "[MLP(4, 2), MLP(4, 2)]; a Critic or a CriticEnsemble scores continuous actions"
            )
        if not members or len(set(members)) < len(members):
            raise ValueError("critics must hold at least one network, and none of them twice")
        self.actor = actor
        self.critics = nn.ModuleList(members)
        require_feed_forward(self)
        self.target_critics = make_target(self.critics)
        self.gamma = fraction("gamma", gamma)
        self.entropy_share = fraction("entropy_share", entropy_share)
        like = next(actor.parameters(), torch.empty(()))
        self.log_alpha = nn.Parameter(like.new_tensor(math.log(positive("alpha", alpha))), learn_alpha)

    def forward(self, batch: TensorDictBase, *, update_actor: bool = True) -> LossOutput:
        """Without `update_actor` only the critics' term is computed."""
        steps = Transitions(batch, self)
        alpha = self.log_alpha.detach().exp()
        with torch.no_grad():
            allowed = steps.next_mask(self.actor.mask_key)
            next_policy = cast(Categorical, restricted(self.actor.distribution(steps.next_observation), allowed))
            next_q = torch.stack([steps.run_next(critic) for critic in self.target_critics])
            target = steps.td_target(_expected(next_policy, next_q) + alpha * next_policy.entropy(), self.gamma)
        every_q = torch.stack([steps.run(critic) for critic in self.critics])
        q = torch.stack([pick(member, steps.action) for member in every_q])
        terms = {"critic": steps.mean(self._distance(q, target).sum(0))}
        metrics = {"alpha": alpha}
        if update_actor:
            policy = cast(Categorical, policy_of(self.actor, steps))
            entropy = policy.entropy()
            terms["actor"] = -steps.mean(_expected(policy, every_q.detach()) + alpha * entropy)
            if self.log_alpha.requires_grad:
                most = policy.log_probs.isfinite().sum(-1).to(entropy.dtype).log()
                terms["alpha"] = self.log_alpha * steps.mean(entropy.detach() - self.entropy_share * most)
            metrics["entropy"] = entropy.detach().mean()
        return output(terms, steps.td_error(q, target), metrics)


def _expected(policy: Categorical, q: Tensor) -> Tensor:
    """`Σₐ π(a) minᵢ Qᵢ(a)`. A masked action counts for nothing, even where its Q is infinite."""
    if q.shape[1:] != policy.log_probs.shape:
        raise ValueError(
            f"each critic must give {list(policy.log_probs.shape)}, as the actor does, got {list(q.shape[1:])}"
        )
    return (policy.log_probs.exp() * widened(q).amin(0).masked_fill(policy.log_probs.isneginf(), 0.0)).sum(-1)
