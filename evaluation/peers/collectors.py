"""Collectors. "Bare" is the simulator doing the same steps on one core, with no policy and no storage."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium
import torch
import torchrl.collectors
from gymnasium.vector import VectorWrapper
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.vec_env import DummyVecEnv
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper, SerialEnv

from bench_suite.cases.env_workloads import (
    CHEETAH,
    EPISODE_STEPS,
    FRAMES_PER_BATCH,
    PONG,
    GreedyPolicy,
    short_episodes,
)
from evaluation.peers import _simulators, _torchrl_envs
from evaluation.peers.harness import Case, Contest, Fresh, Target
from rlcore.collectors import AsyncCollector, Collector, SyncCollector
from rlcore.envs import GymEnv

CARTPOLE_FRAMES = 256
ASYNC_BATCHES = 20
VECTOR_ENVS, VECTOR_STEPS = 1024, 64
_make_cartpole = partial(gymnasium.make, "CartPole-v1", disable_env_checker=True)


def _torchrl(kind: Any, env: Any, policy: Any, frames: int, cleanup: ExitStack, **options: Any) -> Iterator[Any]:
    collector = kind(env, policy, frames_per_batch=frames, total_frames=-1, **options)
    cleanup.callback(collector.shutdown)
    batches: Iterator[Any] = iter(collector)
    return batches


def _stable_baselines(policy: GreedyPolicy, num_envs: int) -> Callable[[], Any]:
    """DQN's own collection step, never exploring and never learning, with the same weights."""
    model = DQN(
        "MlpPolicy",
        DummyVecEnv([_make_cartpole] * num_envs),
        buffer_size=CARTPOLE_FRAMES,
        learning_starts=0,
        train_freq=CARTPOLE_FRAMES // num_envs,
        gradient_steps=0,
        exploration_initial_eps=0,
        exploration_final_eps=0,
        policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.Tanh},
        device="cpu",
    )
    model.q_net.q_net.load_state_dict(policy.network.state_dict())
    model.learn(CARTPOLE_FRAMES)
    callback = CallbackList([])
    callback.init_callback(model)

    def collect() -> Any:
        model.collect_rollouts(model.env, callback, model.train_freq, model.replay_buffer)
        return model.replay_buffer

    return collect


def _buffer_frames(buffer: Any) -> TensorDict:
    after = {"observation": buffer.next_observations, "terminated": buffer.dones > buffer.timeouts}
    frames = {"observation": buffer.observations, "action": buffer.actions[..., 0], "next": after}
    return TensorDict(frames, buffer.dones.shape)


def _cartpole(num_envs: int, cleanup: ExitStack) -> Contest:
    policy = GreedyPolicy()
    ours = Collector(GymEnv("CartPole-v1", num_envs, seed=0), policy, frames_per_batch=CARTPOLE_FRAMES)
    contenders: dict[str, Callable[[], Any]] = {"rlcore": cleanup.enter_context(ours).__next__}
    envs = {"TorchRL": _torchrl_envs.cartpole()}
    if num_envs > 1:
        vector = gymnasium.vector.SyncVectorEnv([_make_cartpole] * num_envs, autoreset_mode="SameStep")
        envs = {
            "TorchRL (SerialEnv)": SerialEnv(num_envs, _torchrl_envs.cartpole),
            "TorchRL (vector env)": GymWrapper(vector, categorical_action_encoding=True),
        }
    for name, env in envs.items():
        module = TensorDictModule(policy, ["observation"], ["action"])
        contenders[name] = _torchrl(torchrl.collectors.Collector, env, module, CARTPOLE_FRAMES, cleanup).__next__
    contenders["Stable-Baselines3"] = _stable_baselines(policy, num_envs)
    contenders["Bare"] = _simulators.bare_cartpole(CARTPOLE_FRAMES)

    def check(outputs: dict[str, Any]) -> None:
        del outputs["Bare"]
        outputs["Stable-Baselines3"] = _buffer_frames(outputs["Stable-Baselines3"])
        for name, batch in outputs.items():
            _simulators.check_cartpole(name, batch, CARTPOLE_FRAMES)
            assert torch.equal(batch["action"], policy(batch["observation"])), f"{name} acted otherwise"

    return Contest(contenders, check)


def _vector_cartpoles(wrapped: bool, cleanup: ExitStack) -> Contest:
    """Here "Bare" runs the policy too. Its steps include those that only reset an env, which ours must not count.

    Under a wrapper the envs cannot be reset on request, so rlcore pays for those steps as well.
    """
    torch.manual_seed(0)
    policy, vector = GreedyPolicy(), gymnasium.make_vec("CartPole-v1", VECTOR_ENVS)
    env = GymEnv.from_vector(VectorWrapper(vector) if wrapped else vector, seed=0)
    ours = cleanup.enter_context(Collector(env, policy, frames_per_batch=VECTOR_ENVS * VECTOR_STEPS))
    bare = _simulators.bare_vector_cartpoles(policy, VECTOR_ENVS, VECTOR_STEPS)

    def check(outputs: dict[str, Any]) -> None:
        batch = outputs["rlcore"]
        _simulators.check_vector_cartpoles("rlcore", batch, VECTOR_ENVS * VECTOR_STEPS)
        scores = policy.network(batch["observation"])
        torch.testing.assert_close(scores.gather(-1, batch["action"][..., None])[..., 0], scores.amax(-1))

    return Contest({"rlcore": ours.__next__, "Bare": bare}, check)


def _fetch(batches: Iterator[Any], count: int, _: object = None) -> Any:
    for _ in range(count):
        batch = next(batches)
    return batch


def _random_actions(env_id: str, kind: str, cleanup: ExitStack) -> Contest:
    make_ours = partial(short_episodes, env_id)
    make_theirs = partial(_torchrl_envs.pong if env_id == PONG else _torchrl_envs.cheetah, EPISODE_STEPS)
    ours: Iterator[Any]
    if kind == "single":
        ours = cleanup.enter_context(Collector(make_ours, frames_per_batch=FRAMES_PER_BATCH))
        theirs = _torchrl(torchrl.collectors.Collector, make_theirs, None, FRAMES_PER_BATCH, cleanup)
    else:
        our_kind, their_kind = {
            "sync": (SyncCollector, torchrl.collectors.MultiSyncCollector),
            "async": (AsyncCollector, torchrl.collectors.MultiAsyncCollector),
        }[kind]
        ours = cleanup.enter_context(our_kind(make_ours, num_workers=2, frames_per_batch=FRAMES_PER_BATCH))
        theirs = _torchrl(their_kind, [make_theirs] * 2, None, FRAMES_PER_BATCH, cleanup)
    count = ASYNC_BATCHES if kind == "async" else 1
    floor = _simulators.bare_pong if env_id == PONG else _simulators.bare_cheetah
    bare = floor(count * FRAMES_PER_BATCH, EPISODE_STEPS)
    contenders: dict[str, Any] = {}
    for name, batches in (("rlcore", ours), ("TorchRL", theirs)):
        _fetch(batches, 3)
        # The untimed batches use up those that were waiting, while the other side's workers come to rest.
        steady = Fresh(partial(_fetch, batches, count), partial(_fetch, batches, 4))
        contenders[name] = steady if kind == "async" else batches.__next__
    contenders["Bare"] = Fresh(lambda _: bare(), partial(time.sleep, 0.2)) if kind == "async" else bare

    def check(outputs: dict[str, Any]) -> None:
        check_frames = _simulators.check_pong if env_id == PONG else _simulators.check_cheetah
        for name in ("rlcore", "TorchRL"):
            check_frames(name, outputs[name], FRAMES_PER_BATCH, EPISODE_STEPS)

    return Contest(contenders, check)


def cases() -> list[Case]:
    eight = (Target("TorchRL", 7), Target("Stable-Baselines3", 1.5))
    near_bare = (Target("Bare", 0.85),)
    found = [
        Case("CartPole MLP, 8 envs, 256 frames", partial(_cartpole, 8), eight, turn_seconds=0.05),
        Case("CartPole MLP, 1 env, 256 frames", partial(_cartpole, 1), (Target("TorchRL", 4),)),
        Case("CartPole MLP, vector of 1,024, 64 steps", partial(_vector_cartpoles, False), near_bare),
        Case("CartPole MLP, wrapped vector of 1,024, 64 steps", partial(_vector_cartpoles, True), near_bare),
    ]
    for label, env_id in (("cheetah", CHEETAH), ("Pong", PONG)):
        for kind, rounds in (("single", 15), ("sync", 15), ("async", 5)):
            frames = FRAMES_PER_BATCH * (ASYNC_BATCHES if kind == "async" else 1)
            contest = partial(_random_actions, env_id, kind)
            found.append(Case(f"{label}, {kind}, {frames:,} frames", contest, (Target("TorchRL", 1),), rounds))
    return found
