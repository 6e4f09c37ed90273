"""n-step returns and frame stacks."""

import json
import pickle
import random
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from tensordict import TensorDict

from bench_suite.footprint import held_bytes
from rlcore.buffers import (
    CompressedStorage,
    EpochSampler,
    ListStorage,
    MemmapStorage,
    PrioritizedSampler,
    ReplayBuffer,
    SliceSampler,
    TensorStorage,
    UniformSampler,
)
from rlcore.buffers._columns import DeviceColumn
from rlcore.collectors import Collector
from rlcore.envs import FrameStack, GymEnv
from tests.rlcore.buffers.data import assert_same


class TorchStorage(TensorStorage):
    """What an accelerator's storage does, on the CPU."""

    def _column(self, field, capacity):
        return DeviceColumn(field, capacity, self._device)


def episode(rewards, end=None, start=0):
    """One env that counts from `start`. `end` names the flag of its last step."""
    count = len(rewards)
    flags = {name: torch.zeros(count, 1, dtype=torch.bool) for name in ("terminated", "truncated")}
    if end:
        flags[end][-1] = True
    seen = torch.arange(start, start + count + 1.0)[:, None]
    following = {"observation": seen[1:], "reward": torch.tensor(rewards)[:, None], **flags}
    return TensorDict({"observation": seen[:-1], "next": following}, [count])


def every_sample(buffer):
    """One draw of each slot, in their order, from a buffer with an `EpochSampler`."""
    sample = buffer.sample(len(buffer))
    return sample[sample["index"].argsort()]


def returns(*writes, capacity=16, n_step=3):
    buffer = ReplayBuffer(TensorStorage(capacity), EpochSampler(), n_step=n_step, gamma=0.5)
    for batch in writes:
        buffer.extend(batch)
    return every_sample(buffer)["next"]


@pytest.mark.parametrize(("end", "targets"), [("truncated", [4, 6, 8]), ("terminated", [3, 4, 4])])
def test_a_target_is_discounted_by_the_steps_that_were_summed(end, targets):
    after = returns(episode([1.0, 2.0, 4.0], end), episode([100.0], start=3))[:3]
    assert (after["reward"] + after["discount"] * 8 * ~after["terminated"]).flatten().tolist() == targets
    assert after["observation"].flatten().tolist() == [3, 3, 3]


def test_the_newest_steps_have_shorter_returns_until_their_successors_arrive():
    first, second = episode([1.0, 2.0]), episode([4.0, 8.0], start=2)
    assert returns(first)["discount"].flatten().tolist() == [0.25, 0.5]
    assert returns(first, second)["reward"].flatten().tolist() == [3, 6, 8, 8]


def test_a_return_crosses_the_wrap_but_never_the_cursor():
    after = returns(episode([1.0] * 8), capacity=6)
    assert after["observation"].flatten().tolist() == [8, 8, 5, 6, 7, 8]


def test_gamma_alone_gives_single_steps_with_their_discount():
    after = returns(episode([1, 2]), n_step=1)
    assert (after["reward"].tolist(), after["discount"].tolist()) == ([[1], [2]], [[0.5], [0.5]])
    assert after["reward"].dtype is after["discount"].dtype is torch.float32


def test_a_return_stops_where_flattening_or_filtering_left_a_gap():
    steps = episode([1.0, 2.0, 4.0, 8.0])
    steps["traj_id"] = torch.zeros(4, dtype=torch.int64)
    assert returns(steps[[0, 1, 3]])["reward"].flatten().tolist() == [2, 2, 8]
    rows = torch.stack([episode([1.0, 2.0]), episode([4.0, 8.0], start=10)])
    assert returns(rows.flatten())["reward"].flatten().tolist() == [2, 2, 8, 8]


def test_one_step_of_several_envs_is_not_taken_in_silence_for_several_steps_of_one():
    envs = torch.stack([episode([1.0, 2.0]), episode([4.0, 8.0], start=10)])
    with pytest.warns(UserWarning, match=r"batch.unsqueeze\(1\)") as caught:
        assert returns(*envs.unbind(1))["reward"].flatten().tolist() == [1, 4, 2, 8]
    assert caught[0].filename == __file__
    assert returns(*(step.unsqueeze(1) for step in envs.unbind(1)))["reward"].flatten().tolist() == [2, 8, 2, 8]


def test_a_return_stops_before_a_first_step_even_if_the_observation_is_the_same():
    steps = episode([1.0, 2.0, 4.0])
    steps["is_init"] = torch.tensor([[True], [False], [True]])
    assert returns(steps[:2], steps[2:])["reward"].flatten().tolist() == [2, 2, 4]


def test_items_of_different_sizes_have_returns_too():
    buffer = ReplayBuffer(ListStorage(8), EpochSampler(), n_step=3, gamma=0.5)
    items = list(episode([1.0, 2.0, 4.0]))
    for size, item in zip((1, 2, 5), items, strict=True):
        item["observation"], item["next", "observation"] = torch.ones(size), torch.ones(size + 1)
    buffer.extend(items)
    found = sorted(
        (int(x["index"]), x["next", "reward"].item(), len(x["next", "observation"])) for x in buffer.sample(3)
    )
    assert found == [(0, 2, 3), (1, 2, 3), (2, 4, 6)]


@dataclass
class Step:
    item: TensorDict
    successor: "Step | None" = None


class Game:
    """One env whose frames are all different. It remembers which of its steps followed which."""

    def __init__(self, rng, size, pixels, with_ids):
        self.rng, self.size, self.pixels, self.with_ids = rng, size, pixels, with_ids
        self.restart()

    def frame(self):
        return torch.frombuffer(bytearray(self.rng.randbytes(8) * (self.pixels // 8)), dtype=torch.uint8)

    def restart(self, *, same_id=False):
        first = self.frame()
        padding = self.rng.choice([lambda: first, lambda: torch.zeros_like(first), self.frame])
        self.stack, self.latest = [*(padding() for _ in range(self.size - 1)), first], None
        if not same_id:
            self.id = self.rng.getrandbits(40)

    def step(self):
        terminated, truncated = self.rng.random() < 0.08, self.rng.random() < 0.08
        before, self.stack = self.stack, [*self.stack[1:], self.frame()]
        if terminated and self.rng.random() < 0.3:  # Some programs store the next episode's first stack here.
            self.stack = [self.frame() for _ in self.stack]
        flags = {"terminated": terminated, "truncated": truncated, "done": terminated or truncated}
        following = {name: torch.tensor([flag]) for name, flag in flags.items()}
        following |= {"observation": torch.stack(self.stack), "reward": torch.tensor([self.rng.randrange(-8, 8) / 2])}
        ids = {"traj_id": self.id} if self.with_ids else {}
        step = Step(TensorDict(observation=torch.stack(before), action=self.rng.randrange(9), next=following, **ids))
        if self.latest:
            self.latest.successor = step
        self.latest = step
        if flags["done"]:
            self.restart()
        return step


def naive_sample(step, n_step, gamma):
    window = [step]
    while len(window) < n_step and window[-1].successor:
        window.append(window[-1].successor)
    expected = step.item.clone()
    expected["next"] = window[-1].item["next"].clone()
    expected["next", "reward"] = sum(gamma**i * each.item["next", "reward"] for i, each in enumerate(window))
    expected["next", "discount"] = torch.tensor([gamma ** len(window)])
    return expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_every_item_and_sample_is_what_a_naive_model_gives(seed, tmp_path):
    rng = random.Random(seed)
    kind = [TensorStorage, MemmapStorage, ListStorage, CompressedStorage, TorchStorage][seed % 5]
    sampler = [PrioritizedSampler, UniformSampler, lambda: SliceSampler(1)][seed % 3]()
    capacity, n_step, size = rng.choice([1, 3, 7, 20, 45]), rng.choice([1, 2, 3, 5]), rng.choice([1, 2, 4])
    with_ids = rng.random() < 0.5
    pixels = 72 if seed % 2 else 8  # The gather takes only the wider frames.
    games = [
        Game(rng, size, 512 if kind is CompressedStorage else pixels, with_ids) for _ in range(rng.choice([1, 2, 3]))
    ]
    buffer = ReplayBuffer(kind(capacity), sampler, seed=seed, n_step=n_step, gamma=0.5, frame_stack=size)
    held, written = {}, 0
    for _ in range(12):
        playing = rng.sample(games, rng.randint(1, len(games))) if with_ids else games
        length = rng.choice([1, 1, 2, 5, 9])
        rows = [[game.step() for _ in range(length)] for game in playing]
        if with_ids and rng.random() < 0.3:
            rows = list(zip(*rows, strict=True))  # Time first.
        buffer.extend(torch.stack([torch.stack([step.item for step in row]) for row in rows]))
        for step in (step for row in rows for step in row):
            held[written % capacity], written = step, written + 1

        event = rng.random()
        if event < 0.2:
            rng.choice(games).restart(same_id=True)  # A reset that no flag shows.
        elif event < 0.45:
            buffer.save(tmp_path / "buffer")
            buffer = ReplayBuffer.load(tmp_path / "buffer", storage=kind(capacity))
        elif event < 0.55 and kind is not MemmapStorage:
            buffer = pickle.loads(pickle.dumps(buffer))

        assert_same(buffer[:], torch.stack([held[slot].item for slot in range(len(held))]))
        sample = buffer.sample(12).flatten()
        expected = [naive_sample(held[slot], n_step, 0.5) for slot in sample["index"].tolist()]
        assert_same(sample.exclude("index", "weight"), torch.stack(expected))
        if isinstance(buffer.sampler, PrioritizedSampler):
            buffer.update_priority(sample["index"], sample["next", "reward"].abs() + 1)


def test_a_collectors_stacks_come_back_with_the_return_of_their_episode(either_route):
    env = GymEnv("CartPole-v1", 3, seed=0, transforms=[FrameStack(4)])
    buffer = ReplayBuffer(TensorStorage(600), EpochSampler(), n_step=3, gamma=0.5, frame_stack=4)
    with Collector(env, frames_per_batch=6, total_frames=600) as collector:
        batches = list(collector)
    slots = torch.cat([buffer.extend(batch) for batch in batches], dim=1)
    steps, sample = torch.cat(batches, dim=1), every_sample(buffer)[slots]
    assert_same(buffer[slots], steps)
    assert steps["next", "done"].sum() > 9
    for row, time in np.ndindex(3, 200):
        summed = (steps["traj_id"][row, time : time + 3] == steps["traj_id"][row, time]).sum().item()
        assert sample["next", "reward"][row, time] == [1, 1.5, 1.75][summed - 1]
        assert sample["next", "observation"][row, time].equal(steps["next", "observation"][row, time + summed - 1])


def stacked_steps(frames, length):
    """`[envs, time]` steps over `frames`, `[envs, time + 4, ...]`, with a truncation after every `length`."""
    stacks = frames.unfold(1, 4, 1).movedim(-1, 2)
    envs, time = len(stacks), stacks.shape[1] - 1
    done = (torch.arange(time) % length == length - 1).expand(envs, time)[..., None]
    following = {"observation": stacks[:, 1:], "reward": torch.ones(envs, time, 1), "done": done}
    return TensorDict({"observation": stacks[:, :-1], "next": following}, [envs, time])


def test_a_step_costs_about_one_frame_however_often_the_ring_wraps_or_is_loaded(tmp_path):
    steps = stacked_steps(torch.randint(256, (2, 3004, 48, 48), dtype=torch.uint8), length=200)
    buffer = ReplayBuffer(TensorStorage(1000), PrioritizedSampler(), n_step=3, gamma=0.9, frame_stack=4)
    for number, batch in enumerate(steps.split(50, dim=1)):
        buffer.extend(batch)
        if number % 20 == 19:
            buffer.save(tmp_path / "buffer")
            buffer = ReplayBuffer.load(tmp_path / "buffer")
    assert held_bytes(buffer) / 1000 < 1.1 * 48 * 48
    assert (tmp_path / "buffer").stat().st_size / 1000 < 1.1 * 48 * 48


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool])
def test_frames_of_any_dtype_come_back_bit_for_bit(dtype):
    steps = stacked_steps(torch.tensor([0.0, -0.0, torch.nan, 1.0]).repeat(3).to(dtype)[None], length=3)[0]
    buffer = ReplayBuffer(TensorStorage(8), frame_stack=4)
    for step in steps:
        buffer.add(step)
    for key in ("observation", ("next", "observation")):
        assert buffer[:][key].view(torch.uint8).equal(steps[key].contiguous().view(torch.uint8))
    assert "discount" not in buffer.sample(1)["next"]


def test_only_the_stacked_members_of_an_observation_share_frames():
    steps = stacked_steps(torch.rand(1, 14, 3), length=99)[0]
    speed = torch.rand(11, 4)
    steps["observation"] = {"pixels": steps["observation"], "speed": speed[:-1]}
    steps["next", "observation"] = {"pixels": steps["next", "observation"], "speed": speed[1:]}
    buffer = ReplayBuffer(TensorStorage(10), frame_stack=4)
    buffer.extend(steps)
    assert_same(buffer[:], steps)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_samples_that_the_cpu_does():
    steps, samples = stacked_steps(torch.rand(2, 44, 3), length=3), []
    for device in ("cpu", "cuda"):
        buffer = ReplayBuffer(TensorStorage(20, device=device), seed=0, n_step=3, gamma=0.9, frame_stack=4)
        for batch in steps.to(device).split(4, dim=1):
            buffer.extend(batch)
        samples.append(buffer.sample(64).cpu())
    assert_same(*samples)


def test_an_accelerators_samples_are_wholly_on_it():
    buffer = ReplayBuffer(TensorStorage(20, device="meta"), n_step=3, gamma=0.9, frame_stack=4)
    for batch in stacked_steps(torch.rand(2, 44, 3), length=3).split(4, dim=1):
        buffer.extend(batch)
    sample = buffer.sample(64)
    assert {tensor.device.type for tensor in sample.values(True, True)} == {"meta"}
    assert sample["next", "observation"].shape == (64, 4, 3)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"n_step": 3}, ValueError, "needs gamma"),
        ({"n_step": 0, "gamma": 0.9}, ValueError, "n_step must be at least 1"),
        ({"n_step": 2.5, "gamma": 0.9}, TypeError, "n_step must be a whole number"),
        ({"gamma": 1.5}, ValueError, "from 0 to 1"),
        ({"gamma": float("nan")}, ValueError, "gamma must be finite"),
        ({"frame_stack": 0}, ValueError, "frame_stack must be at least 1"),
    ],
)
def test_wrong_settings_are_refused_and_leave_the_sampler_free(settings, error, message):
    sampler = UniformSampler()
    with pytest.raises(error, match=message):
        ReplayBuffer(TensorStorage(8), sampler, **settings)
    ReplayBuffer(TensorStorage(8), sampler)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.exclude(("next", "reward")), r"n_step needs \('next', 'reward'\)"),
        (lambda x: x.set(("next", "reward"), torch.zeros(6, 2)), "one value of"),
        (lambda x: x.set(("next", "discount"), torch.ones(6, 1)), "cannot have it"),
        (lambda x: x.exclude(("next", "done")), "neither 'traj_id'"),
        (lambda x: x.exclude(("next", "observation")), "they have none"),
        (lambda x: x.apply(lambda tensor: tensor.movedim(1, -1)), r"'observation' is \[3, 4\]"),
        (lambda x: x.set(("next", "observation"), torch.rand(6, 4, 3)), "without its first frame"),
        (lambda x: x.set(("next", "observation"), torch.rand(6, 4, 3).double()), "shape or dtype"),
        (lambda x: x["observation"], "only the tensor"),
    ],
)
@pytest.mark.filterwarnings("ignore:most steps")
def test_a_first_write_that_does_not_fit_is_refused_and_fixes_nothing(change, message, tmp_path):
    steps = stacked_steps(torch.rand(1, 10, 3), length=99)[0]
    buffer = ReplayBuffer(TensorStorage(8), n_step=3, gamma=0.9, frame_stack=4)
    with pytest.raises(ValueError, match=message):
        buffer.extend(change(steps.clone()))
    buffer.save(tmp_path / "buffer")
    for each in (buffer, ReplayBuffer.load(tmp_path / "buffer")):
        each.extend(steps)
        assert_same(each[:], steps)


@pytest.mark.filterwarnings("ignore:most steps")
def test_a_refused_write_leaves_the_frames_and_links_as_they_were():
    steps = stacked_steps(torch.rand(1, 16, 3), length=99)[0]
    buffers = [ReplayBuffer(TensorStorage(6), seed=0, n_step=3, gamma=0.9, frame_stack=4) for _ in range(2)]
    for buffer in buffers:
        buffer.extend(steps[:8])
    with pytest.raises(NotImplementedError, match="meta"):
        buffers[0].extend(steps[8:].set(("next", "reward"), torch.ones(4, 1, device="meta")))
    with pytest.raises(ValueError, match="without its first frame"):
        buffers[0].extend(steps[8:].set("observation", torch.rand(4, 4, 3)))
    for buffer in buffers:
        buffer.extend(steps[8:])
    assert_same(buffers[0].sample(32), buffers[1].sample(32))


def test_the_settings_outlast_clearing_and_saving(tmp_path):
    buffer = ReplayBuffer(TensorStorage(8), n_step=3, gamma=0.9, frame_stack=4)
    buffer.extend(stacked_steps(torch.rand(1, 10, 3), length=99))
    buffer.clear()
    buffer.save(tmp_path / "buffer")
    loaded = ReplayBuffer.load(tmp_path / "buffer")
    assert (len(loaded), loaded.n_step, loaded.gamma, loaded.frame_stack) == (0, 3, 0.9, 4)
    assert repr(loaded).endswith("n_step=3, gamma=0.9, frame_stack=4>")
    assert json.loads(zipfile.ZipFile(tmp_path / "buffer").read("manifest.json"))["version"] == 2


def test_a_file_that_lacks_frames_is_refused(tmp_path):
    buffer = ReplayBuffer(TensorStorage(6), frame_stack=4)
    buffer.extend(stacked_steps(torch.rand(1, 10, 3), length=99))
    buffer.save(tmp_path / "whole")
    with zipfile.ZipFile(tmp_path / "whole") as whole, zipfile.ZipFile(tmp_path / "cut", "w") as cut:
        for name in whole.namelist():
            if "extra" not in name:
                cut.writestr(name, whole.read(name))
    with pytest.raises(ValueError, match="its 6 frames"):
        ReplayBuffer.load(tmp_path / "cut")
