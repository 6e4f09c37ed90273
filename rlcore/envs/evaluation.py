"""The returns of whole episodes."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import torch
from torch import nn

from rlcore.envs.acting import Actor, Policy, device_of, module_of
from rlcore.envs.generators import drawing_from, seeded_states
from rlcore.envs.gym_env import GymEnv
from rlcore.envs.keys import TERMINATED, TRUNCATED
from rlcore.envs.normalization import ObservationNorm, RunningNorm
from rlcore.envs.seeding import derive_seeds
from rlcore.envs.stepper import Stepper
from rlcore.envs.values import on_host


@dataclass(frozen=True)
class Evaluation:
    """Each episode's float64 return and int64 length, `[episodes]`."""

    returns: torch.Tensor
    lengths: torch.Tensor

    @property
    def mean(self) -> float:
        return self.returns.mean().item()

    @property
    def std(self) -> float:
        """The spread of the returns. The mean's standard error is this over the root of the episodes."""
        return self.returns.std(correction=min(1, len(self.returns) - 1)).item()


def evaluate(env: GymEnv, policy: Policy | None, episodes: int = 10, *, seed: int | None = None) -> Evaluation:
    """Play `episodes` new episodes, and sum the env's own rewards, before any transform.

    Each env plays a fixed share, because taking the first episodes to finish would favour short ones.
    Meanwhile the policy is in eval mode and the env's normalisers are frozen. A `seed` covers the envs and
    what the policy draws from torch, and leaves torch's generators as they were.
    """
    if not isinstance(env, GymEnv):
        raise TypeError(f"env must be a GymEnv, not {type(env).__name__}")
    if not isinstance(episodes, Integral) or episodes < 1:
        raise ValueError(f"episodes must be at least 1 and an integer, not {episodes!r}")
    actor = None if policy is None else Actor(policy, env._stepper, env.device)
    module, streams = module_of(policy), {}
    if seed is not None:
        *_, sampling = derive_seeds(seed, env.num_envs + 2)  # The others are the random actions' and the envs'.
        streams = seeded_states(sampling, [device_of(module) or env.device or env._stepper.pool.device])
    with torch.no_grad(), _at_rest(module, env), drawing_from(streams):
        if seed is None:
            env._stepper.end_episodes(keep_unplayed=True)
        else:
            env.reset(seed=seed)
        try:
            return _play(env._stepper, actor, episodes)
        finally:
            env._stepper.end_episodes()


def _play(stepper: Stepper, actor: Actor | None, episodes: int) -> Evaluation:
    num_envs = stepper.layout.num_envs
    returns, lengths = np.zeros(episodes), np.zeros(episodes, np.int64)
    playing = np.arange(num_envs)  # Env i plays the episodes i, i + num_envs and so on.
    mask = stepper.find_mask()
    while (counted := playing < episodes).any():
        observed = stepper.observe()
        if stepper.waiting is not None:
            counted &= ~stepper.waiting
        action = actor(observed) if actor else stepper.random_action(mask)
        stepper.action_range.check(action)
        outcome = stepper.step(action)
        returns[playing[counted]] += on_host(stepper.raw_reward)[counted, 0]
        lengths[playing[counted]] += 1
        playing[counted & np.logical_or(outcome[TERMINATED], outcome[TRUNCATED])[:, 0]] += num_envs
    return Evaluation(torch.from_numpy(returns), torch.from_numpy(lengths))


@contextmanager
def _at_rest(module: nn.Module | None, env: GymEnv) -> Iterator[None]:
    with ExitStack() as undo:
        if module is not None:
            for member in module.modules():
                undo.callback(setattr, member, "training", member.training)
            module.eval()
        for norm in env.transforms:
            if isinstance(norm, RunningNorm):
                undo.callback(setattr, norm, "frozen", norm.frozen)
                norm.frozen = True
            if isinstance(norm, ObservationNorm) and not (norm.count or norm.mean.any()):
                warnings.warn(
                    "the env's ObservationNorm has no statistics, so the policy gets raw observations; "
                    "load the training env's with load_state_dict",
                    stacklevel=4,
                )
        yield
