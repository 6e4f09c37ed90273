"""Policies that add exploration to a network.

Their rates are buffers, so a collector's weight update and a checkpoint both carry them.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from rlcore.modules.bounds import Bound, bounds_of
from rlcore.modules.masks import MASK_KEY, Key, expected_mask, guard_forward, masked, require_choice
from rlcore.modules.recurrent import Carried, advance, inputs_of


class EpsilonGreedy(nn.Module):
    """With probability `epsilon` a uniformly random action, otherwise the one with the highest Q.

    It never takes an action whose Q is `-inf`, or which the mask stored under `mask_key` forbids.
    """

    _epsilon: Tensor
    mask_key: Key | None = MASK_KEY

    def __init__(self, q_network: nn.Module, *, epsilon: float = 0.1, mask_key: Key | None = MASK_KEY) -> None:
        super().__init__()
        self.q_network, self.mask_key = q_network, mask_key
        guard_forward(self)
        self.register_buffer("_epsilon", torch.zeros(()))
        self.epsilon = epsilon

    @property
    def epsilon(self) -> float:
        """Assign to it to follow a schedule. At 0 the policy is greedy."""
        return self._epsilon.item()

    @epsilon.setter
    def epsilon(self, value: float) -> None:
        if not 0 <= value <= 1:
            raise ValueError(f"epsilon must lie in [0, 1], got {value}")
        self._epsilon.fill_(value)

    @property
    def extra_inputs(self) -> dict[str, Key]:
        """The keywords that `forward` takes besides the observation, and the keys of a step that hold them."""
        return inputs_of(self.q_network, self.mask_key)

    def forward(self, observation: Tensor, mask: Tensor | None = None, state: Tensor | None = None) -> Any:
        """The action. With a recurrent network, a dict of the `"action"` and the next state."""
        q, carried = self._values(observation, mask, state)
        explore = torch.rand(q.shape[:-1], device=q.device) < self._epsilon
        action = torch.where(explore, _any_allowed(q), q.argmax(-1))
        return {"action": action, **carried} if carried else action

    def random_action(self, observation: Tensor, mask: Tensor | None = None, state: Tensor | None = None) -> Any:
        """`forward` as if `epsilon` were 1. Collectors call this during their warm-up."""
        q, carried = self._values(observation, mask, state)
        return {"action": _any_allowed(q), **carried} if carried else _any_allowed(q)

    def _values(self, observation: Tensor, mask: Tensor | None, state: Tensor | None) -> tuple[Tensor, Carried]:
        q, carried = advance(self.q_network, observation, state)
        if expected_mask(mask, self.mask_key) is not None:
            q = masked(q, mask)
            require_choice(q.amax(-1) > -math.inf)
        return q, carried


def _any_allowed(q: Tensor) -> Tensor:
    return torch.rand(q.shape, device=q.device).masked_fill_(q == -math.inf, -1.0).argmax(-1)


class GaussianNoise(nn.Module):
    """Adds `N(0, sigma)` to a deterministic actor's action, and clips the sum to the bounds.

    `sigma` is on the [-1, 1] scale: it is multiplied by half the width of the bounds.
    """

    _sigma: Tensor

    def __init__(
        self, actor: nn.Module, *, sigma: float = 0.1, low: Bound | None = None, high: Bound | None = None
    ) -> None:
        super().__init__()
        self.actor = actor
        self.bounds = bounds_of(actor, low, high)
        self.register_buffer("_sigma", torch.zeros(()))
        self.sigma = sigma

    @property
    def sigma(self) -> float:
        """Assign to it to follow a schedule."""
        return self._sigma.item()

    @sigma.setter
    def sigma(self, value: float) -> None:
        if not 0 <= value < math.inf:
            raise ValueError(f"sigma must be finite and at least 0, got {value}")
        self._sigma.fill_(value)

    def forward(self, observation: Tensor) -> Tensor:
        action: Tensor = self.actor(observation)
        return self.bounds.clip(action + self.bounds.stretch(torch.randn_like(action) * self._sigma))
