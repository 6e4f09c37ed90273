"""Deterministic policy gradients: DDPG and TD3."""

from collections.abc import Sequence

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore.losses.base import (
    Distance,
    Loss,
    LossOutput,
    as_critics,
    fraction,
    non_negative,
    output,
    require_feed_forward,
)
from rlcore.losses.rows import Transitions
from rlcore.modules.actors import StochasticActor
from rlcore.modules.bounds import Bound, bounds_of
from rlcore.modules.targets import make_target


class DDPGLoss(Loss):
    """DDPG (Lillicrap et al., 2016). `actor` maps observations to actions; `'` marks a target network.

    - `critic = distance(Q(s, a), r + γ Q'(s', μ'(s')))`
    - `actor = -Q(s, μ(s))`
    """

    def __init__(
        self,
        actor: nn.Module,
        critic: nn.Module | Sequence[nn.Module],
        *,
        gamma: float = 0.99,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(distance)
        if isinstance(actor, StochasticActor):
            raise TypeError(f"{type(self).__name__} needs a deterministic actor, got {type(actor).__name__}")
        self.actor = actor
        self.critics = as_critics(critic)
        require_feed_forward(self)
        self.target_actor = make_target(actor)
        self.target_critics = make_target(self.critics)
        self.gamma = fraction("gamma", gamma)

    def forward(self, batch: TensorDictBase, *, update_actor: bool = True) -> LossOutput:
        """Without `update_actor` the actor's term is left out, which is how updates are delayed."""
        steps = Transitions(batch, self)
        critics, targets = self.critics, self.target_critics
        with torch.no_grad():
            next_action = steps.as_input(self._next_action(steps.next_observation))
            next_q = targets.score(targets.encode(steps.next_observation), next_action)
            target = steps.td_target(next_q.amin(0), self.gamma)
        state = critics.encode(steps.observation)
        q = critics.score(state, steps.action)
        terms = {"critic": steps.mean(self._distance(q, target).sum(0))}
        if update_actor:
            first = slice(1) if len(critics) > 1 else None
            action = steps.as_input(self.actor(steps.observation))
            terms["actor"] = -steps.mean(critics.score(state, action, first, frozen=True))
        return output(terms, steps.td_error(q, target))

    def _next_action(self, next_observation: Tensor) -> Tensor:
        action: Tensor = self.target_actor(next_observation)
        return action


class TD3Loss(DDPGLoss):
    """TD3 (Fujimoto et al., 2018): DDPG with two or more critics and a smoothed target action.

    - `critic = Σᵢ distance(Qᵢ(s, a), r + γ minⱼ Qⱼ'(s', a'))`, where `a'` is `μ'(s')` plus
      `N(0, policy_noise)` clipped at `±noise_clip`, kept within the bounds
    - `actor = -Q₁(s, μ(s))`

    The noise is on the [-1, 1] scale. The bounds are a `DeterministicActor`'s own, or `low` and `high`.
    """

    def __init__(
        self,
        actor: nn.Module,
        critics: nn.Module | Sequence[nn.Module],
        *,
        gamma: float = 0.99,
        policy_noise: float = 0.2,
        noise_clip: float = 0.5,
        low: Bound | None = None,
        high: Bound | None = None,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(actor, critics, gamma=gamma, distance=distance)
        if len(self.critics) < 2:
            raise ValueError("TD3 needs at least two critics; with one, use DDPGLoss")
        self.bounds = bounds_of(actor, low, high)
        self.policy_noise = non_negative("policy_noise", policy_noise)
        self.noise_clip = non_negative("noise_clip", noise_clip)

    def _next_action(self, next_observation: Tensor) -> Tensor:
        action = super()._next_action(next_observation)
        noise = (torch.randn_like(action) * self.policy_noise).clamp(-self.noise_clip, self.noise_clip)
        return self.bounds.clip(action + self.bounds.stretch(noise))
