"""rlcore's results against its peers', by the checks that `make peers` makes before it times anything."""

from dataclasses import replace
from functools import partial

import pytest
import torch

from evaluation.peers.__main__ import cases_of as cases_by_name
from evaluation.peers.__main__ import families
from evaluation.peers.harness.timing import measure
from rlcore.losses import SACLoss
from tests.programs import require_module

# The compiled losses repeat the eager ones' check, after many minutes of compiling.
FAMILIES = [family for family in families() if family != "losses_compiled"]


def cases_of(family):
    try:
        return cases_by_name(family)
    except ModuleNotFoundError as error:
        require_module(error.name)
        raise


@pytest.mark.parametrize("family", FAMILIES)
def test_every_case_agrees(family, subtests, monkeypatch, request):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    cases = cases_of(family)
    assert cases
    for case in cases:
        with subtests.test(case.name):
            torch.manual_seed(0)
            measure(replace(case, rounds=0))


def test_the_cases_for_a_gpu_agree_on_the_cpu():
    gae, _, sample, dqn, *_ = cases_of("cpu")
    for case in (gae, sample, dqn):
        measure(replace(case, rounds=0))


def test_all_ten_losses_are_among_the_cases():
    assert len(cases_of("losses")) == 10


def test_the_check_passes_sac_and_fails_it_once_the_actor_trusts_the_wrong_critic(monkeypatch):
    require_module("torchrl")
    from evaluation.peers._loss_agreement import assert_agreement

    assert_agreement("sac")
    monkeypatch.setattr(SACLoss, "_combine_values", lambda _, q: q.amax(0))
    with pytest.raises(AssertionError, match="sac, actor"):
        assert_agreement("sac")
