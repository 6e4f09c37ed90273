"""Recurrent networks in the losses, against a plain loop over the steps."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from rlcore import losses
from rlcore.modules import CategoricalActor, GaussianActor, Recurrent
from tests.rlcore.losses.small import critics, random_batch

SHAPE = (2, 5)


def recurrent(outputs, **settings):
    return Recurrent(nn.LSTM(3, 4), nn.Linear(4, outputs), **settings)


@pytest.fixture
def batch():
    """The first row has a truncation, and the second a termination."""
    torch.manual_seed(0)
    batch = random_batch(SHAPE, discrete=True)
    done = torch.zeros(*SHAPE, 1, dtype=torch.bool)
    done[0, 1] = done[1, 3] = True
    batch["next", "done"], batch["next", "terminated"] = done, done & torch.tensor([False, True]).view(2, 1, 1)
    following = batch["observation"].roll(-1, 1)
    batch["next", "observation"] = torch.where(done, batch["next", "observation"], following)
    for key in ("state", "other"):
        batch[key] = torch.randn(*SHAPE, 8) * ~done.roll(1, 1)
        batch["next", key] = torch.randn(*SHAPE, 8)
    return batch


def looped(network, batch):
    """The outputs at each observation, and at each next observation, as `[rows, outputs]`."""
    here, there = [], []
    for row in batch.unbind(0):
        state = row[network.key][:1]
        for step in row.split(1):
            output, state = network(step["observation"], state)
            here.append(output)
            there.append(network(step["next", "observation"], state)[0])
            state = state * ~step["next", "done"]
    return torch.cat(here), torch.cat(there)


def assert_same_gradients(loss, ours, expected):
    weights = [parameter for parameter in loss.parameters() if parameter.requires_grad]
    assert_close(ours, expected)
    assert_close(torch.autograd.grad(ours, weights), torch.autograd.grad(expected, weights))


@pytest.mark.parametrize("memory", ["shared", "own", "none"])
def test_ppo_trains_through_time_and_forgets_at_each_episodes_end(batch, memory):
    network = recurrent(2)
    value = {
        "shared": Recurrent(network.core, nn.Linear(4, 1)),
        "own": recurrent(1, key="other"),
        "none": nn.Linear(3, 1),
    }[memory]
    loss, flat = losses.PPOLoss(CategoricalActor(network), value), batch.reshape(-1)
    log_prob = looped(network, batch)[0].log_softmax(-1)[torch.arange(10), flat["action"]]
    ratio, advantage = (log_prob - flat["log_prob"]).exp(), flat["advantage"][:, 0]
    values = value(flat["observation"]) if memory == "none" else looped(value, batch)[0]
    expected = -torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
    assert_same_gradients(loss, loss(batch).total, expected + 0.5 * (values - flat["value_target"]).square().mean())


@pytest.mark.parametrize("double", [False, True])
def test_dqn_reads_each_next_observation_with_the_memory_of_the_steps_before_it(batch, double):
    loss, flat = losses.DQNLoss(recurrent(2), gamma=0.5, double=double), batch.reshape(-1)
    for parameter in loss.q_network.parameters():
        parameter.data += torch.randn_like(parameter)
    (q, online_next), (_, target_next) = looped(loss.q_network, batch), looped(loss.target_q_network, batch)
    best = target_next[torch.arange(10), (online_next if double else target_next).argmax(-1)]
    target = flat["next", "reward"][:, 0] + 0.5 * best * ~flat["next", "terminated"][:, 0]
    assert_same_gradients(loss, loss(batch).total, (q[torch.arange(10), flat["action"]] - target).square().mean())


def test_an_n_step_samples_next_observation_is_read_from_its_stored_state(batch):
    batch["next", "discount"] = torch.full((*SHAPE, 1), 0.25)
    loss, after = losses.DQNLoss(recurrent(2)), batch["next"]
    best = loss.target_q_network(after["observation"], after["state"])[0].amax(-1, keepdim=True)
    q = looped(loss.q_network, batch)[0].view(*SHAPE, 2).gather(-1, batch["action"].unsqueeze(-1))
    assert_close(loss(batch).td_error, (q - after["reward"] - 0.25 * best * ~after["terminated"]).abs()[..., 0])


def test_a_reset_without_a_done_starts_a_sequence_too(batch):
    loss = losses.A2CLoss(CategoricalActor(recurrent(2)), nn.Linear(3, 1))
    expected = loss(batch).total
    batch["is_init"] = batch["next", "done"].roll(1, 1)
    batch["next", "done"] = torch.zeros_like(batch["is_init"])
    assert_close(loss(batch).total, expected)


def test_what_cannot_train_a_memory_is_refused(batch):
    with pytest.raises(ValueError, match=r"\[sequences, steps\], but the batch_size is \[10\]"):
        losses.DQNLoss(recurrent(2))(batch.reshape(-1))
    with pytest.raises(KeyError, match="reads 'unknown'"):
        losses.PPOLoss(CategoricalActor(recurrent(2)), recurrent(1, key="unknown"))(batch)
    with pytest.raises(ValueError, match="keep their state under 'state'"):
        losses.PPOLoss(CategoricalActor(recurrent(2)), recurrent(1))(batch)
    with pytest.raises(TypeError, match=r"SACLoss cannot train the recurrent network actor\.network"):
        losses.SACLoss(GaussianActor(recurrent(2), 2), critics())


def test_a_network_that_would_act_with_another_function_than_it_trains_is_refused(batch):
    class Scaling(Recurrent):
        def forward(self, observation, state=None):
            return super().forward(observation / 255, state)

    with pytest.raises(TypeError, match=r"Scaling overrides forward.*encoder="):
        losses.DQNLoss(Scaling(nn.LSTM(3, 4), nn.Linear(4, 2)))(batch)
