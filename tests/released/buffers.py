"""The saved buffers: each storage and each sampler, after 12 writes to a ring of 8."""

import pickle

import torch
from tensordict import TensorDict

from rlcore import buffers, losses, modules

KINDS = {
    "tensor-prioritized": lambda: (buffers.TensorStorage(8), buffers.PrioritizedSampler(alpha=0.7, beta=0.5)),
    "memmap-slices": lambda: (buffers.MemmapStorage(8), buffers.SliceSampler(2, traj_key="episode")),
    "list-uniform": lambda: (buffers.ListStorage(8), buffers.UniformSampler()),
    "compressed-epoch": lambda: (buffers.CompressedStorage(8, level=3), buffers.EpochSampler(drop_last=True)),
}
STEP_IN_SLOT = [8, 9, 10, 11, 4, 5, 6, 7]


def item(kind, step):
    """A list's items differ in length. The pixels are just large enough to be compressed."""
    fields = {
        "observation": torch.full((1 + step % 3 if kind == "list-uniform" else 2,), step / 4),
        "half": torch.tensor(step, dtype=torch.bfloat16),
        "episode": torch.tensor(step // 4),
        "next": {"done": torch.tensor([step % 4 == 3])},
    }
    pixels = {"pixels": torch.full((16, 32), step, dtype=torch.uint8)} if kind == "compressed-epoch" else {}
    return TensorDict(fields | pixels)


def filled(kind):
    buffer = buffers.ReplayBuffer(*KINDS[kind](), batch_size=4, seed=1)
    for step in range(12):
        buffer.add(item(kind, step))
    if kind == "tensor-prioritized":
        buffer.update_priority(torch.arange(8), torch.arange(1.0, 9.0))
    buffer.sample(2)
    return buffer


def next_samples(buffer):
    """What the buffer is, and what it draws next."""
    # Items of different lengths cannot be stacked, so they are drawn singly.
    size = 1 if isinstance(buffer.storage, buffers.ListStorage) else None
    draws = [buffer.sample(size, return_info=True)[1] for _ in range(4)]
    return {
        "parts": [repr(buffer.storage), repr(buffer.sampler), buffer.batch_size],
        "index": [draw["index"].tolist() for draw in draws],
        "weight": [draw["weight"].double().round(decimals=4).tolist() for draw in draws],
    }


def pickles():
    """Pickles of whole buffers, networks and losses, which also record the classes of their parts."""
    actor = modules.TanhNormalActor(modules.MLP(3, 2))
    critics = [modules.Critic(modules.MLP(4, 1)) for _ in range(2)]
    networks = [actor, modules.CriticEnsemble(critics), losses.DQNLoss(modules.MLP(3, 2))]
    whole = [filled(kind) for kind in KINDS if kind != "memmap-slices"]
    return [pickle.dumps(each) for each in (*networks, *whole)]
