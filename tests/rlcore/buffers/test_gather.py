"""The hand-tuned copy of a draw, and the memory that it reuses."""

import pickle

import numpy as np
import pytest
import torch

from rlcore import _fast
from rlcore._fast.recycling import Recycler
from rlcore.buffers import MemmapStorage, ReplayBuffer, TensorStorage
from tests.rlcore.buffers.data import assert_same
from tests.rlcore.buffers.test_steps import stacked_steps

BYTE = np.dtype(np.uint8)


@pytest.mark.parametrize("kind", [TensorStorage, MemmapStorage])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("shape", [(0,), (1,), (7,), (3, 5)])
def test_wide_items_and_stacks_read_back_with_the_gather_on_and_off(kind, dtype, shape):
    steps = stacked_steps(torch.randint(99, (1, 24, 1031)).to(dtype), length=3)[0]
    steps["wide"] = steps["observation"][:, 0] + 1
    buffer, index = ReplayBuffer(kind(20), frame_stack=4), torch.randint(20, shape)
    buffer.extend(steps)
    assert_same(buffer[index], steps[index])
    with _fast.switched_off("gather"):
        assert_same(buffer[index], steps[index])


@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[3:, 1], lambda x: x.numpy()[::2], torch.from_dlpack])
def test_later_draws_never_change_what_is_kept_of_a_sample(keep):
    buffer = ReplayBuffer(TensorStorage(20), batch_size=40, seed=0, n_step=3, gamma=0.9, frame_stack=4)
    buffer.extend(stacked_steps(torch.rand(1, 24, 2048), length=99))
    kept = keep(buffer.sample()["observation"])
    expected = torch.as_tensor(kept).clone()
    for _ in range(4):
        sample = buffer.sample()
        sample["next", "observation"].zero_()
        assert sample["observation"].equal(buffer[sample["index"]]["observation"])
    assert torch.as_tensor(kept).equal(expected)


def test_a_block_is_reused_only_after_its_last_view_is_gone():
    recycler = Recycler()
    view = recycler.empty((2, 2**20), BYTE)[0]
    address = view.ctypes.data
    other = recycler.empty((2, 2**20), BYTE)
    assert not np.shares_memory(view, other)
    del view
    assert len(pickle.dumps(recycler)) < 200
    rival = np.empty((2, 2**20), BYTE)  # It would get the block, had that been freed.
    assert recycler.empty((2, 2**20), BYTE).ctypes.data == address != rival.ctypes.data
    assert recycler.empty((3, 2**20), BYTE).shape == (3, 2**20)
