"""The simulators with no library around them, as floors and as the check on every library's frames.

The libraries draw different random numbers, so their frames cannot be compared with each other.
Instead each library's transitions are replayed on the bare simulator.
"""

from collections.abc import Callable
from typing import Any

import ale_py
import gymnasium
import numpy as np
import torch
from dm_control import suite
from tensordict import TensorDictBase

from bench_suite.cases.env_workloads import PONG

gymnasium.register_envs(ale_py)


def bare_cheetah(steps: int, episode_steps: int) -> Callable[[], None]:
    """`steps` random steps on one core, with a reset before each episode and nothing stored."""
    env, rng = suite.load("cheetah", "run"), np.random.default_rng(0)

    def run() -> None:
        for actions in rng.uniform(-1, 1, (steps // episode_steps, episode_steps, 6)):
            env.reset()
            for action in actions:
                env.step(action)

    return run


def bare_pong(steps: int, episode_steps: int) -> Callable[[], None]:
    env, rng = gymnasium.make(PONG, frameskip=1).unwrapped, np.random.default_rng(0)

    def run() -> None:
        for actions in rng.integers(6, size=(steps // episode_steps, episode_steps)).tolist():
            env.reset()
            for action in actions:
                env.step(action)

    return run


def bare_cartpole(steps: int) -> Callable[[], None]:
    env, rng = gymnasium.make("CartPole-v1").unwrapped, np.random.default_rng(0)
    env.reset(seed=0)

    def run() -> None:
        for action in rng.integers(2, size=steps).tolist():
            if env.step(action)[2]:
                env.reset()

    return run


def bare_vector_cartpoles(
    policy: Callable[[torch.Tensor], torch.Tensor], num_envs: int, steps: int
) -> Callable[[], None]:
    """`policy` in Gymnasium's NumPy CartPoles. Each call goes on from the last, and nothing is stored."""
    env = gymnasium.make_vec("CartPole-v1", num_envs)
    observation, _ = env.reset(seed=0)

    @torch.no_grad()
    def run() -> None:
        nonlocal observation
        for _ in range(steps):
            observation = env.step(policy(torch.from_numpy(observation)).numpy())[0]

    return run


def check_cheetah(name: str, batch: TensorDictBase, frames: int, episode_steps: int) -> None:
    _check_episodes(name, batch, frames, episode_steps)
    env = suite.load("cheetah", "run")
    for frame in batch.reshape(-1)[:: frames // 20 - 1]:
        before, after = (side.get("observation", side) for side in (frame, frame["next"]))
        env.reset()
        with env.physics.reset_context():
            env.physics.data.qpos[1:] = before["position"]
            env.physics.data.qvel[:] = before["velocity"]
        step = env.step(frame["action"].numpy())
        for key in ("position", "velocity"):
            np.testing.assert_allclose(after[key], step.observation[key], atol=1e-4, err_msg=name)
        np.testing.assert_allclose(frame["next", "reward"], step.reward, atol=1e-4, err_msg=name)


def check_pong(name: str, batch: TensorDictBase, frames: int, episode_steps: int) -> None:
    """Sticky actions rule out a replay, so this checks that the frames are whole, moving and in order."""
    _check_episodes(name, batch, frames, episode_steps)
    flat, key = batch.reshape(-1), "pixels" if "pixels" in batch else "observation"
    pixels, going_on = flat[key], ~flat["next", "done"][:-1, 0]
    assert (pixels.shape, pixels.dtype) == ((frames, 210, 160, 3), torch.uint8), name
    assert torch.equal(pixels[1:][going_on], flat["next", key][:-1][going_on]), name
    assert not torch.equal(pixels[0], pixels[episode_steps - 1]), name


def check_cartpole(name: str, batch: TensorDictBase, frames: int) -> None:
    assert batch.numel() == frames, f"{name} gave {batch.numel()} frames"
    env: Any = gymnasium.make("CartPole-v1").unwrapped
    for frame in batch.reshape(-1):
        env.reset()
        env.state = frame["observation"].double().numpy()
        observation, _, terminated, _, _ = env.step(int(frame["action"]))
        np.testing.assert_allclose(frame["next", "observation"], observation, atol=1e-5, err_msg=name)
        assert frame["next", "terminated"].item() == terminated, name


def check_vector_cartpoles(name: str, batch: TensorDictBase, frames: int) -> None:
    """Every frame at once, as one step of as many CartPoles."""
    assert batch.numel() == frames, f"{name} gave {batch.numel()} frames"
    env: Any = gymnasium.make_vec("CartPole-v1", frames)
    flat = batch.reshape(-1)
    env.reset()
    env.state = flat["observation"].double().numpy().T
    observation, reward, terminated, _, _ = env.step(flat["action"].numpy())
    np.testing.assert_allclose(flat["next", "observation"], observation, atol=1e-5, err_msg=name)
    np.testing.assert_array_equal(flat["next", "reward"][:, 0], reward, err_msg=name)
    np.testing.assert_array_equal(flat["next", "terminated"][:, 0], terminated, err_msg=name)
    going_on = ~batch["next", "done"][:, :-1, 0]
    assert torch.equal(batch["observation"][:, 1:][going_on], batch["next", "observation"][:, :-1][going_on]), name


def _check_episodes(name: str, batch: TensorDictBase, frames: int, episode_steps: int) -> None:
    assert batch.numel() == frames, f"{name} gave {batch.numel()} frames"
    assert batch["next", "done"].sum() == frames // episode_steps, f"{name} has other episode lengths"
