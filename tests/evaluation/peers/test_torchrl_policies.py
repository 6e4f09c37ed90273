"""TorchRL's policies in rlcore's collectors, and rlcore's in TorchRL's."""

import pytest
import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn

from rlcore.collectors import Collector
from rlcore.envs import GymEnv
from rlcore.modules import CategoricalActor
from tests.programs import require_module

require_module("torchrl")

from torchrl import collectors, envs, modules  # noqa: E402


def network():
    """Gives action 1 a probability of 0.6."""
    layer = nn.Linear(4, 2)
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor([0.4, 0.6]).log()
    return layer


def their_actor(layer):
    logits = TensorDictModule(layer, ["observation"], ["logits"])
    options = {"distribution_class": torch.distributions.Categorical, "return_log_prob": True}
    return modules.ProbabilisticActor(logits, in_keys=["logits"], **options)


def collect(policy, **options):
    return next(Collector(GymEnv("CartPole-v1", 20), policy, frames_per_batch=800, seed=0, **options))


@pytest.mark.parametrize(("options", "share"), [({}, 0.6), ({"interaction_type": "deterministic"}, 1)])
def test_their_actor_samples_in_our_collector_unless_told_not_to(options, share):
    assert collect(their_actor(network()), **options)["action"].float().mean() == pytest.approx(share, abs=0.06)


def test_their_gru_remembers_in_our_collector():
    torch.manual_seed(0)
    memory = modules.GRUModule(input_size=4, hidden_size=3, in_key="observation", out_key="features")
    batch = collect(
        TensorDictSequential(memory, TensorDictModule(lambda x: x.argmax(-1) % 2, ["features"], ["action"]))
    )
    row = batch[0]
    assert len(row["traj_id"].unique()) > 1
    for episode in row["traj_id"].unique():
        frames = row[row["traj_id"] == episode]
        torch.testing.assert_close(frames["features"], memory.gru(frames["observation"])[0])


def test_our_actor_samples_in_their_collector():
    torch.manual_seed(0)
    policy = TensorDictModule(CategoricalActor(network()), ["observation"], ["action", "log_prob"])
    env = envs.GymEnv("CartPole-v1", categorical_action_encoding=True)
    collector = collectors.Collector(env, policy, frames_per_batch=400, total_frames=400)
    (batch,) = collector
    collector.shutdown()
    assert batch["action"].float().mean() == pytest.approx(0.6, abs=0.1)
    torch.testing.assert_close(batch["log_prob"].flatten(), torch.tensor([0.4, 0.6]).log()[batch["action"]])
