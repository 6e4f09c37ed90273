import json
import runpy
import sys
from functools import partial
from pathlib import Path

import pytest
import torch

import rlcore.envs

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_script(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("monitor.CHECK_EPISODES", 2)
    monkeypatch.setattr("monitor.FINAL_EPISODES", 2)
    threads = torch.get_num_threads()

    def run(name, options):
        monkeypatch.setattr(sys, "argv", [name, *options.split(), "--out", str(tmp_path)])
        names = runpy.run_path(str(EXAMPLES / name))
        assert len(names["optimizer"].state) == len(list(names["q_network"].parameters()))
        return names

    yield run
    torch.set_num_threads(threads)


def test_recurrent_dqn_trains_on_slices_with_their_stored_memory(run_script, tmp_path):
    names = run_script("dqn_recurrent.py", "--steps 512 --check-every 256 --random-frames 256 --updates-per-batch 2")
    sample = names["buffer"].sample()
    steps = names["buffer"][sample["index"]]
    assert sample["state"].any() and sample["state"][:, 1:].equal(steps["next", "state"][:, :-1])
    assert len(json.loads((tmp_path / "dqn-recurrent-0.json").read_text())["curve"]) == 2


def test_atari_dqn_trains_reports_its_scores_and_saves_the_network(run_script, monkeypatch, tmp_path, capsys):
    pytest.importorskip("ale_py")
    monkeypatch.setattr(rlcore.envs, "make_atari", partial(rlcore.envs.make_atari, max_num_frames_per_episode=40))
    options = "--envs 2 --steps 48 --random-frames 44 --check-every 24 --capacity 40 --target-every 3 --final-games 1"
    names = run_script("dqn_atari.py", options)
    printed = capsys.readouterr().out
    assert "48 steps: mean score 0.0 in the last 4 games" in printed and "over 1 new games" in printed
    saved = torch.load(tmp_path / "dqn-Pong-0.pt")
    torch.testing.assert_close(saved, names["loss"].target_q_network.state_dict(), rtol=0, atol=0)
