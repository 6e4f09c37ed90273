from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces

from rlcore.envs import (
    ClipAction,
    EpisodeReturn,
    FlattenObservation,
    FrameStack,
    GymEnv,
    ObservationNorm,
    RescaleAction,
    RewardNorm,
    RewardScale,
    StepCounter,
    Transform,
)
from tests.rlcore.envs.toys import Counting, Echo, values
from tests.rlcore.modules.devices import DEVICES, OneDevice

UNEVEN = [Counting, partial(Counting, 2, terminates=True)]


@pytest.mark.parametrize("num_workers", [0, 1])
def test_the_step_counter_truncates_and_resets_the_simulator(num_workers):
    makers = [partial(Counting, 99), partial(Counting, 2, terminates=True)]
    with GymEnv(makers, num_workers=num_workers, transforms=[StepCounter(3)]) as env:
        batch = env.rollout(5)
    assert values(batch["observation"]) == values(batch["step_count"]) == [[0, 1, 2, 0, 1], [0, 1, 0, 1, 0]]
    assert values(batch["next", "step_count"]) == [[1, 2, 3, 1, 2], [1, 2, 1, 2, 1]]
    assert values(batch["next", "truncated"]) == [[0, 0, 1, 0, 0], [0] * 5]
    assert values(batch["next", "terminated"]) == [[0] * 5, [0, 1, 0, 1, 0]]


def test_the_episode_return_sums_the_rewards_that_reach_it():
    raw = GymEnv(UNEVEN, transforms=[EpisodeReturn(), RewardScale(2, shift=1)]).rollout(4)
    assert values(raw["next", "episode_return"]) == [[1, 2, 3, 1], [1, 2, 1, 2]]
    assert values(raw["episode_return"]) == [[0, 1, 2, 0], [0, 1, 0, 1]]
    assert (raw["next", "reward"] == 3).all()
    scaled = GymEnv(Counting, transforms=[RewardScale(0.5), EpisodeReturn()]).rollout(3)
    assert values(scaled["next", "episode_return"]) == [[0.5, 1, 1.5]]


def test_a_frame_stack_never_holds_two_episodes():
    env = GymEnv(UNEVEN, transforms=[FrameStack(2)])
    batch = env.rollout(4)
    assert env.observation_space.shape == (2, 1)
    assert values(batch["observation"]) == [
        [[0, 0], [0, 1], [1, 2], [0, 0]],
        [[0, 0], [0, 1], [0, 0], [0, 1]],
    ]
    assert values(batch["next", "observation"][0]) == [[0, 1], [1, 2], [2, 3], [0, 1]]


def test_actions_are_rescaled_for_the_env_and_stored_as_the_policy_gave_them():
    box = spaces.Box(np.float32([0, -2, 10]), np.float32([4, 2, 20]))
    env = GymEnv(partial(Echo, box), transforms=[RescaleAction()])
    step = env.step(torch.tensor([[0.5, -1.0, 3.0]]))
    assert env.action_space == spaces.Box(-1, 1, (3,))
    assert step["action"].tolist() == [[0.5, -1, 3]]
    assert step["next", "observation"].tolist() == [[3, -2, 20]]


def test_flattening_joins_a_group_into_one_float32_vector():
    space = spaces.Dict(a=spaces.Box(0, 9, (2, 1), np.float64), b=spaces.Discrete(9))
    env = GymEnv(partial(Echo, space), transforms=[FlattenObservation()])
    observation = env.step({"a": torch.tensor([[[1.0], [2.0]]]), "b": torch.tensor([7])})["next", "observation"]
    assert (observation.tolist(), observation.dtype) == ([[1, 2, 7]], torch.float32)


def test_normalisation_counts_every_observation_once():
    norm = ObservationNorm()
    batch = GymEnv(UNEVEN, transforms=[norm]).rollout(4)
    seen = np.array([[0, 1, 2, 3, 0, 1], [0, 1, 2, 0, 1, 2]])
    assert (norm.count.item(), norm.mean.item(), norm.var.item()) == pytest.approx((12, seen.mean(), seen.var()))
    last = (np.array([1, 2]) - seen.mean()) / seen.std()
    assert values(batch["next", "observation"][:, -1]) == pytest.approx(last)


def test_one_envs_reset_does_not_change_what_another_sees():
    batch = GymEnv("CartPole-v1", 4, seed=0, transforms=[ObservationNorm(), FrameStack(2)]).rollout(60)
    going_on = ~batch["next", "done"][:, :-1, 0]
    assert not going_on.all()
    assert torch.equal(batch["observation"][:, 1:][going_on], batch["next", "observation"][:, :-1][going_on])


def test_frozen_statistics_stay_as_they_were_loaded():
    learner = ObservationNorm((1,))
    learner.update(torch.tensor([[[-1.0], [3.0]]]))
    norm = ObservationNorm((1,), frozen=True, keep_raw=True, clip=0.75)
    norm.load_state_dict(learner.state_dict())
    after = GymEnv(Counting, transforms=[norm]).rollout(3)["next"]
    assert values(after["observation"][0]) == pytest.approx([0, 0.5, 0.75])
    assert values(after["raw_observation"]) == [[1, 2, 3]]
    torch.testing.assert_close(norm(after["raw_observation"]), after["observation"])


def test_a_nan_does_not_reach_the_statistics():
    norm = ObservationNorm((1,))
    with pytest.raises(ValueError, match="NaN"):
        norm.update(torch.tensor([[1.0], [torch.nan]]))
    assert (norm.count.item(), norm.mean.item()) == (0, 0)


def test_a_transform_cannot_serve_two_open_envs():
    transforms = [StepCounter()]
    with GymEnv(Counting, transforms=transforms), pytest.raises(ValueError, match="already serves"):
        GymEnv(Counting, transforms=transforms)


@pytest.mark.parametrize(
    ("space", "transform", "message"),
    [
        (spaces.Discrete(2), RescaleAction, "needs a float Box"),
        (spaces.Box(0, np.inf), RescaleAction, "finite bounds"),
        (spaces.Discrete(2), partial(FrameStack, 2, key="pixels"), "no pixels; it has observation"),
        (spaces.Dict(a=spaces.Box(0, 1)), ObservationNorm, "is a group"),
        (spaces.Box(0, 1), partial(ObservationNorm, (2,)), r"shape \(2,\)"),
    ],
)
def test_a_transform_that_does_not_fit_says_why(space, transform, message):
    with pytest.raises((KeyError, ValueError), match=message):
        GymEnv(partial(Echo, space), transforms=[transform()])


def test_clip_action_bounds_what_the_env_gets_and_not_what_is_stored():
    env = GymEnv(partial(Echo, spaces.Box(np.float32([-1, 0]), np.float32([1, np.inf]))), transforms=[ClipAction()])
    step = env.step(torch.tensor([[-3.0, 7.0]]))
    assert (step["action"].tolist(), step["next", "observation"].tolist()) == ([[-3, 7]], [[-1, 7]])


def test_reward_norm_divides_by_the_spread_of_discounted_sums_that_restart_with_each_episode():
    norm = RewardNorm(gamma=0.5, clip=5)
    env = GymEnv(Counting, transforms=[norm])
    sums = [1, 1.5, 1.75, 1, 1.5]
    expected = [5, *(min(5, 1 / np.std(sums[:seen])) for seen in range(2, 6))]
    assert values(env.rollout(5)["next", "reward"])[0] == pytest.approx(expected)
    norm.frozen = True
    assert values(env.rollout(2)["next", "reward"])[0] == pytest.approx([expected[-1]] * 2)


def test_two_normalisers_keep_their_raw_values_apart_or_are_refused():
    def build(second_key):
        space = spaces.Dict(a=spaces.Box(0, 99, (1,)), b=spaces.Box(0, 99, (1,)))
        first = ObservationNorm(key=("observation", "a"), keep_raw=True)
        second = ObservationNorm(key=("observation", "b"), keep_raw=True, raw_key=second_key)
        return GymEnv(partial(Echo, space), transforms=[first, second])

    after = build("raw_b").step({"a": torch.tensor([[3.0]]), "b": torch.tensor([[70.0]])})["next"]
    assert (after["raw_observation"].item(), after["raw_b"].item()) == (3, 70)
    with pytest.raises(ValueError, match="a raw_key of its own"):
        build("raw_observation")


@pytest.mark.parametrize("device", DEVICES)
def test_a_normaliser_on_a_device_is_updated_from_there_or_from_the_cpu(device):
    norm = ObservationNorm((2,)).to(device)
    with OneDevice():
        for source in ("cpu", device):
            norm.update(torch.ones(3, 2, device=source))
        assert norm(torch.ones(2, device=device)).device.type == norm.count.device.type == device
    assert device == "meta" or (norm.count.item(), norm.mean.tolist()) == (6, [1, 1])


def test_a_transform_that_makes_fractions_of_whole_numbers_must_change_the_space():
    class Halved(Transform):
        def on_step(self, data):
            data["observation",] = data["observation",] / 2

    env = GymEnv(partial(Echo, spaces.Box(0, 255, (1,), np.uint8)), transforms=[Halved()])
    with pytest.raises(ValueError, match="float64 values that do not fit its space's uint8"):
        env.step(torch.tensor([[3]]))
