"""Wall time for the same training steps as Stable-Baselines3 and sb3-contrib, with RL Baselines3 Zoo's settings.

The peers run torch's fused Adam kernel. Building the networks, envs and buffers is not timed.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env

from evaluation import trainings
from evaluation.peers.harness import Case, Contest, Fresh, Target
from evaluation.trainings import Training, Work

PPO_STEPS, RECURRENT_STEPS, SAC_STEPS = 25_600, 2_048, 1_500
LSTM_WIDTH = 256  # sb3-contrib's default.


def _ppo(steps: int, algorithm: Any, policy: str, env: Any, **networks: int) -> Training:
    model = algorithm(
        policy,
        make_vec_env(env, n_envs=8, seed=0),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        learning_rate=lambda remaining: 1e-3 * remaining,
        clip_range=lambda remaining: 0.2 * remaining,
        policy_kwargs={"optimizer_kwargs": {"eps": 1e-5, "fused": True}, **networks},
        device="cpu",
    )
    return partial(_learn, model, steps, model.policy.optimizer)


def their_ppo(steps: int) -> Training:
    return _ppo(steps, sb3.PPO, "MlpPolicy", "CartPole-v1")


def their_recurrent_ppo(steps: int, width: int) -> Training:
    return _ppo(steps, sb3_contrib.RecurrentPPO, "MlpLstmPolicy", trainings.positions_only, lstm_hidden_size=width)


def their_sac(steps: int) -> Training:
    settings = {"optimizer_kwargs": {"fused": True}}
    model = sb3.SAC("MlpPolicy", "Pendulum-v1", learning_rate=1e-3, policy_kwargs=settings, device="cpu")
    optimizers = model.actor.optimizer, model.critic.optimizer, model.ent_coef_optimizer
    return partial(_learn, model, steps, *optimizers)


def _learn(model: BaseAlgorithm, steps: int, *optimizers: torch.optim.Optimizer) -> Work:
    model.learn(steps)
    model.env.close()
    return trainings.work_done(model.num_timesteps, *optimizers)


def _case(
    name: str,
    ours: Callable[..., Training],
    theirs: Callable[..., Training],
    sizes: tuple[int, ...],
    target: Target,
    rounds: int,
) -> Case:
    def check(work: dict[str, Work]) -> None:
        assert work["rlcore"] == work[target.peer], work

    def contest(_: ExitStack) -> Contest:
        sides = {"rlcore": ours, target.peer: theirs}
        return Contest(
            {side: Fresh(lambda train: train(), partial(build, *sizes)) for side, build in sides.items()}, check
        )

    return Case(f"{name}, {sizes[0]:,} steps", contest, (target,), rounds=rounds)


def cases() -> list[Case]:
    return [
        _case("PPO on CartPole", trainings.ppo, their_ppo, (PPO_STEPS,), Target("Stable-Baselines3", 2.5), 11),
        _case(
            "Recurrent PPO on CartPole without velocities",
            trainings.recurrent_ppo,
            their_recurrent_ppo,
            (RECURRENT_STEPS, LSTM_WIDTH),
            Target("sb3-contrib", 2),
            5,
        ),
        _case("SAC on Pendulum", trainings.sac, their_sac, (SAC_STEPS,), Target("Stable-Baselines3", 1.6), 5),
    ]
