import json
import multiprocessing
import os
import signal
import zipfile

import numpy as np
import pytest
import torch

from rlcore.buffers import (
    CompressedStorage,
    ListStorage,
    MemmapStorage,
    PrioritizedSampler,
    ReplayBuffer,
    TensorStorage,
    _columns,
)
from tests.rlcore.buffers.data import assert_same, every_sampler, every_storage, steps


@pytest.fixture
def saved(tmp_path):
    buffer = ReplayBuffer(TensorStorage(8))
    buffer.extend(steps(range(5)))
    buffer.save(tmp_path / "buffer.zip")
    return tmp_path / "buffer.zip"


@every_storage
@every_sampler
@pytest.mark.parametrize("written", [0, 7, 17])
def test_a_loaded_buffer_goes_on_exactly_as_the_saved_one(storage, sampler, written, tmp_path, monkeypatch):
    monkeypatch.setattr(_columns, "_BLOCK_BYTES", 2000)
    original = ReplayBuffer(storage(12), sampler(), batch_size=3)
    index = original.extend(steps(range(written)))
    if isinstance(original.sampler, PrioritizedSampler):
        original.update_priority(index, torch.rand(written))
        original.sampler.beta = 0.7
    if written:
        original.sample()
    original.save(tmp_path / "new" / "buffer")
    loaded = ReplayBuffer.load(tmp_path / "new" / "buffer")
    assert repr(loaded) == repr(original)
    for start in range(written, written + 8, 2):
        batch = steps([start, start + 1])
        assert torch.equal(loaded.extend(batch), original.extend(batch))
        assert_same(loaded.sample(), original.sample())
    assert_same(loaded[:], original[:])


def test_the_file_is_json_and_plain_arrays(saved):
    with np.load(saved, allow_pickle=False) as archive:
        assert json.loads(archive["manifest.json"])["version"] == 1
        assert archive["fields/0/0"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("storage", [MemmapStorage(8), ListStorage(8)])
def test_items_can_be_loaded_into_another_storage(saved, storage):
    loaded = ReplayBuffer.load(saved, storage=storage)
    assert loaded.storage is storage
    assert_same(loaded[:], steps(range(5)))


@pytest.mark.parametrize(
    ("storage", "message"), [(TensorStorage(9), "capacity 8"), (CompressedStorage(8), "is compressed")]
)
def test_a_storage_that_cannot_take_the_items_is_refused(saved, storage, message):
    with pytest.raises(ValueError, match=message):
        ReplayBuffer.load(saved, storage=storage)


def save_another(path):
    buffer = ReplayBuffer(TensorStorage(8))
    buffer.extend(steps([7]))
    buffer.save(path)


def test_an_interrupted_save_leaves_only_the_earlier_file(saved, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_another(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert_same(ReplayBuffer.load(saved)[:], steps(range(5)))


def test_a_killed_save_leaves_the_earlier_file_intact(saved):
    def die_while_saving():
        np.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
        save_another(saved)

    child = multiprocessing.get_context("fork").Process(target=die_while_saving, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL
    assert_same(ReplayBuffer.load(saved)[:], steps(range(5)))
    save_another(saved)
    assert_same(ReplayBuffer.load(saved)[:], steps([7]))


def flip_a_pixel(data):
    at = data.index(bytes(range(100, 120)))
    return data[:at] + b"\0" + data[at + 1 :]


def mark_as_encrypted(data):
    flags = data.index(b"PK\1\2") + 8
    return data[:flags] + b"\1" + data[flags + 1 :]


def misplace_the_directory(data):
    return data[:-4] + b"\x7f" + data[-3:]


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-30], lambda _: b"", flip_a_pixel, mark_as_encrypted, misplace_the_directory],
)
def test_a_damaged_file_is_refused_by_name(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=r"buffer\.zip: it is damaged"):
        ReplayBuffer.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"version": 3}, "format version 3"),
        ({"format": "x"}, "not a saved"),
        ({"written": 6}, "has 5 items"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(saved, change, message):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | change)
    with zipfile.ZipFile(saved, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with pytest.raises(ValueError, match=message):
        ReplayBuffer.load(saved)
