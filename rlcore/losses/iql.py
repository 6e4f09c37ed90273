"""Implicit Q-learning."""

from collections.abc import Sequence

import torch
from tensordict import TensorDictBase
from torch import nn

from rlcore.losses.base import (
    Distance,
    Loss,
    LossOutput,
    as_critics,
    fraction,
    non_negative,
    output,
    positive,
    require_feed_forward,
)
from rlcore.losses.rows import Transitions
from rlcore.losses.trunk import policy_and_value, require_stochastic
from rlcore.modules.actors import StochasticActor
from rlcore.modules.targets import make_target


class IQLLoss(Loss):
    """IQL (Kostrikov et al., 2022), which never scores an action outside its data set.

    With `u = minᵢ Qᵢ'(s, a) - V(s)`:

    - `value = |expectile - 1(u < 0)| u²`
    - `critic = Σᵢ distance(Qᵢ(s, a), r + γ V(s'))`
    - `actor = -min(exp(beta u), max_weight) log π(a|s)`
    """

    def __init__(
        self,
        actor: StochasticActor,
        critics: nn.Module | Sequence[nn.Module],
        value: nn.Module,
        *,
        gamma: float = 0.99,
        expectile: float = 0.7,
        beta: float = 3.0,
        max_weight: float = 100.0,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(distance)
        require_stochastic(actor, self)
        self.actor = actor
        self.critics = as_critics(critics)
        self.value = value
        require_feed_forward(self)
        self.target_critics = make_target(self.critics)
        self.gamma = fraction("gamma", gamma)
        self.expectile = fraction("expectile", expectile)
        self.beta = non_negative("beta", beta)
        self.max_weight = positive("max_weight", max_weight)

    def forward(self, batch: TensorDictBase) -> LossOutput:
        steps = Transitions(batch, self)
        critics, targets = self.critics, self.target_critics
        action = steps.action if steps.action.ndim > 1 else steps.action.unsqueeze(1)
        with torch.no_grad():
            next_value = steps.one_per_row(self.value(steps.next_observation), "a state's value")
            target = steps.td_target(next_value, self.gamma)
            target_q = targets.score(targets.encode(steps.observation), action).amin(0)
        q = critics.score(critics.encode(steps.observation), action)
        policy, value = policy_and_value(self.actor, self.value, steps)
        advantage = target_q - steps.one_per_row(value, "a state's value")
        weight = (self.beta * advantage.detach()).exp().clamp_max(self.max_weight)
        side = torch.where(advantage > 0, self.expectile, 1 - self.expectile)
        terms = {
            "critic": steps.mean(self._distance(q, target).sum(0)),
            "value": steps.mean(side * advantage.square()),
            "actor": -steps.mean(weight * policy.log_prob(steps.get("action"))),
        }
        return output(terms, steps.td_error(q, target))
