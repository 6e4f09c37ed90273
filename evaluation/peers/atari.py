"""Pong through ALE's vector env, which every library is given. "Bare" acts alike, and stores nothing."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
import torchrl.collectors
from ale_py.vector_env import AtariVectorEnv
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.vec_env import VecEnv
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper

from bench_suite.cases.atari_workloads import ACTIONS, ENVS, GAME, GreedyPlayer
from evaluation.peers.harness import Case, Contest, Target
from rlcore.collectors import Collector
from rlcore.envs import make_atari

STEPS = 32
FRAMES = ENVS * STEPS

logging.getLogger("torchrl").setLevel(logging.WARNING)  # It announces each check of an env.


def _games(mode: str) -> AtariVectorEnv:
    games = AtariVectorEnv(GAME, ENVS, use_fire_reset=False, autoreset_mode=mode)
    games.metadata = {"autoreset_mode": games.autoreset_mode}  # ALE's envs share one dictionary.
    return games


class _AsVecEnv(VecEnv):  # type: ignore[misc]
    """Stable-Baselines3 has no adapter for a Gymnasium vector env, and its own Atari wrappers are slower."""

    def __init__(self) -> None:
        self._games = _games("SameStep")
        super().__init__(ENVS, self._games.single_observation_space, self._games.single_action_space)

    def reset(self) -> Any:
        return self._games.reset(seed=0)[0]

    def step_async(self, actions: Any) -> None:
        self._games.send(actions)

    def step_wait(self) -> Any:
        observation, reward, terminated, truncated, info = self._games.recv()
        infos: list[dict[str, Any]] = [{} for _ in range(ENVS)]
        for index in np.flatnonzero(terminated | truncated):
            infos[index] = {"terminal_observation": info["final_obs"][index], "TimeLimit.truncated": truncated[index]}
        return observation, reward, terminated | truncated, infos

    def close(self) -> None:
        self._games.close()

    def get_attr(self, *_: Any) -> list[Any]:
        return [None] * ENVS

    set_attr = env_method = env_is_wrapped = get_attr


def _stable_baselines(player: GreedyPlayer | None) -> Callable[[], TensorDict]:
    """DQN's own collection step, which never learns. Its warm-up takes random actions."""
    model = DQN(
        "CnnPolicy",
        _AsVecEnv(),
        buffer_size=FRAMES,
        train_freq=STEPS,
        gradient_steps=0,
        exploration_initial_eps=0,
        exploration_final_eps=0,
        device="cpu",
    )
    if player is not None:
        torch.nn.utils.vector_to_parameters(
            torch.nn.utils.parameters_to_vector(player.parameters()), model.q_net.parameters()
        )
    model.learn(FRAMES)
    callback, buffer = CallbackList([]), model.replay_buffer
    callback.init_callback(model)
    following = {"observation": buffer.next_observations}
    frames = {"observation": buffer.observations, "action": buffer.actions[..., 0], "next": following}
    stored = TensorDict(frames, [STEPS, ENVS]).transpose(0, 1)
    warm_up = 2**62 if player is None else 0

    def collect() -> Any:
        model.collect_rollouts(model.env, callback, model.train_freq, buffer, learning_starts=warm_up)
        return stored

    return collect


def _torchrl(player: GreedyPlayer | None, cleanup: ExitStack) -> Callable[[], Any]:
    env = GymWrapper(_games("SameStep"), categorical_action_encoding=True)
    key = "pixels" if env.from_pixels else "observation"
    policy = None if player is None else TensorDictModule(player, [key], ["action"])
    options = {"frames_per_batch": FRAMES, "total_frames": -1, "auto_register_policy_transforms": False}
    collector = torchrl.collectors.Collector(env, policy, **options)
    cleanup.callback(collector.shutdown)
    return partial(next, iter(collector))


def _bare(player: GreedyPlayer | None) -> Callable[[], None]:
    games, rng = _games("NextStep"), np.random.default_rng(0)
    observation: Any = games.reset(seed=0)[0]

    @torch.no_grad()
    def run() -> None:
        nonlocal observation
        for _ in range(STEPS):
            actions = rng.integers(ACTIONS, size=ENVS) if player is None else player(torch.from_numpy(observation))
            observation = games.step(np.asarray(actions))[0]

    return run


def _collection(with_network: bool, cleanup: ExitStack) -> Contest:
    player = GreedyPlayer() if with_network else None
    ours = cleanup.enter_context(Collector(make_atari(GAME, ENVS, seed=0), player, frames_per_batch=FRAMES))
    contenders = {
        "rlcore": ours.__next__,
        "Bare": _bare(player),
        "TorchRL": _torchrl(player, cleanup),
        "Stable-Baselines3": _stable_baselines(player),
    }

    def check(outputs: dict[str, Any]) -> None:
        del outputs["Bare"]
        for name, batch in outputs.items():
            key = "pixels" if "pixels" in batch else "observation"
            stacks, following = batch[key], batch["next", key]
            assert (stacks.shape, stacks.dtype) == ((ENVS, STEPS, 4, 84, 84), torch.uint8), name
            assert torch.equal(stacks[:, 1:], following[:, :-1]), name
            assert torch.equal(stacks[:, :, 1:], following[:, :, :-1]), name
            assert not torch.equal(stacks[:, 4], stacks[:, -1]), f"{name}'s games stand still"
            if player is None:
                assert len(batch["action"].unique()) == ACTIONS, name
            else:
                assert torch.equal(batch["action"][:, -1], player(stacks[:, -1])), f"{name} acted otherwise"

    return Contest(contenders, check)


def cases() -> list[Case]:
    targets = (Target("Bare", 0.85), Target("TorchRL", 1), Target("Stable-Baselines3", 1))
    return [
        Case(f"Pong, {ENVS} envs, {label}, {FRAMES} frames", partial(_collection, with_network), targets)
        for label, with_network in (("random actions", False), ("DQN's network", True))
    ]
