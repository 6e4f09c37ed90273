import itertools
import pickle
import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict import TensorDict

from rlcore.buffers import ReplayBuffer, SliceSampler, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import GymEnv


def batch(step, *, traj_id=None, done=None):
    step = torch.as_tensor(step)
    data = TensorDict(step=step, batch_size=step.shape)
    if traj_id is not None:
        data["traj_id"] = torch.as_tensor(traj_id).expand(step.shape)
    if done is not None:
        data["next", "done"] = torch.as_tensor(done).expand(step.shape)[..., None]
    return data


def sliced(capacity, length, *batches, **keys):
    buffer = ReplayBuffer(TensorStorage(capacity), SliceSampler(slice_len=length, **keys), seed=0)
    for each in batches:
        buffer.extend(each)
    return buffer


def slices(buffer):
    return set(map(tuple, buffer.sample(800)["step"].tolist()))


@pytest.mark.parametrize("marks", [{"traj_id": 0}, {"done": False}], ids=["ids", "flags"])
@pytest.mark.parametrize("write", [1, 4, 8])
def test_slices_cross_the_wrap_but_never_the_cursor(marks, write):
    buffer = sliced(6, 3, *batch(range(8), **marks).split(write))
    assert buffer[:]["step"].tolist() == [6, 7, 2, 3, 4, 5]
    assert slices(buffer) == {(2, 3, 4), (3, 4, 5), (4, 5, 6), (5, 6, 7)}


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    capacity=st.integers(4, 30),
    length=st.integers(1, 4),
    envs=st.integers(1, 3),
    writes=st.lists(st.integers(1, 12), min_size=1, max_size=6),
    marks=st.sampled_from([("traj_id",), ("done",), ("traj_id", "done")]),
    seed=st.integers(0, 999),
)
def test_the_slices_are_exactly_those_of_the_held_episodes(capacity, length, envs, writes, marks, seed):
    rng, ids = random.Random(seed), itertools.count(envs)
    buffer, current, episode_of = sliced(capacity, length), list(range(envs)), []
    for time in writes:
        first, done = len(episode_of), [[rng.random() < 0.2 for _ in range(time)] for _ in range(envs)]
        for env, t in itertools.product(range(envs), range(time)):
            episode_of.append(current[env])
            if done[env][t]:
                current[env] = next(ids)
        step = torch.arange(first, len(episode_of)).reshape(envs, time)
        known = {"traj_id": torch.tensor(episode_of)[step], "done": done}
        buffer.extend(batch(step, **{mark: known[mark] for mark in marks}))

        held = range(len(episode_of))[-capacity:]
        episodes = [[k for k in held if episode_of[k] == episode] for episode in set(episode_of)]
        expected = {tuple(e[i : i + length]) for e in episodes for i in range(len(e) - length + 1)}
        if expected:
            assert slices(buffer) == expected
        else:
            with pytest.raises(ValueError, match=f"has {length} steps in a row"):
                buffer.sample(1)


def test_a_collectors_batches_give_slices_longer_than_any_of_them():
    env = GymEnv("CartPole-v1", num_envs=3, seed=0)
    with Collector(env, None, frames_per_batch=12, total_frames=360) as collector:
        sample = sliced(100, 7, *collector, traj_key="traj_id").sample(200)
    assert torch.equal(sample["observation"][:, 1:], sample["next", "observation"][:, :-1])
    assert not sample["next", "done"][:, :-1].any()
    assert sample["next", "done"][:, -1].any()


@pytest.mark.parametrize("source", ["rollouts", "collectors"])
def test_a_reset_between_writes_ends_the_slices_though_no_flag_shows_it(source):
    buffer = sliced(500, 5)
    for seed in range(4):
        env = GymEnv("CartPole-v1", num_envs=3, seed=seed)
        if source == "rollouts":
            buffer.extend(env.rollout(6))
        else:
            with Collector(env, None, frames_per_batch=9, total_frames=18) as collector:
                for each in collector:
                    buffer.extend(each)
    sample = buffer.sample(800)
    assert torch.equal(sample["observation"][:, 1:], sample["next", "observation"][:, :-1])
    assert len(sample["index"][:, 0].unique()) == 4 * 3 * 2


@pytest.mark.parametrize("key", [("observation",), ("observation", "position"), ("pixels",)])
def test_a_write_continues_only_from_the_observation_that_the_last_led_to(key, tmp_path):
    def step(seen, led_to):
        return batch(seen, traj_id=0).set(key, torch.tensor(seen)).set(("next", *key), torch.tensor(led_to))

    sliced(9, 2, step([0], [1])).save(tmp_path / "buffer")
    buffer = ReplayBuffer.load(tmp_path / "buffer")
    buffer.add(step(1, 2))
    buffer.extend(step([7], [8]))
    buffer.extend([step(8, 9)])
    assert slices(buffer) == {(0, 1), (7, 8)}


def test_ids_join_steps_whatever_row_or_write_they_come_in():
    first, second = batch([10, 20, 11], traj_id=[1, 2, 1]), batch([[21], [12]], traj_id=[[2], [1]])
    buffer = sliced(9, 3, first, second)
    buffer.add(batch(22, traj_id=2))
    assert slices(buffer) == {(10, 11, 12), (20, 21, 22)}


def test_an_end_flag_separates_episodes_that_reuse_an_id():
    buffer = sliced(9, 2, batch(range(4), traj_id=0, done=[False, True, False, False]))
    assert slices(buffer) == {(0, 1), (2, 3)}


def test_without_ids_a_new_number_of_envs_starts_new_episodes():
    buffer = sliced(9, 2, batch([[0, 1], [10, 11]], done=False), batch([20, 21], done=False))
    assert slices(buffer) == {(0, 1), (10, 11), (20, 21)}


@pytest.mark.parametrize(
    ("key", "settings"),
    [(("collector", "traj_ids"), {}), ("episode", {"traj_key": "episode"}), ("last", {"done_key": "last"})],
)
def test_ids_and_flags_may_have_other_names(key, settings):
    marks = torch.tensor([0, 1, 0, 0] if "done_key" in settings else [5, 5, 6, 6])
    assert slices(sliced(9, 2, batch(range(4)).set(key, marks), **settings)) == {(0, 1), (2, 3)}


def test_every_slice_is_equally_likely_whatever_its_episodes_length():
    sample = sliced(9, 2, batch(range(6), traj_id=[0, 0, 1, 1, 1, 1])).sample(8000)
    assert sample.batch_size == (8000, 2)
    assert sample["step"][:, 0].bincount().tolist() == pytest.approx([2000, 0, 2000, 2000, 2000], abs=160)


@pytest.mark.parametrize(
    ("data", "keys", "error", "message"),
    [
        (batch([0]), {}, ValueError, "finds neither"),
        (batch([0], done=False), {"traj_key": "traj_id"}, ValueError, "needs 'traj_id', but.*only 'step'"),
        (batch([0], traj_id=0.5), {}, TypeError, "must be integers"),
        (batch([0]).set("traj_id", torch.zeros(1, 2).long()), {}, ValueError, "one value of 'traj_id'"),
        (torch.zeros(3), {}, TypeError, "needs TensorDicts"),
    ],
)
def test_items_that_do_not_show_their_episodes_are_refused(data, keys, error, message):
    buffer = sliced(9, 2, **keys)
    with pytest.raises(error, match=message):
        buffer.extend(data)
    assert len(buffer) == 0


def test_a_refused_write_does_not_break_the_trajectory():
    buffer = sliced(9, 2, batch([0], done=False))
    with pytest.raises(TypeError):
        buffer.extend(batch([0.5], done=True))
    buffer.extend(batch([1], done=False))
    assert slices(buffer) == {(0, 1)}


def test_a_slice_longer_than_the_storage_is_refused_at_once():
    with pytest.raises(ValueError, match="5 steps cannot fit a storage of capacity 4"):
        sliced(4, 5)


def test_a_sampler_pickled_by_the_release_still_joins_its_trajectories_to_later_writes():
    buffer = ReplayBuffer(TensorStorage(8), SliceSampler(3))
    buffer.extend(batch([0, 1], traj_id=[7, 7]))
    linker = vars(buffer.sampler).pop("_linker")
    vars(buffer.sampler).update(_capacity=8, _rows=linker.rows, _tails=linker.tails)
    loaded = pickle.loads(pickle.dumps(buffer))
    loaded.extend(batch([2], traj_id=[7]))
    assert loaded.sample(1)["step"].tolist() == [[0, 1, 2]]
