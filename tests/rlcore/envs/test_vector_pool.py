from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn

from rlcore.collectors import AsyncCollector, Collector, SyncCollector
from rlcore.envs import (
    ClipAction,
    EpisodeReturn,
    FlattenObservation,
    FrameStack,
    GymEnv,
    ObservationNorm,
    RescaleAction,
    RewardNorm,
    StepCounter,
    Transform,
)
from tests.programs import require_module
from tests.rlcore.envs.test_spaces import EVERYTHING
from tests.rlcore.envs.toys import Constant, Counting, Echo, values
from tests.rlcore.envs.vectors import COUNT, VECTORS, Native, OnDevice, Telling, of_singles
from tests.rlcore.modules.devices import DEVICES

every_vector = pytest.mark.parametrize("make", VECTORS.values(), ids=VECTORS)
LIMITS = [3, 2, 1, 7]


def counts(steps):
    return [[step % limit for step in range(steps)] for limit in LIMITS]


@every_vector
def test_every_frame_is_a_true_transition_and_rows_go_on_across_calls(make):
    with GymEnv.from_vector(make(LIMITS), info_keys=COUNT) as env:
        batch = torch.cat([env.rollout(steps, torch.neg, reset=False) for steps in (6, 1, 5)], dim=1)
        assert values(env.rollout(3)["observation"]) == counts(3)
    assert values(batch["observation"]) == values(-batch["action"]) == batch["info", "count"].tolist() == counts(12)
    assert (batch["next", "observation"] == batch["observation"] + 1).all()
    assert (batch["next", "info", "count"] == batch["info", "count"] + 1).all()
    assert (batch["next", "reward"] == 1).all()
    assert torch.equal(
        batch["next", "truncated"][..., 0], batch["next", "info", "count"] == torch.tensor(LIMITS)[:, None]
    )
    assert set(batch.keys()) == {"observation", "info", "action", "next"}


@every_vector
def test_transforms_see_what_they_would_with_single_envs(make):
    def run(build):
        chain = [StepCounter(), EpisodeReturn(), RescaleAction(), ClipAction(), FrameStack(2), FlattenObservation()]
        with build(transforms=chain) as env:
            return env.rollout(9, lambda stack: stack[:, :1] / 4)

    expected = run(partial(GymEnv, [partial(Telling, limit) for limit in LIMITS]))
    assert (run(partial(GymEnv.from_vector, make(LIMITS))) == expected).all()


@pytest.mark.parametrize("name", ["native next-step", "tensors next-step"])
def test_a_reset_step_counts_in_no_statistic(name):
    observations, rewards = ObservationNorm(), RewardNorm(gamma=0)
    GymEnv.from_vector(VECTORS[name]([1, 9]), transforms=[observations, rewards]).rollout(2)
    # In three steps, one env shows 0, 1, 0, 1 and the other 0, 1, 2, 3.
    assert (observations.count.item(), observations.mean.item()) == (8, 1)
    assert (rewards.count.item(), rewards.mean.item(), rewards.var.item()) == (5, 1, 0)


@pytest.mark.parametrize(
    "kind", [Collector, partial(SyncCollector, num_workers=1), partial(AsyncCollector, num_workers=1)]
)
def test_frames_that_waited_keep_their_episode_and_the_version_that_chose_them(kind):
    batches = []
    with kind(partial(Native, LIMITS), Constant(0), frames_per_batch=12) as collector:
        for version in range(1, 5):
            batches.append(next(collector))
            collector.update_weights(Constant(version))
    batch = torch.cat(batches, dim=1)
    assert values(batch["observation"]) == counts(12)
    assert values(batch["action"]) == batch["policy_version"].tolist()
    assert batch["traj_id"].tolist() == [[t // limit * 4 + row for t in range(12)] for row, limit in enumerate(LIMITS)]


def test_an_env_that_gets_too_far_ahead_is_truncated_and_the_batch_says_so():
    collector = Collector(partial(Native, [1, 10_000]), frames_per_batch=20, total_frames=400)
    row = torch.cat(list(collector), dim=1)[1]
    # The first env spends every other step on a reset, so the second is 69 frames ahead after 70.
    assert values(row["observation"]) == [t % 70 for t in range(200)]
    assert (
        row["next", "truncated"].nonzero()[:, 0].tolist() == row["next", "done"].nonzero()[:, 0].tolist() == [69, 139]
    )
    assert row["traj_id"].unique(return_counts=True)[1].tolist() == [70, 70, 60]


def test_what_needs_envs_in_step_is_refused_for_one_that_resets_late():
    env = GymEnv.from_vector(Native(LIMITS))
    with pytest.raises(RuntimeError, match="step needs all envs at the same step"):
        env.step(env.reset()["observation"])
    env.rollout(4, torch.neg)
    with pytest.raises(RuntimeError, match="observe needs"):
        env.observe()
    with pytest.raises(ValueError, match="under another policy"):
        env.rollout(4, torch.abs, reset=False)
    assert (next(Collector(env, Constant(5), frames_per_batch=8))["action"] == 5).all()


@pytest.mark.parametrize("name", [name for name in VECTORS if name.startswith("sync")])
def test_a_transform_may_end_an_episode_of_an_env_with_a_partial_reset(name):
    env = GymEnv.from_vector(VECTORS[name]([2, 9]), transforms=[StepCounter(3)])
    steps = [env.step(env.observe()["observation"]) for _ in range(7)]
    assert values(torch.stack(steps, dim=1)["action"]) == [[0, 1, 0, 1, 0, 1, 0], [0, 1, 2, 0, 1, 2, 0]]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_without_a_partial_reset_a_transform_may_end_only_all_episodes_at_once(mode):
    together = GymEnv.from_vector(Native([2, 9], mode), transforms=[StepCounter(2)])
    assert values(together.rollout(5)["observation"]) == [[0, 1, 0, 1, 0]] * 2
    with pytest.raises(ValueError, match="cannot reset one env on request"):
        GymEnv.from_vector(Native([2, 9], mode), transforms=[StepCounter(3)]).rollout(5)


@every_vector
def test_a_transform_cannot_make_a_vector_env_go_on_past_its_end(make):
    class NeverEnding(Transform):
        def on_step(self, data):
            data["truncated",] = np.zeros_like(data["truncated",])

    with (
        GymEnv.from_vector(make([2, 9]), transforms=[NeverEnding()]) as env,
        pytest.raises(ValueError, match="a transform"),
    ):
        env.rollout(5)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_seeded_vector_of_single_envs_repeats_the_plain_env(mode):
    vector = gymnasium.make_vec("CartPole-v1", 3, "sync", vector_kwargs={"autoreset_mode": mode})
    assert (GymEnv.from_vector(vector, seed=4).rollout(80) == GymEnv("CartPole-v1", 3, seed=4).rollout(80)).all()


@pytest.mark.parametrize("wrap", [lambda env: env, VectorWrapper], ids=["bare", "wrapped"])
def test_gymnasiums_batched_cartpoles_follow_the_single_envs_dynamics(wrap):
    env = GymEnv.from_vector(wrap(gymnasium.make_vec("CartPole-v1", 4, max_episode_steps=20)), seed=0)
    batch = torch.cat([env.rollout(25, reset=False) for _ in range(4)], dim=1)
    bare = gymnasium.make("CartPole-v1").unwrapped
    assert batch["next", "terminated"].any() and batch["next", "truncated"].any()
    for row in batch:
        age = 0
        keys = ["observation", "action", *(("next", name) for name in ("observation", "truncated", "done"))]
        for before, action, after, truncated, done in zip(*map(row.get, keys), strict=True):
            if age:
                np.testing.assert_allclose(before, bare.state, atol=1e-5)
            else:
                assert before.abs().max() <= 0.05
                bare.reset()
            bare.state, age = before.double().numpy(), age + 1
            observation, _, terminated, _, _ = bare.step(int(action))
            np.testing.assert_allclose(after, observation, atol=1e-5)
            assert (truncated.item(), done.item()) == (age == 20, age == 20 or terminated)
            age *= not done


def test_without_a_seed_the_vector_envs_own_stream_goes_on():
    first, second = (gymnasium.make_vec("CartPole-v1", 2) for _ in range(2))
    first.reset(seed=3)
    second.reset(seed=3)
    assert GymEnv.from_vector(first).reset()["observation"].tolist() == second.reset()[0].tolist()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_every_supported_space_reaches_a_vector_env_and_comes_back(mode):
    space = spaces.Dict({**EVERYTHING.spaces, "shifted": spaces.Discrete(3, start=-1)})
    vector = SyncVectorEnv([lambda: gymnasium.wrappers.TimeLimit(Echo(space), 3)] * 2, autoreset_mode=mode)
    batch = GymEnv.from_vector(vector, seed=0).rollout(7)
    batch["action", "shifted"] -= 1
    assert (batch["action"] == batch["next", "observation"]).all()


def test_ales_vector_env_gives_the_same_frames_in_both_its_modes():
    require_module("ale_py")
    from ale_py.vector_env import AtariVectorEnv

    def run(mode, **options):
        vector = AtariVectorEnv("breakout", 2, autoreset_mode=mode, episodic_life=True, num_threads=1)
        return GymEnv.from_vector(vector, seed=2**40, **options).rollout(60)

    lives = {"lives": spaces.Discrete(6)}
    batch = run("NextStep", info_keys=lives)
    done = batch["next", "done"][..., 0]
    assert done.any(1).all()
    assert torch.equal(batch["next", "info", "lives"], batch["info", "lives"] - done.long())
    assert torch.equal(batch["observation"][..., 1:, :, :], batch["next", "observation"][..., :-1, :, :])
    assert (run("SameStep") == batch.exclude("info", ("next", "info"))).all()
    with pytest.raises(ValueError, match="no 'final_info'"):
        run("SameStep", info_keys=lives)
    with pytest.raises(ValueError, match="only some of its envs"):
        GymEnv.from_vector(AtariVectorEnv("breakout", 2, batch_size=1))


def test_a_partial_reset_may_return_only_its_own_rows_as_envpools_does():
    class Pooled(Native):
        def reset(self, *, seed=None, options=None):
            if options is None:
                return super().reset()
            chosen = options["reset_mask"]
            self.count[chosen] = 0
            return self.show()[chosen], {"count": self.count[chosen]}

    batch = GymEnv.from_vector(Pooled(LIMITS), partial_reset=True, info_keys=COUNT).rollout(9)
    assert values(batch["observation"]) == batch["info", "count"].tolist() == counts(9)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("random_frames", [0, 8])
def test_tensors_stay_on_the_simulators_device(device, mode, random_frames):
    """A meta tensor has no values, so any copy to the host would raise."""
    chain = [StepCounter(), ObservationNorm(), FrameStack(2), FlattenObservation(), RescaleAction(), ClipAction()]
    env = GymEnv.from_vector(OnDevice(Native(LIMITS, mode), device), transforms=chain, info_keys=COUNT)
    cell = TensorDictModule(nn.GRUCell(2, 1, device=device), ["observation", "h"], [("next", "h")])
    policy = TensorDictSequential(cell, TensorDictModule(torch.tanh, [("next", "h")], ["action"]))
    collector = Collector(env, policy, frames_per_batch=20, random_frames=random_frames)
    for batch in (env.reset(), env.rollout(5), next(collector), next(collector)):
        assert {tensor.device.type for tensor in batch.values(True, True)} == {device}


def undeclared():
    env = Native([2, 3])
    env.metadata = VectorEnv.metadata
    return env


def without_final_observations():
    env = Native([2, 3], "SameStep")
    step = env.step
    env.step = lambda action: (*step(action)[:4], {})
    return env


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (Counting, {}, "needs a gymnasium.vector.VectorEnv, not Counting"),
        (undeclared, {}, "does not say when it resets"),
        (without_final_observations, {}, "no 'final_obs'"),
        (partial(Native, [2, 3], "SameStep"), {"autoreset_mode": "NextStep"}, "holds a final observation"),
        (partial(Native, [2, 3], "Disabled"), {"partial_reset": False}, "needs partial_reset"),
    ],
)
def test_an_env_whose_true_transitions_cannot_be_known_is_refused(make, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        GymEnv.from_vector(make(), **options).rollout(4)


def test_gymnasiums_async_env_that_forgets_a_reset_is_refused():
    vector = of_singles(AsyncVectorEnv, "NextStep", [2], shared_memory=False, context="fork")
    with pytest.raises(ValueError, match="shared_memory=True"):
        GymEnv.from_vector(vector)
    vector.close()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_hundreds_of_envs_give_contiguous_rows_too(mode):
    env = GymEnv.from_vector(Native(LIMITS * 80, mode), info_keys=COUNT, transforms=[FrameStack(2)])
    batch = env.rollout(6)
    assert values(batch["observation"][:, :, 1]) == batch["info", "count"].tolist() == counts(6) * 80
    assert values(batch["next", "done"].sum(1)) == [2, 3, 6, 0] * 80
    assert all(tensor.is_contiguous() for tensor in batch.values(True, True))


def test_an_env_that_reuses_its_array_keeps_its_last_observation_in_same_step_mode():
    env = GymEnv.from_vector(SyncVectorEnv([Counting, partial(Counting, 2)], autoreset_mode="SameStep"))
    assert values(env.rollout(4)["next", "observation"]) == [[1, 2, 3, 1], [1, 2, 1, 2]]


def test_a_last_observation_that_another_process_may_have_overwritten_is_pointed_out():
    vector = AsyncVectorEnv([Counting], autoreset_mode="SameStep", context="fork")
    with GymEnv.from_vector(vector) as env, pytest.warns(UserWarning, match="equals the next episode's first"):
        env.rollout(3)
