import json
import math
import runpy
import sys
from pathlib import Path

import pytest
import torch

from evaluation.learn import GOALS

EXAMPLES = Path(__file__).parents[2] / "examples"
BRIEFLY = {
    "ppo.py": (512, "--epochs", "1"),
    "ppo_recurrent.py": (128, "--envs", "4", "--frames-per-batch", "64", "--epochs", "1"),
    "ppo_gaussian.py": (128, "--envs", "4", "--frames-per-batch", "64", "--epochs", "1"),
    "ppo_masked.py": (128, "--envs", "4", "--frames-per-batch", "64", "--epochs", "1"),
    "sac_discrete.py": (512, "--random-frames", "256", "--updates-per-batch", "2"),
    "a2c.py": (256,),
    "reinforce.py": (1000, "--envs", "1"),
    "dqn.py": (512, "--random-frames", "256", "--updates-per-batch", "2"),
    "sac.py": (20, "--random-frames", "10"),
    "td3.py": (20, "--random-frames", "10"),
    "offline.py": (4, "--episodes", "2"),
}


@pytest.fixture
def monitor(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import monitor

    monkeypatch.setattr(monitor, "CHECK_EPISODES", 2)
    monkeypatch.setattr(monitor, "FINAL_EPISODES", 2)
    threads = torch.get_num_threads()
    yield monitor
    torch.set_num_threads(threads)


@pytest.mark.parametrize("name", GOALS)
def test_each_script_trains_and_saves_its_curve(monitor, monkeypatch, tmp_path, name):
    script, *options = GOALS[name].command
    steps, *brief = BRIEFLY[script]
    length = ["--steps", str(steps), "--check-every", str(steps // 2), "--stop-at", "inf"]
    monkeypatch.setattr(sys, "argv", [script, *options, *brief, *length, "--out", str(tmp_path)])
    names = runpy.run_path(str(EXAMPLES / script))

    result = json.loads((tmp_path / f"{name}-0.json").read_text())
    assert [point[0] for point in result["curve"]] == [steps // 2, steps]
    assert math.isfinite(result["return"])
    assert f"{name} on {result['env']}" in (tmp_path / f"{name}-0.html").read_text()
    algorithm = "discretesac" if name == "sac-discrete" else name.partition("-")[0]
    assert type(names["loss"]).__name__.lower() == f"{algorithm}loss"
    assert len(names["optimizer"].state) == sum(p.requires_grad for p in names["loss"].parameters())
    assert names["Settings"]().steps <= GOALS[name].budget


def test_an_interrupted_run_still_saves_what_it_has(monitor, tmp_path):
    run = monitor.Run(steps=100, check_every=10, stop_at=math.inf, out=tmp_path)
    with pytest.raises(KeyboardInterrupt), monitor.Monitor("x", "CartPole-v1", None, run) as watching:
        watching.solved(10)
        raise KeyboardInterrupt
    assert len(json.loads((tmp_path / "x-0.json").read_text())["curve"]) == 1
