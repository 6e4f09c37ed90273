import numpy as np
import pytest
import torch

from rlcore.buffers import EpochSampler, ReplayBuffer, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import StepCounter, end_at_lost_lives, evaluate, make_atari

ale_py = pytest.importorskip("ale_py")

FIRE = 1


def fire(observation):
    return torch.full((len(observation),), FIRE)


def area_weights(source, target):
    """`[target, source]`: the share that each source pixel has in the mean over a target pixel's area."""
    return np.eye(source).repeat(target, 0).reshape(target, source, source).mean(1)


def emulate(game, action, steps):
    """The frames, rewards and lives of the published preprocessing, worked out from the bare emulator."""
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(ale_py.roms.get_rom_path(game))
    ale.reset_game()
    rows, columns = area_weights(210, 84), area_weights(160, 84)
    frames, rewards, lives = [], [], []
    while len(frames) < steps and not ale.game_over():
        played = [(ale.act(ale.getMinimalActionSet()[action]), ale.getScreenGrayscale()) for _ in range(4)]
        frames.append(rows @ np.maximum(played[2][1], played[3][1]) @ columns.T)
        rewards.append(sum(reward for reward, _ in played))
        lives.append(ale.lives())
    return np.array(frames), np.array(rewards), lives


@pytest.fixture(scope="module")
def invaders():
    """One whole game and the start of the next, and the same game on the bare emulator."""
    frames, rewards, lives = emulate("space_invaders", FIRE, 2000)
    with make_atari("SpaceInvaders", seed=0, noop_max=0) as env:
        return env.rollout(len(frames) + 5, fire)[0], frames, rewards, lives


def test_a_frame_is_the_brighter_of_the_last_two_of_four_in_grey_and_shrunk(invaders):
    batch, frames, _, _ = invaders
    stacks = batch["next", "observation"][: len(frames) - 1]
    assert (stacks.shape[1:], stacks.dtype) == ((4, 84, 84), torch.uint8)
    np.testing.assert_allclose(stacks[:, -1], frames[:-1], atol=0.51)
    np.testing.assert_allclose(stacks[3:, 0], frames[:-4], atol=0.51)


def test_the_rewards_are_clipped_and_the_score_is_not(invaders):
    batch, _, rewards, _ = invaders
    after, last = batch["next"], len(rewards) - 1
    assert rewards.max() > 1
    assert after["reward"][: last + 1, 0].tolist() == np.sign(rewards).tolist()
    assert after["done"].nonzero().tolist() == [[last, 0]]
    assert after["episode_return"][last].item() == rewards.sum()
    assert batch["episode_return"][last + 1].item() == 0


def test_an_evaluation_gives_the_score_of_a_whole_game(invaders):
    _, _, rewards, _ = invaders
    with make_atari("space_invaders", noop_max=0) as env:
        result = evaluate(env, fire, episodes=1, seed=0)
    assert (result.returns.tolist(), result.lengths.tolist()) == ([rewards.sum()], [len(rewards)])


def test_a_lost_life_ends_the_learners_episode_and_not_the_game(invaders):
    batch, _, _, lives = invaders
    lost = (np.flatnonzero(np.diff(lives) < 0) + 1).tolist()
    marked = end_at_lost_lives(batch)
    assert len(lost) == 3
    for flag in ("terminated", "done"):
        assert marked["next", flag].flatten().nonzero().flatten().tolist() == lost
        assert batch["next", flag].sum() == 1
    assert marked["observation"] is batch["observation"]
    with pytest.raises(KeyError, match="lives"):
        end_at_lost_lives(batch.exclude("info"))


def test_games_pass_through_a_buffer_of_stacks_and_returns_unchanged():
    env = make_atari("Breakout", 2, seed=0, transforms=[StepCounter(45)], clip_rewards=False)
    buffer = ReplayBuffer(TensorStorage(200), EpochSampler(), n_step=3, gamma=0.5, frame_stack=4)
    with Collector(env, fire, frames_per_batch=8, total_frames=200) as collector:
        batches = [end_at_lost_lives(batch) for batch in collector]
    slots, steps = torch.cat([buffer.extend(batch) for batch in batches], dim=1), torch.cat(batches, dim=1)
    assert (buffer[slots] == steps).all()
    sample = buffer.sample(200)
    sample, done = sample[sample["index"].argsort()][slots], steps["next", "done"][..., 0]
    assert steps["next", "terminated"].any() and steps["next", "truncated"].any()
    for row, time in np.ndindex(2, 98):
        last = next(at for at in range(time, time + 3) if done[row, at] or at == time + 2)
        assert sample["next", "observation"][row, time].equal(steps["next", "observation"][row, last])
        assert sample["next", "discount"][row, time] == 0.5 ** (last - time + 1)


def test_a_seed_repeats_the_games_and_sticky_actions_change_them():
    def play(**options):
        with make_atari("Pong", 2, seed=3, **options) as env:
            return env.rollout(40)["next", "observation"]

    first = play()
    assert first.equal(play()) and not first[0].equal(first[1])
    assert not first.equal(play(sticky_actions=0.25))


def test_the_time_limit_truncates():
    with make_atari("Pong", max_num_frames_per_episode=12) as env:
        after = env.rollout(6)["next"]
    assert after["truncated"].flatten().tolist() == [False, False, True] * 2
    assert not after["terminated"].any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "Brekout"}, "did you mean 'breakout'"),
        ({"game": "ALE/Pong-v5"}, "not the id"),
        ({"num_envs": 0}, "num_envs"),
        ({"sticky_actions": True}, "probability"),
        ({"episodic_life": True}, "end_at_lost_lives"),
        ({"reward_clipping": True}, "clip_rewards"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_atari(**{"game": "Pong", **arguments})
