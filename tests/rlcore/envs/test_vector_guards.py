import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers.vector import DictInfoToList, TransformObservation

from rlcore.envs import GymEnv, StepCounter
from tests.rlcore.envs.toys import values
from tests.rlcore.envs.vectors import COUNT, Native, OnDevice, Telling, of_singles

singles = partial(of_singles, SyncVectorEnv)
same_step = pytest.mark.parametrize("make", [partial(singles, "SameStep"), partial(Native, mode="SameStep")])


class Changing(VectorWrapper):
    def __init__(self, env, change, *, last_too=False):
        super().__init__(env)
        self.change, self.last_too = change, last_too

    def step(self, action):
        observation, *outcome, info = self.env.step(action)
        if self.last_too:
            for row in np.flatnonzero(outcome[2]):
                info["final_obs"][row] = self.change(info["final_obs"][row])
        return self.change(observation), *outcome, info


@same_step
@pytest.mark.parametrize("change", [lambda x: x * 100, lambda x: np.multiply(x, 100, out=x)], ids=["new", "in place"])
def test_a_wrapper_that_changes_all_but_the_last_observation_is_refused(make, change):
    with pytest.raises(ValueError, match="Changing changes the observation but not an episode's last"):
        GymEnv.from_vector(Changing(make([2, 3]), change)).rollout(4)
    batch = GymEnv.from_vector(Changing(make([2, 3]), change, last_too=True)).rollout(3)
    assert values(batch["next", "observation"]) == [[100, 200, 100], [100, 200, 300]]


def test_the_wrapper_at_fault_is_found_under_one_that_converts_everything():
    with pytest.raises(ValueError, match="Changing changes"):
        GymEnv.from_vector(OnDevice(Changing(Native([2, 3], "SameStep"), np.negative), "cpu")).rollout(4)


@same_step
def test_a_wrapper_that_may_change_observations_gives_a_warning_and_one_that_passes_them_on_does_not(make):
    with pytest.warns(UserWarning, match="Changing replaces the observation"):
        GymEnv.from_vector(Changing(make([2]), lambda x: x.clip(0, 1))).rollout(2)
    with warnings.catch_warnings(action="error"):
        batch = GymEnv.from_vector(Changing(make([2]), lambda x: x), info_keys=COUNT).rollout(3)
    assert values(batch["next", "observation"]) == [[1, 2, 1]]


@same_step
def test_a_wrapper_that_changes_all_but_the_last_info_is_refused(make):
    class Adding(VectorWrapper):
        def step(self, action):
            *outcome, info = self.env.step(action)
            return *outcome, info | {"count": info["count"] + 1}

    with pytest.raises(ValueError, match=r"Adding changes the info 'count'.*final_info"):
        GymEnv.from_vector(Adding(make([2, 3])), info_keys=COUNT).rollout(4)


class DropsOptions(VectorWrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed)


@pytest.mark.parametrize("mode", ["Disabled", "SameStep", "NextStep"])
def test_a_wrapper_that_drops_the_reset_mask_is_refused(mode):
    env = GymEnv.from_vector(DropsOptions(singles(mode, [2, 9])), transforms=[StepCounter(3)], partial_reset=True)
    with pytest.raises(ValueError, match="DropsOptions does not pass the options of reset on"):
        env.rollout(5)


def test_an_env_that_ignores_the_reset_mask_is_refused():
    with pytest.raises(ValueError, match="Native was asked to reset some envs, but the others'"):
        GymEnv.from_vector(Native([2, 9], "Disabled")).rollout(5)


def test_a_wrapper_that_adds_noise_is_not_taken_for_one_that_resets_every_env():
    rng = np.random.default_rng(0)
    noisy = TransformObservation(singles("Disabled", [2, 3]), lambda x: x + rng.random(x.shape) / 2)
    assert values(GymEnv.from_vector(noisy).rollout(5)["observation"].floor()) == [[0, 1, 0, 1, 0], [0, 1, 2, 0, 1]]


class ReusesInfoArray(Telling):
    def reset(self, *, seed=None, options=None):
        return super().reset()[0], {"count": self.count}

    def step(self, action):
        return *super().step(action)[:4], {"count": self.count}


class ReusesInfo(Telling):
    def reset(self, *, seed=None, options=None):
        observation, info = super().reset()
        vars(self).setdefault("info", {}).update(info)
        return observation, self.info

    def step(self, action):
        *outcome, info = super().step(action)
        self.info.update(info)
        return *outcome, self.info


@pytest.mark.parametrize(("make", "keys"), [(ReusesInfoArray, {"count": spaces.Box(0, 9, (1,))}), (ReusesInfo, COUNT)])
def test_a_last_info_that_another_process_may_have_overwritten_is_pointed_out(make, keys):
    vector = AsyncVectorEnv([make], autoreset_mode="SameStep", context="fork")
    with GymEnv.from_vector(vector, info_keys=keys) as env, pytest.warns(UserWarning, match="last info.count equals"):
        env.rollout(3)


@pytest.mark.parametrize("wrap", [lambda env: env, VectorWrapper], ids=["bare", "wrapped"])
def test_the_batched_cartpoles_options_hold_for_one_reset(wrap):
    env = GymEnv.from_vector(wrap(gymnasium.make_vec("CartPole-v1", 4)), seed=0)
    assert (env.reset(options={"low": 0.1, "high": 0.1})["observation"] == 0.1).all()
    batch = env.rollout(60, reset=False)
    starts = batch["observation"][:, 1:][batch["next", "done"][:, :-1, 0]]
    assert len(starts) > 4 and starts.abs().max() <= 0.05


def test_an_info_that_is_a_list_is_refused():
    class Listing(VectorWrapper):
        def reset(self, **options):
            return self.env.reset(**options)[0], [{}]

    with pytest.raises(TypeError, match="leave out the DictInfoToList"):
        GymEnv.from_vector(VectorWrapper(DictInfoToList(Native([2]))))
    with pytest.raises(TypeError, match="Listing gives its info as a list"):
        GymEnv.from_vector(Listing(Native([2]))).reset()
