import sys

import psutil
import pytest
import torch

from evaluation import gpu, gpu_slowdown


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_nothing_runs_and_the_error_says_so(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["gpu", "--out", str(tmp_path / "out")])
    assert gpu.main() == gpu.NO_GPU
    assert "nothing was run" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_part_that_fails_is_named_and_the_later_ones_still_run(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(gpu, "parts", lambda *_: {"bad": ["-c", "exit(4)"], "good": ["-c", ""]})
    monkeypatch.setattr(sys, "argv", ["gpu", "--device", "cpu", "--out", str(tmp_path)])
    assert gpu.main() == 1
    printed = capsys.readouterr().out
    assert "| bad | failed with status 4 |" in printed and "| good | passed |" in printed
    assert "nothing about a GPU" in printed


def test_a_part_that_outlasts_its_limit_is_stopped():
    before = psutil.Process().children()
    assert gpu.run(["-c", "import time; time.sleep(600)"], minutes=0.005) == "stopped after 0.005 minutes"
    assert psutil.Process().children() == before


def test_the_planted_slowdown_must_be_found_at_about_its_size():
    def faults(**rows):
        named = {f"test_library.py::test_{name}": {"verdict": x[0], "change": x[1]} for name, x in rows.items()}
        return gpu_slowdown.faults(named)

    assert faults(waiting=("slower", -0.23), launching=("slower", -0.2), renamed=("same", 0)) == []
    assert faults(waiting=("slower", -0.07), launching=("same", 0.01)) == [
        "waiting changed by -7%, not by about -23%",
        "launching is same, not slower",
        "renamed is missing, not same",
    ]
