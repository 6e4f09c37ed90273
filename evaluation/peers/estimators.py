"""Returns and advantages against TorchRL's loop and vectorised variants, of which the faster counts."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torchrl.objectives.value import functional as peer

from bench_suite.rollouts import random_rollout
from evaluation.peers.harness import Case, Contest, Target
from rlcore.estimators import gae, td0, td1, td_lambda, vtrace

LMBDA = 0.95


def _contest(ours: Callable[[], Any], arguments: tuple[Any, ...], **variants: Callable[..., Any]) -> Contest:
    def check(outputs: dict[str, Any]) -> None:
        for output in outputs.values():
            torch.testing.assert_close(outputs["rlcore"], output, atol=1e-4, rtol=1e-4)

    theirs = {f"TorchRL ({name})": partial(function, *arguments) for name, function in variants.items()}
    return Contest({"rlcore": ours, **theirs}, check)


def _gae(rows: int, steps: int, gamma: Any, _: ExitStack, *, per_step: bool = False, **ends: Any) -> Contest:
    reward, value, next_value, done, terminated = random_rollout(rows, steps, **ends)
    if per_step:
        gamma = torch.full_like(reward, gamma)
    return _contest(
        partial(gae, reward, value, next_value, done=done, terminated=terminated, gamma=gamma, lmbda=LMBDA),
        (gamma, LMBDA, value, next_value, reward, done, terminated),
        vec=peer.vec_generalized_advantage_estimate,
        loop=peer.generalized_advantage_estimate,
    )


def _td0(rows: int, steps: int, _: ExitStack) -> Contest:
    reward, _value, next_value, _done, terminated = random_rollout(rows, steps)
    ours = partial(td0, reward, next_value, terminated=terminated, gamma=0.95)
    return _contest(ours, (0.95, next_value, reward, terminated), vec=peer.td0_return_estimate)


def _td1(_: ExitStack) -> Contest:
    reward, _value, next_value, done, terminated = random_rollout(300, 500)
    return _contest(
        partial(td1, reward, next_value, done=done, terminated=terminated, gamma=0.95),
        (0.95, next_value, reward, done, terminated),
        vec=peer.vec_td1_return_estimate,
        loop=peer.td1_return_estimate,
    )


def _td_lambda(_: ExitStack) -> Contest:
    reward, _value, next_value, done, terminated = random_rollout(300, 500)
    return _contest(
        partial(td_lambda, reward, next_value, done=done, terminated=terminated, gamma=0.95, lmbda=LMBDA),
        (0.95, LMBDA, next_value, reward, done, terminated),
        vec=peer.vec_td_lambda_return_estimate,
        loop=peer.td_lambda_return_estimate,
    )


def _vtrace(_: ExitStack) -> Contest:
    reward, value, next_value, done, terminated = random_rollout(300, 500, truncations=0.5)
    log_prob, behavior = -torch.rand_like(reward), -torch.rand_like(reward)
    keywords: dict[str, Any] = {
        "log_prob": log_prob,
        "behavior_log_prob": behavior,
        "done": done,
        "terminated": terminated,
    }
    return _contest(
        partial(vtrace, reward, value, next_value, **keywords, gamma=0.95),
        (0.95, log_prob, behavior, value, next_value, reward, done, terminated),
        loop=peer.vtrace_advantage_estimate,
    )


def cases() -> list[Case]:
    scans = (Target("TorchRL", 20, mean_of="reference scans"),)
    each_gae, no_slower = (Target("TorchRL", 12), *scans), (Target("TorchRL", 1),)
    return [
        Case("GAE 300×500", partial(_gae, 300, 500, 0.95), each_gae),
        Case("GAE 32×512", partial(_gae, 32, 512, 0.99), each_gae),
        Case("GAE 1×512", partial(_gae, 1, 512, 0.99), each_gae),
        Case("GAE 32×512, γ per step", partial(_gae, 32, 512, 0.99, per_step=True), scans),
        Case("GAE 1×512, γ per step", partial(_gae, 1, 512, 0.99, per_step=True), scans),
        Case("TD(1) 300×500", _td1, scans),
        Case("TD(λ) 300×500", _td_lambda, scans),
        Case("TD(0) 300×500", partial(_td0, 300, 500), no_slower),
        Case("TD(0) 1×512", partial(_td0, 1, 512), no_slower),
        Case("GAE 32×512, long episodes", partial(_gae, 32, 512, 0.99, ends=0.001, truncations=0.5), no_slower),
        Case("V-trace 300×500", _vtrace, no_slower),
    ]
