"""PPO's actor term for a categorical policy, and its gradient, as one kernel."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rlcore import _fast
from rlcore._fast.memory import address, is_watched, kernels


def clipped_surrogate(
    log_probs: Tensor,
    action: Tensor,
    old_log_prob: Tensor,
    advantage: Tensor,
    *,
    clip: float,
    normalize: bool,
    plain: Callable[[], Tensor],
) -> Tensor:
    """What `plain` computes from `log_probs`, `[rows, choices]`, and the three others, `[rows]`."""
    if is_watched() or not _fast.enabled("ppo"):
        return plain()
    places = address(log_probs), address(old_log_prob), address(advantage)
    fits = log_probs.shape[:-1] == action.shape == old_log_prob.shape == advantage.shape and action.ndim == 1
    if 0 in places or not (fits and address(action, torch.int64)):
        return plain()
    slope = torch.empty_like(log_probs)
    in_range, term = kernels("update_kernels").surrogate(
        action.numpy(), log_probs.shape[1], (*places, slope.data_ptr()), float(clip), bool(normalize)
    )
    if not in_range:
        return plain()
    output: Tensor = _Known.apply(log_probs, (term, slope, plain))  # type: ignore[no-untyped-call]
    return output


class _Known(torch.autograd.Function):
    """A scalar whose value and gradient are already known."""

    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, known: tuple[float, Tensor, Callable[[], Tensor]]) -> Tensor:
        term, ctx.slope, ctx.plain = known
        ctx.log_probs = log_probs
        return log_probs.new_full((), term)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        if torch.is_grad_enabled():  # The caller will differentiate the gradient in turn.
            return torch.autograd.grad(ctx.plain(), ctx.log_probs, grad, create_graph=True)[0], None
        return grad * ctx.slope, None
