"""Deep Q-learning."""

import torch
from tensordict import TensorDictBase
from torch import nn

from rlcore.losses.base import Distance, Loss, LossOutput, fraction, output
from rlcore.losses.rows import Transitions
from rlcore.modules.distributions import pick
from rlcore.modules.exploration import EpsilonGreedy
from rlcore.modules.masks import MASK_KEY, Key, masked
from rlcore.modules.targets import make_target


class DQNLoss(Loss):
    """DQN (Mnih et al., 2015), and with `double`, double DQN (van Hasselt et al., 2016).

    `q_network` maps `[rows, ...]` observations to `[rows, actions]`. The one term is
    `critic = distance(Q(s, a), r + γ Q'(s', a'))`, where `a'` maximises the target network `Q'`,
    or with `double` the online network, among the actions that the mask under `mask_key` allows.
    A `Recurrent` network trains on `[sequences, steps]`.
    """

    mask_key: Key | None = MASK_KEY

    def __init__(
        self,
        q_network: nn.Module,
        *,
        gamma: float = 0.99,
        double: bool = False,
        mask_key: Key | None = MASK_KEY,
        distance: Distance = "l2",
    ) -> None:
        super().__init__(distance)
        if isinstance(q_network, EpsilonGreedy):
            raise TypeError("DQNLoss needs Q-values, but EpsilonGreedy(q) gives actions; pass q itself")
        self.q_network = q_network
        self.target_q_network = make_target(q_network)
        self.gamma = fraction("gamma", gamma)
        self.double_q = double
        self.mask_key = mask_key

    def forward(self, batch: TensorDictBase) -> LossOutput:
        steps = Transitions(batch, self)
        with torch.no_grad():
            allowed = steps.next_mask(self.mask_key)
            next_q = masked(steps.run_next(self.target_q_network), allowed)
            if self.double_q:
                next_value = pick(next_q, masked(steps.run_next(self.q_network), allowed).argmax(-1))
            else:
                next_value = next_q.amax(-1)
            target = steps.td_target(steps.one_per_row(next_value, "the best Q of a sample"), self.gamma)
        q = pick(steps.run(self.q_network), steps.action)
        return output({"critic": steps.mean(self._distance(q, target))}, steps.td_error(q, target))
