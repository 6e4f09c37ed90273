from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from rlcore.envs import GymEnv, StepCounter
from tests.programs import require_module
from tests.rlcore.envs.toys import Counting, Faulty, values


@pytest.mark.parametrize("num_workers", [0, 2])
def test_each_env_resets_by_itself_and_keeps_its_true_last_observation(num_workers):
    makers = [Counting, partial(Counting, 2, terminates=True), partial(Counting, 1)]
    with GymEnv(makers, num_workers=num_workers) as env:
        batch = env.rollout(6)
    assert values(batch["observation"]) == [[0, 1, 2, 0, 1, 2], [0, 1, 0, 1, 0, 1], [0] * 6]
    assert values(batch["next", "observation"]) == [[1, 2, 3, 1, 2, 3], [1, 2, 1, 2, 1, 2], [1] * 6]
    assert values(batch["next", "reward"].sum(1)) == [6, 6, 6]
    assert values(batch["next", "truncated"]) == [[0, 0, 1, 0, 0, 1], [0] * 6, [1] * 6]
    assert values(batch["next", "terminated"]) == [[0] * 6, [0, 1, 0, 1, 0, 1], [0] * 6]
    assert values(batch["next", "done"]) == [[0, 0, 1, 0, 0, 1], [0, 1, 0, 1, 0, 1], [1] * 6]


def test_an_env_with_its_own_autoreset_wrapper_stores_no_false_transition():
    batch = GymEnv(lambda: gymnasium.wrappers.Autoreset(Counting())).rollout(6)
    assert values(batch["observation"]) == [[0, 1, 2, 0, 1, 2]]
    assert batch["next", "reward"].sum() == 6


def test_a_rollout_has_the_shared_layout():
    batch = GymEnv("CartPole-v1", num_envs=8, seed=0).rollout(5)
    assert batch.batch_size == batch["next"].batch_size == (8, 5)
    assert {key: (x.shape[2:], x.dtype) for key, x in batch.items(True, True)} == {
        "observation": ((4,), torch.float32),
        "action": ((), torch.int64),
        ("next", "observation"): ((4,), torch.float32),
        ("next", "reward"): ((1,), torch.float32),
        **{("next", flag): ((1,), torch.bool) for flag in ("done", "terminated", "truncated")},
    }


def test_cartpole_frames_follow_gymnasiums_own_dynamics():
    batch = GymEnv("CartPole-v1", num_envs=2, seed=0).rollout(60).reshape(-1)
    bare = gymnasium.make("CartPole-v1").unwrapped
    assert batch["next", "terminated"].any()
    for frame in batch:
        bare.reset()
        bare.state = frame["observation"].double().numpy()
        observation, _, terminated, _, _ = bare.step(int(frame["action"]))
        np.testing.assert_allclose(frame["next", "observation"], observation, atol=1e-5)
        assert frame["next", "terminated"].item() == terminated


def test_a_seed_gives_the_same_run_however_the_envs_are_spread():
    expected = GymEnv("CartPole-v1", 3, seed=5).rollout(60)
    with GymEnv("CartPole-v1", 3, num_workers=2, seed=np.int64(5)) as env:
        halves = [env.rollout(30), env.rollout(30, reset=False)]
        assert (torch.cat(halves, dim=1) == expected).all()
        env.reset(seed=5)
        assert (env.rollout(60) == expected).all()


def test_neighbouring_seeds_share_no_stream():
    starts = torch.cat([GymEnv("CartPole-v1", 4, seed=seed).reset()["observation"] for seed in (0, 1)])
    assert len(starts.unique(dim=0)) == 8


def test_later_episodes_do_not_replay_the_first():
    env = GymEnv("CartPole-v1", seed=0)
    assert not torch.equal(env.reset()["observation"], env.reset()["observation"])


def test_a_rollout_starts_afresh_unless_told_to_go_on():
    env = GymEnv(partial(Counting, 9))
    first = env.rollout(2)
    assert values(env.rollout(2, reset=False)["observation"]) == [[2, 3]]
    assert values(env.rollout(3)["observation"]) == [[0, 1, 2]]
    assert values(first["next", "observation"]) == [[1, 2]]


def test_step_returns_a_transition_and_observe_what_comes_after_the_reset():
    env = GymEnv(partial(Counting, 1), 2)
    step = env.step(env.reset().set("action", torch.tensor([[4.0], [5.0]])))
    assert step.batch_size == (2,)
    assert values(step["action"]) == [4, 5]
    assert values(step["next", "observation"]) == [1, 1]
    assert values(env.observe()["observation"]) == [0, 0]


def test_after_an_env_raises_no_half_taken_step_is_continued():
    env = GymEnv([partial(Counting, 99), partial(Faulty, "raise")])
    with pytest.raises(ArithmeticError):
        env.rollout(5)
    assert values(env.rollout(2, reset=False)["observation"]) == [[0, 1], [0, 1]]


def test_an_episode_may_end_with_both_flags():
    env = GymEnv(partial(Counting, 2, terminates=True), transforms=[StepCounter(2)])
    after = env.rollout(3)["next"]
    assert values(after["terminated"]) == values(after["truncated"]) == values(after["done"]) == [[0, 1, 0]]


def test_a_reward_may_be_an_array_of_one_number_but_not_of_two():
    def paying(reward):
        return GymEnv(lambda: gymnasium.wrappers.TransformReward(Counting(), lambda _: reward))

    assert paying(np.array([2.5])).rollout(1)["next", "reward"].item() == 2.5
    with pytest.raises(ValueError, match="one number"):
        paying(np.ones(2)).rollout(1)


def test_an_observation_that_does_not_fill_its_space_is_refused():
    env = Counting()
    env.observation_space = spaces.Box(0, 1, (3,))
    with pytest.raises(ValueError, match=r"shape \(1,\), but its space says \(3,\)"):
        GymEnv(lambda: env).reset()


def test_closing_closes_every_env_once_and_for_all():
    inner = Counting()
    with GymEnv(lambda: inner) as env:
        assert not inner.closed
    env.close()
    assert inner.closed
    with pytest.raises(RuntimeError, match="closed"):
        env.rollout(1)


SHARED = Counting()


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (Counting, {"num_envs": 0}, "num_envs must be at least 1"),
        ([Counting], {"num_envs": 2}, "1 functions"),
        (Counting, {"num_workers": 2}, "num_workers must be from 0"),
        (Counting, {"seed": -1}, "non-negative"),
        (Counting, {"env_kwargs": {"limit": 1}}, "goes with an id"),
        (Counting, {"transforms": [StepCounter]}, "Transform instances"),
        (Counting, {"num_workers": 1, "timeout": 0}, "timeout must be"),
        (SHARED, {}, "a function that returns an env"),
        (lambda: SHARED, {"num_envs": 2}, "same env object"),
        (lambda: None, {}, "returned NoneType"),
        (partial(gymnasium.make_vec, "CartPole-v1", 2), {}, "is a vector env"),
        ([Counting, partial(gymnasium.make, "CartPole-v1")], {}, "same observation space"),
    ],
)
def test_bad_arguments_are_named(env, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        GymEnv(env, **options)


def test_deepmind_control_truncates_at_its_time_limit_and_is_seeded():
    require_module("dm_control")
    options = {"seed": 0, "env_kwargs": {"task_kwargs": {"time_limit": 0.03}}}
    first, second = (GymEnv("dm_control/cheetah-run", **options).rollout(6) for _ in range(2))
    assert first["observation", "position"].shape == (1, 6, 8)
    assert first["next", "observation", "velocity"].dtype == torch.float64
    assert values(first["next", "truncated"]) == [[0, 0, 1, 0, 0, 1]]
    assert not first["next", "terminated"].any()
    assert (first == second).all()


def test_atari_pixels_come_through_shared_memory():
    require_module("ale_py")
    with GymEnv("ALE/Pong-v5", num_workers=1, seed=0) as env:
        batch = env.rollout(20)
    frames = batch["observation"]
    assert (frames.shape, frames.dtype) == ((1, 20, 210, 160, 3), torch.uint8)
    assert torch.equal(frames[:, 1:], batch["next", "observation"][:, :-1])
    assert not torch.equal(frames[:, 0], frames[:, -1])


class Showing(gymnasium.Env):
    """Shows zeros at first, and then `later`: at a step, or at the second reset."""

    def __init__(self, space, later, at):
        self.observation_space, self.action_space = space, spaces.Discrete(2)
        zeros = np.zeros(space.shape, np.float32)
        self.at_resets, self.at_steps = iter([zeros, later]), later if at == "step" else zeros

    def reset(self, *, seed=None, options=None):
        return next(self.at_resets), {}

    def step(self, action):
        return self.at_steps, 0.0, True, False, {}


@pytest.mark.parametrize("at", ["step", "reset"])
@pytest.mark.parametrize(
    ("space", "later", "message"),
    [
        (spaces.Box(0, 255, (2,), np.uint8), np.float32([0.25, 1]), "float32 values that do not fit its space's uint8"),
        (spaces.Box(0, 255, (2,), np.uint8), np.int64([300, 1]), "int64 values that do not fit"),
        (spaces.Box(0, 255, (2,), np.uint8), [np.nan, 1], "float64 values that do not fit"),
        (spaces.Discrete(3), 1.5, "do not fit its space's int64"),
        (spaces.Box(0, 9, (2,)), np.float32(4), r"shape \(\), but its space says \(2,\)"),
    ],
)
def test_no_observation_is_cut_or_spread_to_fit_its_space(space, later, message, at):
    with pytest.raises(ValueError, match=message):
        GymEnv(partial(Showing, space, later, at)).rollout(2)


def test_whole_numbers_of_another_type_fit_an_integer_space():
    env = GymEnv(partial(Showing, spaces.Box(0, 255, (2,), np.uint8), [3.0, 255.0], "step"))
    assert env.rollout(1)["next", "observation"].tolist() == [[[3, 255]]]
