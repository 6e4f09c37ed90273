"""The work that a GPU takes over, against TorchRL on the same device: GAE, replay, and the losses with backward."""

import logging
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torchrl import data as peer
from torchrl.objectives.value.functional import vec_generalized_advantage_estimate

from bench_suite.cases.loss_workloads import LOSSES, make_batch, make_loss
from bench_suite.items import assert_numbered, numbered_items
from bench_suite.rollouts import random_rollout
from evaluation.peers._loss_agreement import assert_agreement
from evaluation.peers._loss_contest import backward, label
from evaluation.peers._torchrl_losses import counterpart, their_batch, their_total
from evaluation.peers.harness import Case, Contest, Target
from rlcore.buffers import ReplayBuffer, TensorStorage
from rlcore.estimators import gae

logging.getLogger("torchrl").setLevel(logging.WARNING)  # It announces every allocation.


def _gae(rows: int, steps: int, device: torch.device, _: ExitStack) -> Contest:
    reward, value, next_value, done, terminated = random_rollout(rows, steps, device=device)
    ours = partial(gae, reward, value, next_value, done=done, terminated=terminated, gamma=0.99, lmbda=0.95)
    theirs = partial(vec_generalized_advantage_estimate, 0.99, 0.95, value, next_value, reward, done, terminated)

    def check(outputs: dict[str, Any]) -> None:
        torch.testing.assert_close(outputs["rlcore"], outputs["TorchRL"], atol=1e-3, rtol=1e-3)

    return Contest({"rlcore": ours, "TorchRL": theirs}, check)


def _sample(device: torch.device, _: ExitStack) -> Contest:
    items = numbered_items(10_000)
    buffers = {
        "rlcore": ReplayBuffer(TensorStorage(len(items), device=device), batch_size=256),
        "TorchRL": peer.ReplayBuffer(storage=peer.LazyTensorStorage(len(items), device=device), batch_size=256),
    }
    for buffer in buffers.values():
        buffer.extend(items.to(device))

    def check(outputs: dict[str, Any]) -> None:
        for sample in outputs.values():
            assert (len(sample), sample["a"].device.type) == (256, device.type)
            assert_numbered(sample["a"], sample["b", "c"], sample["a"][:, 0].long())

    return Contest({name: buffer.sample for name, buffer in buffers.items()}, check)


def _loss(name: str, device: torch.device, _: ExitStack) -> Contest:
    """The two libraries' values are compared on the CPU, where both can be given the same random numbers."""
    ours, batch = make_loss(name), make_batch(name).to(device)
    theirs = counterpart(name, ours, older_redq=True).to(device)
    contenders = {
        "rlcore": backward(ours.to(device), batch, lambda out: out.total, compiled=False),
        "TorchRL": backward(theirs, their_batch(batch), their_total, compiled=False),
    }

    def check(totals: dict[str, Tensor]) -> None:
        assert all(total.isfinite() and total.device.type == device.type for total in totals.values()), totals
        assert_agreement(name)

    return Contest(contenders, check)


def cases(device: torch.device) -> list[Case]:
    no_slower = (Target("TorchRL", 1),)
    return [
        Case("GAE 300×500", partial(_gae, 300, 500, device), no_slower),
        Case("GAE 4096×32", partial(_gae, 4096, 32, device), no_slower),
        Case("sample, tensor", partial(_sample, device), no_slower),
        *(Case(label(name), partial(_loss, name, device), no_slower, min_calls=3) for name in LOSSES),
    ]
