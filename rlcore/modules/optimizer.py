"""Adam and gradient clipping in one step."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.optimizer import ParamsT

from rlcore._fast.adam import try_step


class ClippedAdam(torch.optim.Optimizer):
    """`clip_grad_norm_(parameters, max_grad_norm)` followed by a step of `torch.optim.Adam`.

    For a small network, the two cost torch as much as the backward pass. Here they are one kernel on a CPU,
    and torch's fused Adam elsewhere. The norm is taken over all the parameter groups together.
    """

    def __init__(
        self,
        parameters: ParamsT,
        *,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        max_grad_norm: float = math.inf,
    ) -> None:
        if not (lr >= 0 and eps >= 0 and all(0 <= beta < 1 for beta in betas) and max_grad_norm > 0):
            raise ValueError(
                "lr and eps must be at least 0, betas in [0, 1) and max_grad_norm above 0, "
                f"got {lr=}, {eps=}, {betas=}, {max_grad_norm=}"
            )
        # "fused" tells `load_state_dict` to keep the step counts on the parameters' device.
        defaults = {"lr": lr, "betas": betas, "eps": eps, "max_grad_norm": max_grad_norm, "fused": True}
        super().__init__(parameters, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add parameters with their own `lr`, `betas` or `eps`."""
        if unknown := sorted(param_group.keys() - {"params", "lr", "betas", "eps", "name"}):
            raise ValueError(f"a parameter group may set lr, betas and eps, not {', '.join(unknown)}")
        super().add_param_group(param_group)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load a checkpoint of this class, or of `torch.optim.Adam`, which leaves `max_grad_norm` as it is."""
        groups = []
        for saved in state_dict["param_groups"]:
            if "amsgrad" not in saved and "max_grad_norm" not in saved:
                raise ValueError("the checkpoint is neither ClippedAdam's nor torch.optim.Adam's")
            if refused := [name for name in ("weight_decay", "amsgrad", "maximize") if saved.get(name)]:
                raise ValueError(f"the checkpoint sets {refused[0]}, which ClippedAdam does not have")
            groups.append({"max_grad_norm": self.param_groups[0]["max_grad_norm"], **saved, "fused": True})
        super().load_state_dict({**state_dict, "param_groups": groups})

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradients."""
        if not set_to_none:
            super().zero_grad(set_to_none)
            return
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if not try_step(self.param_groups, self.state):
            self._step_in_torch()
        return loss

    @torch.no_grad()
    def _step_in_torch(self) -> None:
        groups = [
            (group, [self._tensors(parameter) for parameter in group["params"] if parameter.grad is not None])
            for group in self.param_groups
        ]
        excess = self._excess([tensors[1] for _, members in groups for tensors in members])
        for group, members in groups:
            if not members:
                continue
            parameters, grads, means, squares, steps = map(list, zip(*members, strict=True))
            adam(
                *(parameters, grads, means, squares, [], steps),
                fused=True,
                grad_scale=excess,
                lr=group["lr"],
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                eps=group["eps"],
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
            )

    def _tensors(self, parameter: Tensor) -> tuple[Tensor, ...]:
        state, grad = self.state[parameter], parameter.grad
        assert grad is not None
        if not state:
            state["step"] = torch.zeros((), dtype=torch.float32, device=parameter.device)
            state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(parameter), torch.zeros_like(parameter)
        if state["exp_avg"].shape != parameter.shape:
            raise ValueError(
                f"a parameter of shape {list(parameter.shape)} has a state of {list(state['exp_avg'].shape)}"
            )
        # The kernel walks all four through memory in step, and a checkpoint may have another layout.
        if grad.is_sparse or grad.stride() != parameter.stride():
            grad = parameter.grad = torch.empty_like(parameter).copy_(grad.to_dense())
        if state["exp_avg"].stride() != parameter.stride():
            for moment in ("exp_avg", "exp_avg_sq"):
                state[moment] = torch.empty_like(parameter).copy_(state[moment])
        return parameter, grad, state["exp_avg"], state["exp_avg_sq"], state["step"]

    def _excess(self, grads: list[Tensor]) -> Tensor | None:
        """What the gradients must be divided by, or None if they are not clipped."""
        limit = self.param_groups[0]["max_grad_norm"]
        if limit == math.inf or not grads:
            return None
        return torch.nn.utils.get_total_norm(grads).float().div_(limit).clamp_min_(1.0)
