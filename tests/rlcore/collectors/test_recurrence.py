from functools import partial

import pytest
import torch
from tensordict.nn import TensorDictModule
from torch import nn

from rlcore.collectors import AsyncCollector, Collector, SyncCollector
from rlcore.envs import GymEnv
from rlcore.modules import MLP, CategoricalActor, Recurrent
from tests.rlcore.envs.toys import Counting, values
from tests.rlcore.envs.vectors import Native

KINDS = {
    "local": Collector,
    "sync": partial(SyncCollector, num_workers=1),
    "async": partial(AsyncCollector, num_workers=1),
}
ENVS = {"singles": partial(GymEnv, [partial(Counting, 5), partial(Counting, 2)]), "late": partial(Native, [5, 2])}


class Adding(nn.Module):
    """Adds its weight to its state, in place, and acts the state that it was given."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(()))
        self.extra_inputs = {"total": "total"}

    def forward(self, observation, total=None):
        total = torch.zeros_like(observation) if total is None else total
        return {"action": total.clone(), ("next", "total"): total.add_(self.weight)}


class AddingInTuples(Adding):
    def forward(self, observation, total):
        return tuple(super().forward(observation, total).values())


def tensordict_adding():
    return TensorDictModule(AddingInTuples(), ["observation", "total"], ["action", ("next", "total")])


every_policy = pytest.mark.parametrize("make_policy", [Adding, tensordict_adding])


@every_policy
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("make_env", ENVS.values(), ids=ENVS)
def test_state_is_carried_across_batches_and_updates_and_zeroed_at_each_reset(kind, make_env, make_policy):
    policy = make_policy()
    with kind(make_env, policy, frames_per_batch=6, total_frames=24) as collector:
        first = next(collector)
        next(policy.parameters()).data.fill_(10)
        collector.update_weights()
        batch = torch.cat([first, *collector], dim=1)
    assert batch["policy_version"][:, -1].tolist() == [1, 1]
    for row, limit in zip(batch, (5, 2), strict=True):
        total = 0
        for time, frame in enumerate(row):
            total *= time % limit > 0
            assert frame["is_init"].tolist() == [time % limit == 0]
            assert frame["total"].item() == frame["action"].item() == total
            total += 10 ** frame["policy_version"].item()
            assert frame["next", "total"].item() == total


@every_policy
def test_state_moves_during_warm_up(make_policy):
    batch = next(Collector(partial(Counting, 9), make_policy(), frames_per_batch=4, random_frames=2, seed=0))
    assert values(batch["total"]) == [[0, 1, 2, 3]]
    assert values(batch["action"] == batch["total"]) == [[0, 0, 1, 1]]


@every_policy
def test_a_rollout_goes_on_with_the_state_unless_it_resets(make_policy):
    env, policy = GymEnv(partial(Counting, 9)), make_policy()
    env.rollout(2, policy)
    assert values(env.rollout(2, policy, reset=False)["action"]) == [[2, 3]]
    assert values(env.rollout(2, policy)["action"]) == [[0, 1]]


def test_a_state_that_blew_up_does_not_outlive_its_episode():
    policy = Adding()
    policy.weight.data.fill_(torch.inf)
    assert values(GymEnv(partial(Counting, 2)).rollout(3, policy)["total"]) == [[0, torch.inf, 0]]


def test_is_init_is_stored_for_a_policy_that_asks_for_it_and_a_next_value_is_not_state():
    asking = TensorDictModule(lambda first: first.float(), ["is_init"], ["action"])
    batch = GymEnv(Counting).rollout(4, asking)
    assert values(batch["action"]) == values(batch["is_init"]) == [[1, 0, 0, 1]]
    valuing = TensorDictModule(lambda x: (x, x, x + 7), ["observation"], ["action", "value", ("next", "value")])
    batch = GymEnv(Counting).rollout(3, valuing)
    assert values(batch["value"]) == [[0, 1, 2]]
    assert "is_init" not in batch


def test_an_lstm_acts_as_torch_runs_it_over_the_whole_episode():
    torch.manual_seed(0)
    lstm, head = nn.LSTM(4, 8, batch_first=True), MLP(8, 2)
    policy = CategoricalActor(Recurrent(lstm, head))
    row = torch.cat(list(Collector(GymEnv("CartPole-v1"), policy, frames_per_batch=7, total_frames=70, seed=0)), 1)[0]
    assert len(row["traj_id"].unique()) > 1
    for episode in row["traj_id"].unique():
        frames = row[row["traj_id"] == episode]
        log_probs = head(lstm(frames["observation"])[0]).log_softmax(-1)
        torch.testing.assert_close(frames["log_prob"].flatten(), log_probs.gather(-1, frames["action"][:, None])[:, 0])


def test_state_that_is_written_where_it_cannot_come_back_is_pointed_out():
    policy = TensorDictModule(AddingInTuples(), ["observation", "total"], ["action", "total"])
    with pytest.warns(UserWarning, match=r"only what it writes to \('next', 'total'\) comes back"):
        GymEnv(Counting).rollout(2, policy)


INTERRUPTIONS = {
    "step": lambda env: env.step(torch.zeros(1, 1)),
    "random": lambda env: env.rollout(1, reset=False),
    "feed-forward": lambda env: env.rollout(1, torch.neg, reset=False),
    "recurrent": lambda env: env.rollout(2, Adding()),
}
every_interruption = pytest.mark.parametrize("interrupt", INTERRUPTIONS.values(), ids=INTERRUPTIONS)


@every_policy
@every_interruption
def test_a_rollout_cannot_go_on_in_episodes_whose_state_it_lacks(make_policy, interrupt):
    env, policy = GymEnv(partial(Counting, 99)), make_policy()
    env.rollout(3, policy)
    interrupt(env)
    with pytest.raises(ValueError, match="no state for the running episodes"):
        env.rollout(2, policy, reset=False)


def test_another_policy_may_take_over_where_every_episode_begins():
    env = GymEnv(Counting)
    env.rollout(3, Adding())
    assert values(env.rollout(2, Adding(), reset=False)["action"]) == [[0, 1]]


@every_interruption
def test_a_collector_starts_new_episodes_when_someone_else_has_stepped_its_env(interrupt):
    env = GymEnv(partial(Counting, 99))
    collector = Collector(env, Adding(), frames_per_batch=2)
    for _ in range(2):
        interrupt(env)
        batch = next(collector)
        assert values(batch["observation"]) == values(batch["total"]) == [[0, 1]]
        assert values(batch["is_init"]) == [[True, False]]
