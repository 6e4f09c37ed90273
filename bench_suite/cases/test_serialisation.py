"""Tensors to bytes and back: the candidate encodings, compressed storage, and saved buffers. CPU only."""

import io
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor

from bench_suite.footprint import held_bytes
from bench_suite.items import assert_numbered, game_frames, numbered_items
from bench_suite.timing import Timer
from rlcore.buffers import CompressedStorage, PrioritizedSampler, ReplayBuffer, TensorStorage

Codec = tuple[Callable[[Tensor], bytes], Callable[[bytes], Tensor]]


def through_file(dump: Callable[[Tensor, io.BytesIO], None]) -> Callable[[Tensor], bytes]:
    def encode(tensor: Tensor) -> bytes:
        file = io.BytesIO()
        dump(tensor, file)
        return file.getvalue()

    return encode


def from_raw(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).reshape(1, 4, 84, 84)


def codec(method: str) -> Codec:
    from safetensors.torch import load, save

    codecs: dict[str, Codec] = {
        "pickle": (through_file(pickle.dump), pickle.loads),
        "torch.save": (through_file(torch.save), lambda data: torch.load(io.BytesIO(data))),
        "untyped_storage": (lambda tensor: bytes(tensor.untyped_storage()), from_raw),
        "numpy": (lambda tensor: tensor.numpy().tobytes(), from_raw),
        "safetensors": (lambda tensor: save({"frame": tensor}), lambda data: load(data)["frame"]),
    }
    return codecs[method]


@pytest.mark.parametrize("method", ["pickle", "torch.save", "untyped_storage", "numpy", "safetensors"])
def test_tensor_to_bytes(timed: Timer, method: str) -> None:
    """No rlcore code runs here: these rows are the floor for the ones below."""
    frame, (encode, decode) = game_frames(1), codec(method)
    assert torch.equal(decode(timed(encode, frame)), frame)


@pytest.mark.parametrize("work", ["write", "sample", "round_trip"])
def test_compressed_frames(timed: Timer, work: str) -> None:
    frames, buffer = game_frames(32), ReplayBuffer(CompressedStorage(32), batch_size=32, seed=0)
    buffer.extend(frames)
    timed.report("transition-size", held_bytes(buffer) / len(buffer))
    calls: dict[str, Callable[[], Any]] = {
        "write": lambda: buffer.extend(frames),
        "sample": lambda: buffer.sample(return_info=True),
        "round_trip": lambda: buffer[buffer.extend(frames)],
    }
    result = timed(calls[work])
    if work == "sample":
        assert torch.equal(result[0], frames[result[1]["index"]])
    else:
        assert torch.equal(buffer[result] if work == "write" else result, frames)


@pytest.mark.parametrize("work", ["save", "load"])
def test_saved_buffer(timed: Timer, tmp_path: Path, work: str) -> None:
    path, buffer = tmp_path / "buffer.zip", ReplayBuffer(TensorStorage(4_000), PrioritizedSampler(), seed=0)
    buffer.extend(numbered_items(4_000))
    if work == "save":
        timed(buffer.save, path)
        loaded = ReplayBuffer.load(path)
    else:
        buffer.save(path)
        loaded = timed(ReplayBuffer.load, path)
    sample = loaded.sample(256)
    assert_numbered(sample["a"], sample["b", "c"], buffer.sample(256)["index"])
