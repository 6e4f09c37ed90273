"""One update for each kind of policy: Gaussian, multiple and masked actions, discrete SAC and recurrence."""

from collections.abc import Callable
from functools import partial

import pytest
import torch
from tensordict import TensorDict
from torch import Tensor, nn

from bench_suite.timing import Timer
from rlcore.losses import DiscreteSACLoss, DQNLoss, Loss, PPOLoss
from rlcore.modules import MLP, CategoricalActor, ClippedAdam, GaussianActor, MultiCategoricalActor, Recurrent

SHAPE = (8, 32)
OBSERVATION, ACTIONS, MEMORY = 8, 6, 64
CHOICES = (2, 4)

Recipe = tuple[Loss, TensorDict]
network = partial(MLP, OBSERVATION)


def steps(action: Tensor | None = None) -> TensorDict:
    """Sequences in which an episode lasts about 20 steps, with every key that these losses read."""
    batch = TensorDict(batch_size=SHAPE)
    batch["action"] = torch.randint(ACTIONS, SHAPE) if action is None else action
    batch["log_prob"] = torch.randn(SHAPE) / 5 - 2
    for key in ("advantage", "value", "value_target", ("next", "reward")):
        batch[key] = torch.randn(*SHAPE, 1)
    batch["observation"], batch["next", "observation"] = torch.randn(2, *SHAPE, OBSERVATION)
    batch["state"] = torch.randn(*SHAPE, 2 * MEMORY)
    batch["next", "done"] = batch["next", "terminated"] = torch.rand(*SHAPE, 1) < 0.05
    return batch


def gaussian_ppo() -> Recipe:
    return PPOLoss(GaussianActor(network(2), 2), network(1), value_clip=0.2), steps(torch.randn(*SHAPE, 2))


def multi_discrete_ppo() -> Recipe:
    action = torch.stack([torch.randint(size, SHAPE) for size in CHOICES], -1)
    return PPOLoss(MultiCategoricalActor(network(sum(CHOICES)), CHOICES), network(1)), steps(action)


def masked_ppo() -> Recipe:
    batch = steps()
    batch["info", "action_mask"] = (torch.rand(*SHAPE, ACTIONS) < 0.5).scatter(-1, batch["action"][..., None], True)
    return PPOLoss(CategoricalActor(network(ACTIONS)), network(1), entropy_weight=0.01), batch


def discrete_sac() -> Recipe:
    return DiscreteSACLoss(CategoricalActor(network(ACTIONS)), [network(ACTIONS), network(ACTIONS)]), steps()


def n_step_dqn() -> Recipe:
    return DQNLoss(network(ACTIONS), double=True), steps().set(("next", "discount"), torch.full((*SHAPE, 1), 0.97))


def recurrent_ppo() -> Recipe:
    core = nn.LSTM(OBSERVATION, MEMORY)
    return PPOLoss(CategoricalActor(Recurrent(core, MLP(MEMORY, ACTIONS))), Recurrent(core, MLP(MEMORY, 1))), steps()


def recurrent_dqn() -> Recipe:
    return DQNLoss(Recurrent(nn.LSTM(OBSERVATION, MEMORY), MLP(MEMORY, ACTIONS)), double=True), steps()


@pytest.mark.parametrize(
    "recipe", [gaussian_ppo, multi_discrete_ppo, masked_ppo, discrete_sac, n_step_dqn, recurrent_ppo, recurrent_dqn]
)
def test_recipe_update(timed: Timer, device: torch.device, recipe: Callable[[], Recipe]) -> None:
    loss, batch = recipe()
    loss, batch = loss.to(device), batch.to(device)
    # At a rate of 0 the optimizer does all its work, and every call still meets the same weights.
    optimizer = ClippedAdam(loss.parameters(), lr=0.0, max_grad_norm=0.5)

    def update() -> Tensor:
        optimizer.zero_grad()
        total: Tensor = loss(batch).total
        total.backward()
        optimizer.step()
        return total

    update()  # The first step makes the optimizer's state, and only the second loads its kernel.
    assert timed(update).isfinite()
