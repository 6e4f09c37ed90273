"""Reach on a copy of the real library, whose kernels and workers no tracer sees."""

from pathlib import Path

import rlcore
from tests.bench_core.measure.reach.cases import causes_in
from tests.projects import Project

SUITE = """
import torch
from rlcore import estimators
from rlcore.collectors import SyncCollector
from rlcore.envs import GymEnv

ONES, ENDS = torch.ones(2, 4, 1), torch.zeros(2, 4, 1, dtype=torch.bool)

def make_env():
    return GymEnv("CartPole-v1")

def test_td0(benchmark):
    benchmark(estimators.td0, ONES, ONES, done=ENDS, gamma=0.9)

def test_n_step(benchmark):
    benchmark(estimators.n_step, ONES, ONES, done=ENDS, gamma=0.9, n=2)

def test_td1(benchmark):
    benchmark(estimators.td1, ONES, ONES, done=ENDS, gamma=0.9)

def test_workers(benchmark):
    with SyncCollector(make_env, None, num_workers=1, frames_per_batch=4) as collector:
        benchmark(next, collector)
"""
KERNELS = "rlcore/estimators/_kernels.py"


def test_a_kernel_reaches_the_kernels_that_call_it_and_any_worker_process(tmp_path):
    root = Path(rlcore.__file__).parents[1]
    files = {path.relative_to(root).as_posix(): path.read_text() for path in root.glob("rlcore/**/*.py")}
    project = Project(tmp_path, {**files, "test_suite.py": SUITE})
    project.write({KERNELS: files[KERNELS].replace("range(reward.size)", "range(0, reward.size)", 1)})
    found = causes_in(project)
    runs = {name: [cause.name for cause in found[name] if cause.how == "runs"] for name in ("td0", "n_step", "td1")}
    assert runs == {"td0": ["td0"], "n_step": ["td0"], "td1": []}
    assert any("child process" in (cause.why or "") for cause in found["workers"])
