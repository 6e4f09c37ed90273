"""Rollouts of random actions. "Bare" is the simulator doing the same steps on one core, storing nothing."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from tensordict import TensorDict
from torchrl.envs import ParallelEnv, SerialEnv

from bench_suite.cases.env_workloads import CHEETAH, EPISODE_STEPS, ROLLOUT_STEPS
from evaluation.peers import _torchrl_envs
from evaluation.peers._simulators import bare_cartpole, bare_cheetah, check_cartpole, check_cheetah
from evaluation.peers.harness import Case, Contest, Target
from rlcore.envs import DMControlEnv, GymEnv, StepCounter


def _vector_rollout(env: AsyncVectorEnv, steps: int) -> Callable[[], list[tuple[Any, ...]]]:
    """Gymnasium has no rollout, so its steps are only kept in a list, and stacked outside the timing."""
    rng, space = np.random.default_rng(0), env.action_space
    shape = (steps, *(space.shape or ()))

    def run() -> list[tuple[Any, ...]]:
        box = isinstance(space, gymnasium.spaces.Box)
        observation, _ = env.reset()
        kept = []
        for action in rng.uniform(-1, 1, shape) if box else rng.integers(2, size=shape):
            outcome = env.step(action)
            kept.append((observation, action, *outcome))
            observation = outcome[0]
        return kept

    return run


def _stack(kept: list[tuple[Any, ...]]) -> Any:
    steps: list[Any] = []
    for observation, action, following, reward, terminated, truncated, info in kept:
        flags = {"reward": reward, "terminated": terminated, "done": terminated | truncated}
        after = {"observation": following} | {name: value[:, None] for name, value in flags.items()}
        step = TensorDict({"observation": observation, "action": action, "next": after}, [len(action)]).clone()
        for index in np.flatnonzero(info.get("_final_obs", [])):
            step["next", "observation"][int(index)] = TensorDict(x=info["final_obs"][index])["x"]
        steps.append(step)
    return torch.stack(steps, dim=1)


def _checker(check: Callable[[str, Any], None]) -> Callable[[dict[str, Any]], None]:
    def check_all(outputs: dict[str, Any]) -> None:
        for name, output in outputs.items():
            if name != "Bare":
                check(name, _stack(output) if isinstance(output, list) else output)

    return check_all


def _cheetah(num_envs: int, parallel: bool, limit: int | None, cleanup: ExitStack) -> Contest:
    transforms = [StepCounter(limit)] if limit else []
    ours = GymEnv(CHEETAH, num_envs, num_workers=num_envs * parallel, seed=0, transforms=transforms)
    cleanup.enter_context(ours)
    frames, episode_steps = num_envs * ROLLOUT_STEPS, limit or ROLLOUT_STEPS
    contenders: dict[str, Callable[[], Any]] = {"rlcore": partial(ours.rollout, ROLLOUT_STEPS)}
    if parallel:
        # Resetting only when asked spares Gymnasium a second reset at the episode's end.
        makers = [partial(DMControlEnv, "cheetah", "run")] * num_envs
        vector = AsyncVectorEnv(makers, context="fork", autoreset_mode=AutoresetMode.DISABLED)
        contenders["AsyncVectorEnv"] = _vector_rollout(cleanup.enter_context(closing(vector)), ROLLOUT_STEPS)
    make = partial(_torchrl_envs.cheetah, limit)
    theirs = make() if num_envs == 1 else (ParallelEnv if parallel else SerialEnv)(num_envs, make)
    cleanup.callback(theirs.close)
    contenders["TorchRL"] = partial(theirs.rollout, ROLLOUT_STEPS, break_when_any_done=False)
    contenders["Bare"] = bare_cheetah(frames, episode_steps)
    return Contest(contenders, _checker(partial(check_cheetah, frames=frames, episode_steps=episode_steps)))


def _cartpole(num_envs: int, steps: int, cleanup: ExitStack) -> Contest:
    """A process per env on both sides, so that only the cost of a round trip differs."""
    ours = cleanup.enter_context(GymEnv("CartPole-v1", num_envs, num_workers=num_envs, seed=0))
    makers = [partial(gymnasium.make, "CartPole-v1", disable_env_checker=True)] * num_envs
    vector = AsyncVectorEnv(makers, context="fork", autoreset_mode=AutoresetMode.SAME_STEP)
    contenders: dict[str, Callable[[], Any]] = {
        "rlcore": partial(ours.rollout, steps),
        "AsyncVectorEnv": _vector_rollout(cleanup.enter_context(closing(vector)), steps),
        "Bare": bare_cartpole(num_envs * steps),
    }
    return Contest(contenders, _checker(partial(check_cartpole, frames=num_envs * steps)))


def cases() -> list[Case]:
    torchrl, vector = Target("TorchRL", 1), Target("AsyncVectorEnv", 1)
    near_bare = (Target("TorchRL", 4), Target("Bare", 1 / 1.5))
    return [
        Case("cheetah, 1,000 steps", partial(_cheetah, 1, False, None), near_bare, rounds=11),
        Case("cheetah, 50-step episodes", partial(_cheetah, 1, False, EPISODE_STEPS), (torchrl,), rounds=5),
        Case("cheetah, 3 serial", partial(_cheetah, 3, False, None), (torchrl,), rounds=5),
        Case("cheetah, 3 parallel", partial(_cheetah, 3, True, None), (torchrl, vector), rounds=7),
        Case("CartPole, 4 parallel, 200 steps", partial(_cartpole, 4, 200), (vector,)),
    ]
