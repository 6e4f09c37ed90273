import ctypes
from types import SimpleNamespace

import pytest
import torch

from rlcore.collectors import AsyncCollector, Collector, SyncCollector, resolve_devices
from rlcore.envs import GymEnv
from rlcore.envs.generators import drawing_from
from rlcore.envs.workers.processes import default_start_method
from tests.rlcore.envs.toys import Constant, Counting, values

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def names(devices):
    return [tuple(x and str(x) for x in (each.policy, each.env, each.storing)) for each in devices]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, (None, None, None)),
        ({"device": "cuda:1"}, ("cuda:1", "cuda:1", "cuda:1")),
        ({"device": "cpu", "policy_device": "cuda"}, ("cuda:0", "cpu", "cpu")),
        ({"device": "cuda", "env_device": "cpu", "storing_device": "cuda:1"}, ("cuda:0", "cpu", "cuda:1")),
        ({"policy_device": "cuda"}, ("cuda:0", None, None)),
        ({"policy_device": "cuda", "env_device": "cpu"}, ("cuda:0", "cpu", None)),
        ({"policy_device": "cuda", "env_device": torch.device("cuda:0")}, ("cuda:0", "cuda:0", "cuda:0")),
        ({"device": "cpu", "policy_device": 0}, ("cuda:0", "cpu", "cpu")),
        ({"storing_device": "cpu"}, (None, None, "cpu")),
    ],
)
def test_a_specific_device_beats_the_general_one(arguments, expected):
    assert names(resolve_devices(**arguments)) == [expected]


def test_each_worker_may_have_its_own():
    devices = resolve_devices(2, device="cpu", policy_device=[1, None])
    assert names(devices) == [("cuda:1", "cpu", "cpu"), ("cpu", "cpu", "cpu")]


def test_a_wrong_device_argument_is_named():
    with pytest.raises(ValueError, match="env_device has 1 entries for 2 workers"):
        resolve_devices(2, env_device=["cpu"])
    with pytest.raises(ValueError, match="policy_device='gpu' is not a device"):
        resolve_devices(policy_device="gpu")


def test_without_a_storing_device_a_batch_spans_the_envs_and_the_policys():
    batch = next(Collector(Counting, Constant(), frames_per_batch=2, env_device="meta"))
    assert batch.device is None
    assert (batch["next", "observation"].device.type, batch["action"].device.type) == ("meta", "cpu")


def test_a_storing_device_holds_the_whole_batch():
    batch = next(Collector(Counting, Constant(), frames_per_batch=2, device="cpu", storing_device="meta"))
    assert {tensor.device.type for tensor in batch.values(True, True)} == {"meta"}


def test_workers_with_different_storing_devices_each_keep_their_own():
    with SyncCollector(Counting, num_workers=2, frames_per_batch=4, storing_device=["cpu", "meta"]) as collector:
        batch = next(collector)
    assert batch.shape == (2, 2)
    assert [batch[row]["observation"].device.type for row in range(2)] == ["cpu", "meta"]


@needs_cuda
@pytest.mark.parametrize("kind", [Collector, SyncCollector, AsyncCollector])
@pytest.mark.parametrize("learner", ["cpu", "cuda"])
def test_cuda_collection_keeps_the_callers_weights_and_the_order_of_frames(kind, learner):
    policy = Constant(3).to(learner)
    workers = {} if kind is Collector else {"num_workers": 1}
    with kind(lambda: Counting(999), policy, frames_per_batch=500, device="cuda", **workers) as collector:
        assert (policy.weight.item(), policy.weight.device.type) == (3, learner)
        collector.update_weights(Constant(4).to(learner))
        batch = next(collector)
    assert batch["observation"].is_cuda
    assert values(batch["observation"]) == [list(range(500))]
    assert (batch["action"] == 4).all()


@needs_cuda
def test_a_cuda_policy_is_left_where_it_is():
    batch = next(Collector(GymEnv(Counting), Constant().cuda(), frames_per_batch=2))
    assert (batch["observation"].is_cuda, batch["action"].is_cuda) == (False, True)


@pytest.mark.parametrize(("status", "method"), [(0, "spawn"), (3, "fork")], ids=["started", "only loaded"])
def test_workers_are_spawned_once_the_driver_has_started_even_if_torch_does_not_count_it(monkeypatch, status, method):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: SimpleNamespace(cuDeviceGetCount=lambda _: status))
    assert default_start_method() == method


def test_a_devices_generator_is_exchanged_like_the_cpus(monkeypatch):
    generators = {"cuda:1": "the learner's"}
    monkeypatch.setattr(torch.cuda, "get_rng_state", generators.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, device: generators.update({device: state}))
    states = {"cuda:1": "the collector's"}
    with drawing_from(states):
        generators["cuda:1"] += ", advanced"
    assert (states, generators) == ({"cuda:1": "the collector's, advanced"}, {"cuda:1": "the learner's"})


class Noise(Constant):
    def forward(self, observation):
        return {"action": torch.randn_like(observation), "opened": torch.tensor([torch.cuda.is_initialized()])}


@needs_cuda
def test_a_seed_repeats_a_cuda_policys_draws_and_leaves_the_learners_generator_alone():
    state = torch.cuda.get_rng_state()
    first, second = (next(Collector(Counting, Noise(), frames_per_batch=4, seed=0, device="cuda")) for _ in range(2))
    assert torch.equal(first["action"], second["action"])
    assert torch.equal(torch.cuda.get_rng_state(), state)


@needs_cuda
def test_a_worker_on_the_cpu_does_not_open_cuda_for_a_policy_that_learns_there():
    with SyncCollector([Counting], Noise().cuda(), frames_per_batch=2, policy_device="cpu") as collector:
        assert not next(collector)["opened"].any()
