import io
import random
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch

from rlcore.collectors import Collector
from rlcore.envs import EpisodeReturn, FrameStack, GymEnv, ObservationNorm, RewardNorm, StepCounter, Transform
from tests.programs import require_module
from tests.rlcore.envs.toys import Counting, values
from tests.rlcore.envs.vectors import VECTORS


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def assert_resumes(make, before, after):
    """A run that was saved, one that was loaded and one that was never interrupted all go on alike."""
    with make(seed=0) as plain, make(seed=0) as saved, make(seed=1) as loaded:
        for env in (plain, saved, loaded):
            env.rollout(before)
        state = saved.state_dict()
        expected = plain.rollout(after, reset=False)
        assert (saved.rollout(after, reset=False) == expected).all()
        for source in (through_a_file(state), state, state):
            loaded.load_state_dict(source)
            assert (loaded.rollout(after, reset=False) == expected).all()


def chain():
    return [EpisodeReturn(), RewardNorm(), ObservationNorm(), FrameStack(2), StepCounter()]


@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize("before", [7, 12], ids=["within an episode", "at its end"])
def test_simulators_wrappers_transforms_and_random_actions_go_on_exactly(num_workers, before):
    options = {"num_workers": num_workers, "env_kwargs": {"max_episode_steps": 12}}
    assert_resumes(lambda seed: GymEnv("CartPole-v1", 3, seed=seed, transforms=chain(), **options), before, 70)


VECTOR_MAKERS = {
    "cartpoles": partial(gymnasium.make_vec, "CartPole-v1", 3),
    "wrapped": lambda: gymnasium.wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 3)),
    "sync": partial(gymnasium.make_vec, "CartPole-v1", 3, "sync"),
    "same-step": partial(VECTORS["sync same-step"], [5, 3]),
    "tensors": partial(VECTORS["tensors next-step"], [5, 3]),
}


@pytest.mark.parametrize("make", VECTOR_MAKERS.values(), ids=VECTOR_MAKERS)
def test_a_vector_env_goes_on_exactly(make):
    assert_resumes(lambda seed: GymEnv.from_vector(make(), seed=seed, transforms=chain()), 40, 40)


def test_deepmind_control_goes_on_exactly():
    require_module("dm_control")
    options = {"task_kwargs": {"time_limit": 0.1}}
    assert_resumes(partial(GymEnv, "dm_control/cheetah-run", env_kwargs=options), 5, 8)


def test_an_atari_game_goes_on_exactly():
    require_module("ale_py")
    assert_resumes(partial(GymEnv, "ALE/Pong-v5", env_kwargs={"repeat_action_probability": 0}), 25, 10)


class Forgetful(Counting, gymnasium.utils.EzPickle):
    """Pickles as MuJoCo's envs do."""

    def __init__(self):
        Counting.__init__(self, 9)
        gymnasium.utils.EzPickle.__init__(self)


class Locked(Counting):
    def __init__(self):
        super().__init__(9)
        self.lock = threading.Lock()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.count + self.np_random.random(), {}


class SavesItself(Locked):
    def state_dict(self):
        return self.count.item()

    def load_state_dict(self, state):
        self.count[:] = state


@pytest.mark.parametrize("kind", [Forgetful, SavesItself])
def test_an_env_that_does_not_pickle_is_loaded_in_place(kind):
    first, simulator = GymEnv(kind), kind()
    first.rollout(4)
    second = GymEnv(lambda: simulator)
    second.load_state_dict(first.state_dict())
    assert simulator.count.item() == 4
    assert values(second.rollout(2, reset=False)["next", "observation"]) == [[5, 6]]


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_simulator_that_cannot_be_saved_says_so_and_starts_episodes_that_it_has_not_played(num_workers):
    def make():
        return GymEnv(Locked, num_workers=num_workers, seed=0, transforms=[RewardNorm(), StepCounter()])

    with make() as first, make() as second:
        start = first.rollout(4)["observation"][0, 0]
        with pytest.warns(UserWarning, match="could not be saved.*lock.*new episodes start"):
            second.load_state_dict(first.state_dict())
        assert second.transforms[0].count == 4
        assert second.observe()["step_count"] == 0
        assert second.observe()["observation"] != start


def hiding():
    env = Counting()
    env.inner = Forgetful()
    return GymEnv(lambda: env)


@pytest.mark.parametrize("make", [hiding, lambda: GymEnv.from_vector(VECTORS["async next-step"]([3]))])
def test_state_that_a_pickle_would_lose_in_silence_is_not_taken_for_saved(make):
    with make() as env, pytest.warns(UserWarning, match="leaves out its state|in other processes"):
        env.load_state_dict(env.state_dict())


def test_a_transform_keeps_the_modules_that_it_shares_with_the_learner():
    class Bonus(Transform):
        def __init__(self, model):
            self.model, self.paid = model, 0

        def on_step(self, data):
            self.paid += 1

    model = torch.nn.Identity()
    first, second = (GymEnv(Counting, transforms=[Bonus(model)]) for _ in range(2))
    first.rollout(2)
    second.load_state_dict(first.state_dict())
    assert (second.transforms[0].model, second.transforms[0].paid) == (model, 2)
    first.transforms[0].lock = threading.Lock()
    with pytest.raises(TypeError, match="a transform cannot be saved"):
        first.state_dict()


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"weight": np.ones(1)}, "not what GymEnv.state_dict returns"),
        (GymEnv(Counting, 2).state_dict(), "is for 2 envs.*has 1 envs"),
        (GymEnv(Counting, transforms=[RewardNorm()]).state_dict(), "RewardNorm"),
        (GymEnv("Pendulum-v1").state_dict(), r"observation float32\[3\]"),
    ],
)
def test_the_state_of_another_env_is_refused_and_changes_nothing(state, message):
    env = GymEnv(Counting)
    env.rollout(1)
    with pytest.raises(ValueError, match=message):
        env.load_state_dict(state)
    assert env.observe()["observation"] == 1


def test_the_state_of_another_simulator_with_the_same_spaces_is_refused():
    with pytest.raises(ValueError, match=r"that of \['Forgetful'\], not of \['Counting'\]"):
        GymEnv(Counting).load_state_dict(GymEnv(Forgetful).state_dict())


class Drift:
    def __init__(self):
        self.level = 0

    def __call__(self):
        self.level += 1
        return self.level


class Noisy(Counting):
    def __init__(self, noise):
        super().__init__(99)
        self.noise, self.library, self.unpicklable = noise(), np, partial(lambda x: x, 1)

    def step(self, action):
        count, *outcome = super().step(action)
        return count + self.noise(), *outcome


NOISES = {
    "object": Drift,
    "partial": lambda: partial(Drift.__call__, Drift()),
    "numpy": lambda: np.random.rand,
    "python": lambda: random.random,
}


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_noise_goes_on_exactly_from_a_callable_object_or_the_processs_generators(noise):
    saved, loaded = (Collector(partial(Noisy, noise), frames_per_batch=3) for _ in range(2))
    next(saved)
    state, expected = through_a_file(saved.state_dict()), next(saved)
    loaded.load_state_dict(state)
    assert (next(loaded) == expected).all()
