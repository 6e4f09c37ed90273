"""Items for the replay buffers."""

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

TRAJECTORY_LENGTH = 123
GAME_STEPS = 200


def numbered_items(count: int, *, trajectories: bool = False) -> TensorDict:
    """Items of 3,092 bytes: "a", float32 [5], holds the item's number, and ("b", "c") that modulo 256."""
    numbers = torch.arange(count)
    image = numbers.to(torch.uint8).reshape(count, 1, 1, 1).expand(count, 3, 32, 32).contiguous()
    items = TensorDict({"a": numbers.float()[:, None].repeat(1, 5), "b": {"c": image}}, [count])
    if trajectories:
        items["traj_id"] = numbers // TRAJECTORY_LENGTH
    return items


def assert_numbered(small: Tensor, image: Tensor, index: Tensor) -> None:
    """Check that the fields "a" and ("b", "c") of a sample are those of the items at `index`."""
    assert small.shape == (*index.shape, 5)
    assert image.shape == (*index.shape, 3, 32, 32)
    assert (small == index[..., None]).all()
    assert (image.flatten(-3) == index.to(torch.uint8)[..., None]).all()


def transitions(*shape: int) -> TensorDict:
    """Steps of a small control task, as a collector gives them: each row is one unfinished trajectory.

    A row's last step leads to its first, so the same batch written again continues its trajectories.
    """
    observation = torch.randn(*shape, 17)
    later = observation.roll(-1, dims=-2) if shape else torch.randn(17)
    flags = {name: torch.zeros(*shape, 1, dtype=torch.bool) for name in ("done", "terminated", "truncated")}
    following = {"observation": later, "reward": torch.randn(*shape, 1), **flags}
    steps = {"observation": observation, "action": torch.randn(*shape, 6), "next": following}
    batch = TensorDict(steps, shape)
    batch["traj_id"] = torch.arange(batch.numel()).reshape(shape) // (shape[-1] if shape else 1)
    return batch


def game_episode(number: int) -> TensorDict:
    """Episode `number` of a game: 200 steps with stacks of four 84×84 frames, which pay 1 each.

    An action is its step's number over all episodes, and each pixel of the newest frame that it saw is that
    number modulo 256.
    """
    steps = torch.arange(number * GAME_STEPS, (number + 1) * GAME_STEPS)
    stacks = _stacks(steps[0] + torch.arange(GAME_STEPS + 1)).contiguous()
    done = (steps == steps[-1])[:, None]
    following = {"observation": stacks[1:], "reward": torch.ones(GAME_STEPS, 1), "done": done, "terminated": done}
    return TensorDict({"observation": stacks[:-1], "action": steps, "next": following}, [GAME_STEPS])


def assert_game_returns(sample: TensorDict, *, n_step: int, gamma: float) -> None:
    """Check that a sample of `game_episode`s has the stacks, rewards and discounts of its actions."""
    steps = sample["action"]
    summed = (GAME_STEPS - steps % GAME_STEPS).clamp(max=n_step)
    assert torch.equal(sample["observation"], _stacks(steps))
    assert torch.equal(sample["next", "observation"], _stacks(steps + summed))
    torch.testing.assert_close(sample["next", "discount"][:, 0], gamma**summed)
    torch.testing.assert_close(sample["next", "reward"][:, 0], ((1 - gamma ** summed.double()) / (1 - gamma)).float())


def _stacks(newest: Tensor) -> Tensor:
    return (newest[:, None] + torch.arange(-3, 1)).to(torch.uint8)[..., None, None].expand(-1, -1, 84, 84)


def game_frames(count: int) -> Tensor:
    """uint8 `[count, 4, 84, 84]`: a plain background with a dozen textured sprites, all frames different."""
    rng = np.random.default_rng(0)
    frames = np.full((count * 4, 84, 84), 87, np.uint8)
    for frame in frames:
        for top, left in rng.integers(84 - 6, size=(12, 2)):
            frame[top : top + 6, left : left + 6] = rng.integers(256, size=(6, 6))
    return torch.from_numpy(frames).reshape(count, 4, 84, 84)
