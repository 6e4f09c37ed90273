from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from tensordict.nn import TensorDictModule
from torch import nn

from rlcore.collectors import Collector, SyncCollector
from rlcore.envs import FlattenObservation, FrameStack, GymEnv, Transform, evaluate
from rlcore.modules import MLP, CategoricalActor, EpsilonGreedy
from tests.rlcore.envs.toys import Counting, values
from tests.rlcore.envs.vectors import COUNT, Telling


def through(mode):
    return lambda makers, **options: GymEnv.from_vector(SyncVectorEnv(makers, autoreset_mode=mode), **options)


POOLS = {
    "local": GymEnv,
    "workers": partial(GymEnv, num_workers=2),
    "next-step": through("NextStep"),
    "late": partial(through("NextStep"), partial_reset=False),
    "same-step": through("SameStep"),
}
every_pool = pytest.mark.parametrize("build", POOLS.values(), ids=POOLS)


@every_pool
def test_a_declared_key_is_stored_and_reaches_transforms_and_policies(build):
    class PaysCount(Transform):
        def on_step(self, data):
            data["reward",] = data["info", "count"][:, None]

    policy = TensorDictModule(lambda count: -count.float(), [("info", "count")], ["action"])
    with build([Telling, partial(Telling, 2)], info_keys=COUNT, transforms=[PaysCount()]) as env:
        batch = env.rollout(4, policy)
    assert batch["info", "count"].tolist() == values(-batch["action"]) == [[0, 1, 2, 0], [0, 1, 0, 1]]
    assert batch["next", "info", "count"].tolist() == values(batch["next", "reward"]) == [[1, 2, 3, 1], [1, 2, 1, 2]]


@every_pool
def test_a_key_that_comes_and_goes_needs_a_default(build):
    makers = [lambda n=n: gymnasium.wrappers.RecordEpisodeStatistics(Counting(n)) for n in (3, 2)]
    keys = {"episode": spaces.Dict(r=spaces.Box(-9, 9, ()))}
    with build(makers, info_keys=keys, info_defaults={"episode": -1}) as env:
        batch = env.rollout(4)
    assert batch["next", "info", "episode", "r"].tolist() == [[-1, -1, 3, -1], [-1, 2, -1, 2]]
    assert batch["info", "episode", "r"].unique().tolist() == [-1]
    with build(makers, info_keys=keys) as env, pytest.raises(Exception, match=r"no info\.episode\.r.*info_defaults"):
        env.reset()


@every_pool
def test_options_reach_every_env_at_that_reset_only(build):
    with build([Telling, Telling]) as env:
        assert values(env.reset(options={"start": 1})["observation"]) == [1, 1]
        assert values(env.rollout(4)["observation"]) == [[1, 2, 0, 1]] * 2
        with pytest.raises(ValueError, match="no reset_mask"):
            env.reset(options={"reset_mask": np.array([True, False])})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"info_keys": ["count"]}, "must map each key to its Gymnasium space"),
        ({"info_keys": {"count": spaces.Text(3)}}, "info.count is a Text space"),
        ({"info_keys": COUNT, "info_defaults": {"lives": 0}}, "'lives', which is not in info_keys"),
        ({"info_keys": {"count": spaces.MultiBinary(4)}}, r"info.count has shape \(\)"),
    ],
)
def test_a_wrong_declaration_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        GymEnv(Telling, **options).reset()


class Forbidding(gymnasium.Env):
    """Shows its mask both ways, and allows nothing once its episode is over."""

    def __init__(self, space, mask, limit=3):
        self.action_space, self.mask, self.limit = space, np.int8(mask), limit
        self.observation_space = spaces.Dict(legal=spaces.MultiBinary(len(mask)))

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return {"legal": self.mask}, {"action_mask": self.mask}

    def step(self, action):
        self.age += 1
        mask = self.mask * (self.age < self.limit)
        return {"legal": mask}, 0.0, self.age == self.limit, False, {"action_mask": mask}


@every_pool
def test_random_actions_are_uniform_over_the_allowed_ones(build):
    space = spaces.MultiDiscrete([3, 2], start=[5, 0])
    makers = [partial(Forbidding, space, [1, 0, 1, 0, 1]), partial(Forbidding, space, [0, 1, 0, 1, 1], 4)]
    with build(makers, info_keys={"action_mask": spaces.MultiBinary(5)}, seed=0) as env:
        first, second = env.rollout(200)["action"]
    assert first.unique(dim=0).tolist() == [[0, 1], [2, 1]]
    assert second.unique(dim=0).tolist() == [[1, 0], [1, 1]]
    assert 70 < second[:, 1].sum() < 130


class Taxi(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(500, 4), MLP(4, 6)

    def forward(self, state):
        return self.head(self.table(state))


@pytest.mark.parametrize("kind", [Collector, partial(SyncCollector, num_workers=1)], ids=["local", "sync"])
@pytest.mark.parametrize("policy", [None, lambda x: x * 0, CategoricalActor(Taxi()), EpsilonGreedy(Taxi())])
def test_warm_up_never_takes_an_action_that_taxi_masks(kind, policy):
    make_env = partial(GymEnv, "Taxi-v4", 4, info_keys={"action_mask": spaces.MultiBinary(6)})
    with kind(make_env, policy, frames_per_batch=200, random_frames=200, seed=0) as collector:
        batch = next(collector)
    assert batch["info", "action_mask"].gather(-1, batch["action"][..., None]).all()
    assert len(batch["action"].unique()) >= 4


def test_warm_up_obeys_the_mask_that_the_policy_names():
    def policy(observation, mask):
        return mask.argmax(-1)

    policy.extra_inputs = {"mask": ("observation", "legal")}
    make_env = partial(Forbidding, spaces.Discrete(3), [0, 1, 1])
    warm_up, acted = Collector(make_env, policy, frames_per_batch=40, total_frames=80, random_frames=40, seed=0)
    assert (warm_up["action"].unique().tolist(), acted["action"].unique().tolist()) == ([1, 2], [1])


@pytest.mark.parametrize(
    ("mask", "message"), [([0, 0, 0], "allows no action in env 0"), ([1, 1], "2 entries, but the action has 3 choices")]
)
def test_a_mask_that_cannot_be_obeyed_is_refused(mask, message):
    env = GymEnv(
        partial(Forbidding, spaces.Discrete(3), mask), info_keys={"action_mask": spaces.MultiBinary(len(mask))}
    )
    with pytest.raises(ValueError, match=message):
        env.rollout(1)


class MaskInObservation(Forbidding):
    """Pays 1 for an allowed action."""

    def __init__(self, mask, limit=3):
        super().__init__(spaces.Discrete(3), mask, limit)
        self.observation_space = spaces.Dict(action_mask=spaces.MultiBinary(3))

    def reset(self, *, seed=None, options=None):
        return super().reset()[1], {}

    def step(self, action):
        _, _, *flags, shown = super().step(action)
        return shown, float(self.mask[action]), *flags, {}


@every_pool
@pytest.mark.parametrize("transform", [FlattenObservation, partial(FrameStack, 2)], ids=["flat", "stacked"])
def test_the_observations_mask_is_obeyed_whatever_transforms_make_of_it(build, transform):
    makers = [partial(MaskInObservation, [1, 0, 1]), partial(MaskInObservation, [0, 1, 0], 4)]
    with build(makers, transforms=[transform()], seed=0) as env:
        assert [row.unique().tolist() for row in env.rollout(40)["action"]] == [[0, 2], [1]]
        assert evaluate(env, None, 4).returns.tolist() == [3, 4, 3, 4]


@pytest.mark.parametrize("policy", [lambda x: x.argmax(-1), CategoricalActor(MLP(3, 3)), EpsilonGreedy(MLP(3, 3))])
def test_warm_up_obeys_a_mask_that_the_policy_is_not_given(policy):
    env = GymEnv(partial(MaskInObservation, [1, 0, 1]), transforms=[FlattenObservation()])
    batch = next(Collector(env, policy, frames_per_batch=40, random_frames=40, seed=0))
    assert batch["action"].unique().tolist() == [0, 2]


def test_a_transform_may_narrow_the_mask():
    class NeverFirst(Transform):
        def on_reset(self, data, fresh=None):
            data["observation", "action_mask"] = data["observation", "action_mask"] * np.int8([0, 1, 1])

        on_step = on_reset

    env = GymEnv(partial(MaskInObservation, [1, 0, 1]), transforms=[NeverFirst()], seed=0)
    assert env.rollout(20)["action"].unique().tolist() == [2]
