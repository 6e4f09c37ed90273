import runpy
from functools import partial
from itertools import islice
from pathlib import Path

import gymnasium
import pytest
import torch
from gymnasium.vector import VectorWrapper
from torch import nn

from rlcore.collectors import AsyncCollector, Collector, SyncCollector
from rlcore.envs import GymEnv, ObservationNorm
from rlcore.modules import MLP, CategoricalActor, Recurrent
from tests.rlcore.envs.test_saving import Locked, through_a_file
from tests.rlcore.envs.toys import Constant, Counting, values

KINDS = {
    "local": Collector,
    "sync": partial(SyncCollector, num_workers=2),
    "async": partial(AsyncCollector, num_workers=1),
}
ENVS = {
    "singles": lambda: GymEnv("CartPole-v1", 2, transforms=[ObservationNorm()]),
    "late": lambda: VectorWrapper(gymnasium.make_vec("CartPole-v1", 2)),
}


def actor():
    return CategoricalActor(Recurrent(nn.GRU(4, 3), MLP(3, 2)))


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("make_env", ENVS.values(), ids=ENVS)
def test_a_loaded_collector_gives_the_batches_that_the_saved_one_went_on_to_give(kind, make_env):
    build = partial(kind, make_env, frames_per_batch=48, total_frames=48 * 5, random_frames=110)
    with build(actor(), seed=0) as first, build(actor(), seed=1) as second:
        next(first)
        first.update_weights(actor())
        next(first)
        state = through_a_file(first.state_dict())
        expected = list(first)
        next(second)
        second.load_state_dict(state)
        assert (second.frames, second.policy_version) == (96, 1)
        got = list(second)
    assert len(got) == 3
    assert (torch.cat(got, 1) == torch.cat(expected, 1)).all()
    assert {-1, 1} <= set(torch.cat(got, 1)["policy_version"].unique().tolist())


def test_batches_that_async_workers_had_begun_are_neither_lost_nor_repeated():
    build = partial(AsyncCollector, partial(Counting, 999), num_workers=2, frames_per_batch=5, total_frames=40)
    with build() as first, build() as second:
        batches = list(islice(first, 3))
        second.load_state_dict(through_a_file(first.state_dict()))
        batches += list(second)
    frames = torch.cat(batches, 1)[0]
    assert len(frames) == 40
    for worker in frames["traj_id"].unique():
        counts = values(frames["observation"][frames["traj_id"] == worker])
        assert counts == list(range(len(counts)))


def test_the_learner_is_told_when_episodes_start_anew_and_their_ids_are_new():
    with SyncCollector([Locked], frames_per_batch=2) as collector:
        before = next(collector)
        with pytest.warns(UserWarning, match="new episodes start"):
            collector.load_state_dict(collector.state_dict())
        assert next(collector)["traj_id"].min() > before["traj_id"].max()


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (GymEnv(Counting).state_dict(), "not what a collector's state_dict returns"),
        (Collector(Counting, Constant(), frames_per_batch=3).state_dict(), "frames_per_batch=3"),
        (Collector(GymEnv(Counting, 2), Constant(), frames_per_batch=2).state_dict(), "2 envs"),
        (Collector(Counting, nn.Linear(1, 1), frames_per_batch=2).state_dict(), "do not fit policy"),
        (Collector(Counting, frames_per_batch=2).state_dict(), "do not fit policy"),
    ],
)
def test_another_collectors_state_is_refused_and_changes_nothing(state, message):
    collector = Collector(partial(Counting, 9), Constant(), frames_per_batch=2)
    next(collector)
    with pytest.raises(ValueError, match=message):
        collector.load_state_dict(state)
    assert (values(next(collector)["observation"]), collector.frames) == ([[2, 3]], 4)


def test_the_example_ends_with_the_same_weights_whether_or_not_it_was_stopped(tmp_path, monkeypatch, capsys):
    def run(name, steps):
        monkeypatch.setattr("sys.argv", ["resume.py", str(tmp_path / name), "--steps", str(steps)])
        runpy.run_path(str(Path(__file__).parents[3] / "examples/resume.py"), run_name="__main__")
        return torch.load(tmp_path / name)["loss"]

    run("stopped.pt", 256)
    torch.testing.assert_close(run("stopped.pt", 768), run("whole.pt", 768), rtol=0, atol=0)
    assert "going on from frame 256" in capsys.readouterr().out
