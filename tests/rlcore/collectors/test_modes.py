import warnings
from functools import partial

import pytest
import torch
from tensordict.nn import ProbabilisticTensorDictModule, TensorDictModule, TensorDictSequential, interaction_type
from torch import nn

from rlcore.collectors import Collector, SyncCollector
from rlcore.envs import GymEnv
from tests.rlcore.envs.toys import Counting, values

both_kinds = pytest.mark.parametrize("kind", [Collector, partial(SyncCollector, num_workers=1)], ids=["local", "sync"])


@both_kinds
@pytest.mark.parametrize("layer", [nn.BatchNorm1d(1), nn.Dropout(0.5), nn.GRU(1, 1, 2, dropout=0.1)])
def test_a_layer_that_would_act_as_in_training_is_named_at_the_callers_line(kind, layer):
    with pytest.warns(UserWarning, match=rf"policy\.1 \({type(layer).__name__}\) is in training mode") as caught:
        kind(Counting, nn.Sequential(nn.Identity(), layer), frames_per_batch=1).close()
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("policy", "mode"),
    [(nn.Dropout(0), None), (nn.Dropout().eval(), None), (nn.LayerNorm(1), None), (nn.Dropout(), "train")],
)
def test_nothing_is_said_when_the_mode_is_harmless_or_chosen(policy, mode):
    with warnings.catch_warnings(action="error"):
        Collector(Counting, policy, frames_per_batch=1, policy_mode=mode)


@both_kinds
@pytest.mark.parametrize(("mode", "actions"), [("eval", [0, 1, 2]), ("train", [0, 0, 0])])
def test_the_mode_is_set_on_the_copy_alone(kind, mode, actions):
    policy = nn.Dropout(1.0).train(mode == "eval")
    with kind(Counting, policy, frames_per_batch=3, policy_mode=mode) as collector:
        assert values(next(collector)["action"]) == [actions]
    assert policy.training == (mode == "eval")


@both_kinds
@pytest.mark.parametrize(
    ("options", "share"), [({}, 0.6), ({"interaction_type": "mode"}, 1), ({"interaction_type": None}, 1)]
)
def test_a_probabilistic_module_samples_unless_told_otherwise(kind, options, share):
    policy = TensorDictSequential(
        TensorDictModule(lambda x: torch.tensor([0.4, 0.6]).expand(len(x), 2), ["observation"], ["probs"]),
        ProbabilisticTensorDictModule(["probs"], ["action"], distribution_class=torch.distributions.Categorical),
    )
    with kind(partial(GymEnv, "CartPole-v1", 50), policy, frames_per_batch=800, seed=0, **options) as collector:
        assert next(collector)["action"].float().mean() == pytest.approx(share, abs=0.06)
    assert interaction_type() is None


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        (nn.Identity(), {"policy_mode": "test"}, "policy_mode must be"),
        (torch.neg, {"policy_mode": "eval"}, "needs a policy that is an nn.Module"),
        (torch.neg, {"interaction_type": "greedy"}, "interaction_type must be None or one of 'mode'"),
    ],
)
def test_a_wrong_option_is_named(policy, options, message):
    with pytest.raises(ValueError, match=message):
        Collector(Counting, policy, frames_per_batch=1, **options)
