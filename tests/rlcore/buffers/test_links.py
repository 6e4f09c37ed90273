"""Linking steps whose observations are normalised anew between writes."""

import pytest
import torch
from tensordict import TensorDict

from rlcore.buffers import ReplayBuffer, SliceSampler, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import FrameStack, GymEnv, ObservationNorm
from tests.rlcore.buffers.data import assert_same

pytestmark = pytest.mark.filterwarnings("error")


def renormalised(stack=False, steps=1, count=14):
    """Batches of two pendulums, with new statistics after each."""
    norm = ObservationNorm((2, 3) if stack else (3,))
    transforms = [*([FrameStack(2)] if stack else []), ObservationNorm(frozen=True, keep_raw=True)]
    env, batches = GymEnv("Pendulum-v1", 2, seed=0, transforms=transforms), []
    with Collector(env, frames_per_batch=2 * steps, models={"observation_norm": norm}) as collector:
        for _ in range(count):
            batches.append(next(collector))
            raw = batches[-1]["raw_observation"]
            norm.update(raw[:, :, -1:].expand_as(raw) if stack else raw)  # The same statistics for each frame.
            collector.update_weights()
    assert not batches[1]["observation"][:, 0].equal(batches[0]["next", "observation"][:, -1])
    return batches


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("joined", [False, True])
def test_returns_span_new_statistics_and_stacks_read_back_as_written(stack, joined, tmp_path):
    batches = renormalised(stack)
    steps, slots = torch.cat(batches, dim=1), []
    buffer = ReplayBuffer(TensorStorage(99), seed=0, n_step=3, gamma=0.5, frame_stack=2 if stack else None)
    for batch in [steps] if joined else batches:
        slots.append(buffer.extend(batch))
        buffer.save(tmp_path / "buffer")
        buffer = ReplayBuffer.load(tmp_path / "buffer")
    slots = torch.cat(slots, dim=1)
    assert_same(buffer[slots], steps)
    for drawn in buffer.sample(60):
        row, time = (slots == drawn["index"]).nonzero()[0].tolist()
        window = steps["next"][row, time : time + 3]
        assert drawn["next", "discount"] == 0.5 ** len(window)
        assert drawn["next", "observation"].equal(window["observation"][-1])


def test_slices_span_new_statistics():
    buffer = ReplayBuffer(TensorStorage(99), SliceSampler(5))
    for batch in renormalised():
        buffer.extend(batch)
    slices = buffer.sample(8)
    assert slices["raw_observation"][:, 1:].equal(slices["next", "raw_observation"][:, :-1])


@pytest.mark.parametrize("settings", [lambda: {"n_step": 3, "gamma": 0.5}, lambda: {"sampler": SliceSampler(2)}])
def test_without_raw_observations_the_buffer_warns_once(settings):
    buffer = ReplayBuffer(TensorStorage(99), **settings())
    with pytest.warns(UserWarning, match="keep_raw=True") as caught:
        for batch in renormalised():
            buffer.extend(batch.exclude("raw_observation", ("next", "raw_observation")))
    assert [each.filename for each in caught] == [__file__]


def step(now, then, **others):
    following = {"reward": [[1.0]], "done": [[False]], **then}
    return TensorDict({**now, **others, "next": following}, [1])


def discounts(*steps):
    buffer = ReplayBuffer(TensorStorage(99), seed=0, n_step=2, gamma=0.5)
    for each in steps:
        buffer.extend(each)
    return set(buffer.sample(200)["next", "discount"].flatten().tolist())


@pytest.mark.parametrize(("raw", "expected"), [(1.0, {0.5, 0.25}), (2.0, {0.5})])
def test_only_the_same_raw_observation_links(raw, expected):
    seen = [{"observation": [x], "raw_observation": [y]} for x, y in [(0.0, 0.0), (1.0, 1.0), (7.0, raw), (8.0, 3.0)]]
    assert discounts(step(*seen[:2]), step(*seen[2:])) == expected


@pytest.mark.parametrize("kind", [int, float])
def test_one_members_raw_copy_does_not_vouch_for_another(kind):
    seen = [{"observation": {"goal": [0.0], "place": [kind(x)]}, "raw_observation": [5.0]} for x in range(4)]
    assert discounts(step(*seen[:2]), step(*seen[2:])) == {0.5}


def test_flagged_and_occasional_resets_bring_no_warning():
    seen = [{"observation": [x]} for x in range(3)]
    assert discounts(*[step(*seen[:2], is_init=[[True]])] * 30) == {0.5}
    assert discounts(*[step(*seen[:2]), step(*seen[1:])] * 30) == {0.5, 0.25}
