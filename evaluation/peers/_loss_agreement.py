"""Checking that a loss and TorchRL's give the same terms and gradients, from the same weights and noise."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bench_suite.cases.loss_workloads import ACTION, ROWS, make_batch, make_loss
from evaluation.peers._torchrl_losses import counterpart, their_batch
from rlcore.losses import Loss

_ON_POLICY = {"actor": "loss_objective", "value": "loss_critic", "entropy": "loss_entropy"}
_SOFT = {"critic": "loss_qvalue", "actor": "loss_actor", "alpha": "loss_alpha"}
THEIR_TERMS = {
    "dqn": {"critic": "loss"},
    "ddpg": {"critic": "loss_value", "actor": "loss_actor"},
    "td3": {"critic": "loss_qvalue", "actor": "loss_actor"},
    "sac": _SOFT,
    # The temperature's term differs on purpose: rlcore keeps SAC's, which the "sac" row checks.
    "redq": {"critic": "loss_qvalue", "actor": "loss_actor"},
    "cql": {**_SOFT, "conservative": "loss_cql", "cloning": "loss_actor_bc"},
    "iql": {"critic": "loss_qvalue", "value": "loss_value", "actor": "loss_actor"},
    "a2c": _ON_POLICY,
    "ppo": _ON_POLICY,
    "reinforce": {"actor": "loss_actor", "value": "loss_value"},
}


class SameNoise(TorchFunctionMode):
    """Answers each random draw from fixed tables, since the libraries draw in different orders."""

    def __init__(self) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        self._normal = torch.randn(ROWS * ACTION, generator=generator)
        self._uniform = torch.rand(ROWS * ACTION, generator=generator)

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in (torch.randn, torch.randn_like, torch.normal, Tensor.normal_):
            return result.copy_(_tiled(self._normal, result))
        if func in (torch.rand_like, Tensor.uniform_):
            low, high = args[1:] or (0, 1)
            return result.copy_(low + (high - low) * _tiled(self._uniform, result))
        if func is torch.randperm:
            return torch.arange(len(result)).roll(3)
        return result


def _tiled(table: Tensor, like: Tensor) -> Tensor:
    return table.repeat(like.numel() // len(table)).view(like.shape)


def assert_agreement(name: str) -> None:
    """Raise `AssertionError` unless each term and its gradient agree, at float32's default tolerances."""
    for variant in (False, True) if name in ("dqn", "redq") else (False,):
        ours, batch = make_loss(name), make_batch(name)
        _leave_neutral_settings(name, ours, variant)
        theirs = counterpart(name, ours, older_redq=variant)
        pairs = list(_same_parameters(ours, theirs))
        _move_targets(ours, theirs)
        with SameNoise():
            our_terms, their_terms = ours(batch).terms, theirs(their_batch(batch))
        for term, their_name in THEIR_TERMS[name].items():
            _assert_same_term(f"{name}, {term}", our_terms[term], their_terms[their_name], pairs)


def _leave_neutral_settings(name: str, loss: Any, variant: bool) -> None:
    """At α = 1, expectile 0.5 or β = 1, a setting applied in the wrong place would go unseen."""
    if name == "dqn":
        loss.double_q = variant
    elif name == "iql":
        loss.expectile, loss.beta = 0.8, 2.0
    elif hasattr(loss, "log_alpha"):
        loss.log_alpha.data.fill_(-0.7)


def _same_parameters(ours: Loss, theirs: nn.Module) -> Iterator[tuple[Tensor, Tensor, Any]]:
    """Pair each of our trained parameters with theirs, or its part of theirs, by its random values."""
    parts = [
        (parameter, index)
        for parameter in theirs.parameters()
        if parameter.requires_grad
        for index in (..., *(range(2) if parameter.shape[:1] == (2,) else ()))
    ]
    for name, parameter in ours.named_parameters():
        if parameter.requires_grad:
            matches = [
                (other, index)
                for other, index in parts
                if other[index].shape == parameter.shape and torch.allclose(other[index], parameter)
            ]
            assert len(matches) == 1, f"{name} has {len(matches)} counterparts in TorchRL's loss"
            yield parameter, *matches[0]


def _move_targets(ours: Loss, theirs: nn.Module) -> None:
    """Negate the targets' output biases, so that reading an online network instead would show."""
    our_targets = [tensor for name, tensor in ours.named_parameters() if name.startswith("target_")]
    their_targets = [
        tensor
        for name, child in theirs.named_children()
        if name.startswith("target_")
        for tensor in TensorDict(cast(Any, child.data)).values(include_nested=True, leaves_only=True)
    ]
    for tensor in our_targets + their_targets:
        if tensor.shape[-1] <= 2 * ACTION and tensor.shape[-2:-1] != (128,):
            tensor.data.neg_()


def _assert_same_term(label: str, ours: Tensor, theirs: Tensor, pairs: list[tuple[Tensor, Tensor, Any]]) -> None:
    def explain(message: str) -> str:
        return f"{label}: {message}"

    assert ours.isfinite(), explain("not finite")
    torch.testing.assert_close(ours, theirs, msg=explain)
    our_parameters, their_parameters, indices = zip(*pairs, strict=True)
    our_grads = torch.autograd.grad(ours, our_parameters, retain_graph=True, materialize_grads=True)
    their_grads = torch.autograd.grad(theirs, their_parameters, retain_graph=True, materialize_grads=True)
    their_parts = [grad[index] for grad, index in zip(their_grads, indices, strict=True)]
    torch.testing.assert_close(list(our_grads), their_parts, msg=explain)
    # Many gradients are smaller than the default absolute tolerance, so hold them to a relative one too.
    ours, theirs = (torch.cat([grad.flatten() for grad in side]) for side in (our_grads, their_parts))
    assert (ours - theirs).norm() < 1e-4 * theirs.norm(), explain("the gradients differ")
