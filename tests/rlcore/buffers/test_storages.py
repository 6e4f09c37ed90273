import errno
import os
import tracemalloc

import numpy as np
import pytest
import torch
from tensordict import TensorDict, lazy_stack

from rlcore.buffers import (
    CompressedStorage,
    ListStorage,
    MemmapStorage,
    PrioritizedSampler,
    ReplayBuffer,
    SliceSampler,
    TensorStorage,
)
from rlcore.buffers._columns import DeviceColumn
from rlcore.buffers._layout import Field
from tests.rlcore.buffers.data import assert_same, assert_whole, every_storage, steps

DTYPES = (torch.bool, torch.int8, torch.float16, torch.bfloat16, torch.float64, torch.complex64)


@every_storage
def test_odd_dtypes_shapes_and_strides_come_back_exactly_also_from_a_file(storage, tmp_path):
    numbers = torch.arange(3 * 600).reshape(600, 3).T % 7
    batch = TensorDict({str(dtype): numbers.to(dtype) for dtype in DTYPES}, [3])
    batch["scalar"], batch["hollow"] = torch.arange(3).bfloat16(), torch.zeros(3, 0, 2)
    batch["expanded"] = torch.ones(1, 1).expand(3, 200)
    batch["agents"] = TensorDict(observation=torch.rand(3, 4, 2), batch_size=[3, 4])
    buffer = ReplayBuffer(storage(5))
    buffer.extend(batch)
    buffer.save(tmp_path / "buffer")
    for each in (buffer, ReplayBuffer.load(tmp_path / "buffer")):
        assert_same(each[:], batch)
        assert each.sample(2)["agents"].batch_size == (2, 4)


@every_storage
def test_gradients_and_inference_mode_stay_outside(storage):
    buffer = ReplayBuffer(storage(4))
    with torch.inference_mode():
        buffer.add(torch.ones(200))
    buffer.add(torch.ones(200, requires_grad=True) * 2)
    assert not buffer[:].requires_grad
    assert buffer[:][:, 0].tolist() == [1, 2]


@pytest.mark.parametrize("storage", [TensorStorage, MemmapStorage, CompressedStorage])
def test_a_size_that_would_broadcast_is_refused(storage):
    buffer = ReplayBuffer(storage(4))
    buffer.add(torch.zeros(3))
    with pytest.raises(ValueError, match=r"shape \[1\] per item, but the buffer holds it as \[3\]"):
        buffer.add(torch.zeros(1))


def ragged(size):
    return TensorDict(traj_id=0, points=torch.full((size, 2), size))


@pytest.mark.parametrize("sampler", [lambda: None, lambda: SliceSampler(2)], ids=["items", "slices"])
def test_a_list_holds_items_of_different_sizes(sampler, tmp_path):
    buffer = ReplayBuffer(ListStorage(5), sampler(), seed=0)
    buffer.add(ragged(1))
    buffer.extend(lazy_stack([ragged(2), ragged(3)]))
    buffer.save(tmp_path / "buffer")
    sample = ReplayBuffer.load(tmp_path / "buffer").sample(12)
    assert set(sample["index"].flatten().tolist()) == {0, 1, 2}
    for position in np.ndindex(*sample.batch_size):
        item = sample[position]
        assert torch.equal(item["points"], ragged(int(item["index"]) + 1)["points"])


def test_bare_tensors_of_different_sizes_go_in_and_come_out_as_a_list():
    buffer, items = ReplayBuffer(ListStorage(2)), [torch.ones(size) for size in (3, 1, 2)]
    assert buffer.extend(items).tolist() == [0, 1, 0]
    items[2].zero_()
    assert [item.tolist() for item in buffer[:]] == [[1, 1], [1]]


def test_a_sample_of_different_sizes_can_be_written_to_another_list():
    buffer, other = ReplayBuffer(ListStorage(5), SliceSampler(2), seed=0), ReplayBuffer(ListStorage(12))
    buffer.extend([ragged(size) for size in (1, 2, 3)])
    sample = buffer.sample(6)
    assert other.extend(sample).shape == (6, 2)
    sizes = [len(other[slot]["points"]) for slot in range(12)]
    assert sizes == (sample["index"].flatten() + 1).tolist()


@pytest.mark.parametrize(
    ("storage", "items", "message"),
    [
        (TensorStorage, [ragged(1), ragged(2)], "size of 'points', which only a ListStorage"),
        (ListStorage, [ragged(1), ragged(2).exclude("points")], "only some have 'points'"),
        (ListStorage, [ragged(1), ragged(2).float()], "dtype or the number of axes of 'traj_id'"),
    ],
)
@pytest.mark.parametrize("together", [list, lazy_stack])
def test_items_that_differ_too_much_are_refused_together(storage, items, message, together):
    buffer = ReplayBuffer(storage(5))
    with pytest.raises(ValueError, match=message):
        buffer.extend(together(items))
    assert len(buffer) == 0


def test_compressed_frames_take_a_fraction_of_their_size():
    frames = torch.zeros(50, 84, 84, dtype=torch.uint8)
    frames[:, 40:44] = torch.randint(256, (50, 4, 84), dtype=torch.uint8)
    buffer = ReplayBuffer(CompressedStorage(1_000_000))
    tracemalloc.start()
    buffer.extend(frames)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < frames.nbytes / 5
    assert torch.equal(buffer[:], frames)


def test_mapped_files_leave_nothing_behind(tmp_path):
    buffer = ReplayBuffer(MemmapStorage(10, directory=tmp_path / "new"))
    buffer.extend(steps(range(4)))
    assert list((tmp_path / "new").iterdir()) == []
    assert_whole(buffer.sample(3))


def test_a_full_disk_refuses_the_first_write(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    buffer = ReplayBuffer(MemmapStorage(1000, directory=tmp_path))
    with pytest.raises(OSError, match=r"cannot reserve 4,000 bytes in .*No space left"):
        buffer.add(torch.tensor(1.0))
    assert len(buffer) == 0


def test_a_device_column_writes_reads_and_restores():
    field, cpu = Field((), (2,), torch.bfloat16), torch.device("cpu")
    data = torch.arange(8).reshape(2, 2, 2).bfloat16()
    with torch.inference_mode():
        column = DeviceColumn(field, 6, cpu)
    column.write(0, column.encode(data, 4, 2))
    restored = DeviceColumn(field, 6, cpu)
    assert restored.restore(column.dump(4)) == 4
    assert restored.read(np.array([[3, 0]])).tolist() == [[[6, 7], [0, 1]]]


@pytest.mark.parametrize("device", ["meta", "cuda"])
def test_samples_are_on_the_storages_device(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    buffer = ReplayBuffer(TensorStorage(8, device=device), PrioritizedSampler())
    buffer.extend(steps(range(10)))
    sample = buffer.sample(4)
    assert {tensor.device.type for tensor in sample.values(True, True)} == {device}
    if device == "cuda":
        buffer.update_priority(sample["index"], sample["next", "reward"])
        assert_whole(sample.cpu())
