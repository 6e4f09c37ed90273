import subprocess
import sys

import pytest
import torch

from bench_suite.timing import Timer


@pytest.mark.slow
def test_asking_the_installed_suite_for_an_absent_gpu_is_an_error(tmp_path):
    suite = ["-p", "bench_suite.options", "--pyargs", "bench_suite"]
    command = [sys.executable, "-m", "pytest", *suite, "--device", "cuda:99"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert "--device cuda:99: torch" in result.stdout + result.stderr


@pytest.mark.parametrize(("device", "timed"), [("cpu", ["work"]), ("cuda", ["work", "synchronize"])])
def test_a_gpu_is_synchronised_inside_the_timed_call(device, timed, monkeypatch):
    events = []
    monkeypatch.setattr(torch.accelerator, "synchronize", lambda _: events.append("synchronize"))

    def benchmark(target, *args):
        events.clear()
        target(*args)
        return list(events)

    assert Timer(benchmark, torch.device(device))(events.append, "work") == timed
