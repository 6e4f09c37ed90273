"""Prioritized 3-step draws of Atari's frame stacks, against cpprb. Each name says what a stored step costs."""

import tracemalloc
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import cpprb
import numpy as np
import torch
from tensordict import TensorDict

from bench_suite.items import GAME_STEPS, assert_game_returns, game_episode
from evaluation.peers.harness import Contest
from rlcore.buffers import PrioritizedSampler, ReplayBuffer, TensorStorage

SIZE, N_STEP, GAMMA, ALPHA, BETA = 20_000, 3, 0.99, 0.6, 0.4


def _ours(episodes: int = SIZE // GAME_STEPS) -> ReplayBuffer:
    sampler = PrioritizedSampler(alpha=ALPHA, beta=BETA)
    buffer = ReplayBuffer(TensorStorage(SIZE), sampler, n_step=N_STEP, gamma=GAMMA, frame_stack=4)
    for number in range(episodes):
        buffer.extend(game_episode(number))
    return buffer


def _cpprb() -> Any:
    """Its least memory for n-step returns, with which `next_of` does not work. It stacks on the last axis."""
    stack = {"shape": (84, 84, 4), "dtype": np.uint8}
    buffer = cpprb.PrioritizedReplayBuffer(
        SIZE,
        {"obs": stack, "next_obs": dict(stack), "act": {"dtype": np.int64}, "rew": {}, "done": {}},
        alpha=ALPHA,
        stack_compress=("obs", "next_obs"),
        Nstep={"size": N_STEP, "gamma": GAMMA, "rew": "rew", "next": "next_obs"},
    )
    for number in range(SIZE // GAME_STEPS):
        steps = game_episode(number)
        arrays = {"act": steps["action"], "rew": steps["next", "reward"], "done": steps["next", "done"]}
        arrays |= {"obs": steps["observation"].movedim(1, -1), "next_obs": steps["next", "observation"].movedim(1, -1)}
        buffer.add(**{name: tensor.numpy() for name, tensor in arrays.items()})
        buffer.on_episode_end()
    return buffer


def _with_step_bytes(make: Callable[[], Any]) -> tuple[Any, float]:
    """Both libraries keep their items in NumPy arrays, which tracemalloc sees."""
    tracemalloc.start()
    try:
        return make(), tracemalloc.get_traced_memory()[0] / SIZE
    finally:
        tracemalloc.stop()


def _our_draw(buffer: ReplayBuffer, errors: torch.Tensor) -> Any:
    sample = buffer.sample(len(errors))
    buffer.update_priority(sample["index"], errors)
    return sample


def _cpprb_draw(buffer: Any, errors: Any) -> Any:
    sample = buffer.sample(len(errors), BETA)
    buffer.update_priorities(sample["indexes"], errors)
    return sample


def _as_ours(sample: dict[str, Any]) -> TensorDict:
    """cpprb's sample, without the last five steps of each episode, whose next observations it gets wrong."""
    tensors = {name: torch.from_numpy(array) for name, array in sample.items() if name != "indexes"}
    discount = torch.full_like(tensors["rew"], GAMMA**N_STEP)
    following = {"observation": tensors["next_obs"].movedim(-1, 1), "reward": tensors["rew"], "discount": discount}
    steps = {"observation": tensors["obs"].movedim(-1, 1), "action": tensors["act"][:, 0], "next": following}
    whole = TensorDict(steps, [len(discount)])
    kept: TensorDict = whole[whole["action"] % GAME_STEPS < GAME_STEPS - 5]
    return kept


def contest(batch: int, _: ExitStack) -> Contest:
    _ours(episodes=1).sample(1)  # Loading the kernels is no part of a step's cost.
    (ours, our_bytes), (theirs, their_bytes) = _with_step_bytes(_ours), _with_step_bytes(_cpprb)
    errors = torch.randn(batch).exp()

    def check(outputs: dict[str, Any]) -> None:
        assert our_bytes <= their_bytes
        our_sample, their_sample = outputs.values()
        assert len(our_sample) == len(their_sample["act"]) == batch
        for sample in (our_sample, _as_ours(their_sample)):
            assert_game_returns(sample, n_step=N_STEP, gamma=GAMMA)

    contenders = {
        f"rlcore ({our_bytes:,.0f} B a step)": partial(_our_draw, ours, errors),
        f"cpprb ({their_bytes:,.0f} B a step)": partial(_cpprb_draw, theirs, errors.numpy()),
    }
    return Contest(contenders, check)
