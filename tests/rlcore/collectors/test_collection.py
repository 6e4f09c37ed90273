import time
from functools import partial
from itertools import islice

import gymnasium
import pytest
import torch
from torch import nn

from rlcore.collectors import AsyncCollector, Collector, SyncCollector, WorkerError
from rlcore.envs import GymEnv
from tests.rlcore.envs.toys import FAULTS, Constant, Counting, Faulty, children, patience, values

KINDS = {
    "local": Collector,
    "sync": partial(SyncCollector, num_workers=1),
    "async": partial(AsyncCollector, num_workers=1),
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


class Noisy(nn.Module):
    def forward(self, observation):
        return {"action": torch.randn(len(observation), 1), "log_prob": -torch.ones(len(observation))}


@every_kind
def test_episodes_and_their_ids_run_on_across_batches_that_the_caller_keeps(kind):
    make_env = partial(GymEnv, [Counting, partial(Counting, 2)])
    with kind(make_env, frames_per_batch=4, total_frames=10) as collector:
        batches = list(collector)
    assert [batch.shape for batch in batches] == [(2, 2)] * 3
    joined = torch.cat(batches, dim=1)
    assert values(joined["observation"]) == [[0, 1, 2, 0, 1, 2], [0, 1, 0, 1, 0, 1]]
    assert values(joined["next", "observation"]) == [[1, 2, 3, 1, 2, 3], [1, 2, 1, 2, 1, 2]]
    assert joined["traj_id"].tolist() == [[0, 0, 0, 2, 2, 2], [1, 1, 3, 3, 5, 5]]
    assert joined["traj_id"].dtype == joined["policy_version"].dtype == torch.int64
    assert joined["policy_version"].tolist() == [[0] * 6] * 2


@every_kind
def test_warm_up_frames_are_random_marked_and_have_the_same_keys(kind):
    def policy(observation):
        return {"action": torch.full((1, 1), 7.0), "log_prob": -torch.ones(1)}

    with kind(Counting, policy, frames_per_batch=2, total_frames=6, random_frames=3, seed=0) as collector:
        joined = torch.cat(list(collector), dim=1)[0]
    assert values(joined["action"] == 7) == [0, 0, 0, 1, 1, 1]
    assert joined["policy_version"].tolist() == [-1, -1, -1, 0, 0, 0]
    assert joined["log_prob"].tolist() == [0, 0, 0, -1, -1, -1]


@every_kind
def test_a_closed_collector_says_so_and_closes_again_harmlessly(kind):
    collector = kind(Counting, frames_per_batch=2)
    collector.close()
    collector.close()
    with pytest.raises(RuntimeError, match="closed"):
        next(collector)


@every_kind
def test_a_batch_size_that_the_envs_cannot_share_is_refused(kind):
    before = children()
    with pytest.raises(ValueError, match="among 3 envs; try 12"):
        kind(partial(GymEnv, Counting, 3), frames_per_batch=10)
    assert children() <= before


def test_a_reset_between_batches_starts_a_new_trajectory():
    collector = Collector(partial(Counting, 99), frames_per_batch=2)
    first = next(collector)
    collector.env.reset()
    assert (first["traj_id"].tolist(), next(collector)["traj_id"].tolist()) == ([[0, 0]], [[1, 1]])


def test_a_seeded_collector_neither_reads_nor_moves_the_global_generator():
    runs = []
    for global_seed in (1, 2):
        state = torch.manual_seed(global_seed).get_state()
        runs.append([x["action"] for x in Collector(Counting, Noisy(), frames_per_batch=2, total_frames=4, seed=0)])
        assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(runs[0], runs[1])
    assert not torch.equal(*runs[0])


@pytest.mark.parametrize("policy", [None, Noisy()])
@pytest.mark.parametrize(("env_seed", "seed"), [(0, None), (None, 0)])
def test_workers_differ_from_each_other_and_repeat_on_a_rerun(policy, env_seed, seed):
    def run():
        make_env = partial(GymEnv, "Pendulum-v1", seed=env_seed)
        with SyncCollector(make_env, policy, num_workers=2, frames_per_batch=8, seed=seed) as collector:
            return next(collector)

    batch = run()
    assert (batch["action"][0] != batch["action"][1]).all()
    assert (batch["observation"][0, 0] != batch["observation"][1, 0]).all()
    assert (batch == run()).all()


def test_workers_with_different_numbers_of_envs_never_share_a_trajectory_id():
    makers = [partial(GymEnv, Counting, count) for count in (1, 3)]
    with SyncCollector(makers, frames_per_batch=36) as collector:
        ids = next(collector)["traj_id"]
    assert ids.shape == (4, 9)
    assert ids.unique(return_counts=True)[1].tolist() == [3] * 12


def test_a_slow_async_worker_holds_nobody_up_and_closing_does_not_wait_for_it():
    before = children()
    makers = [partial(Counting, 999, pause=0.1), partial(Counting, 1)]
    with AsyncCollector(makers, frames_per_batch=500) as collector:
        assert all(batch["next", "done"].all() for batch in islice(collector, 3))
    assert children() <= before


def test_a_batch_may_take_longer_than_the_timeout_while_it_makes_progress():
    with SyncCollector(partial(Counting, pause=0.05), num_workers=1, frames_per_batch=40, timeout=1.5) as collector:
        assert next(collector).shape == (1, 40)


@pytest.mark.parametrize("kind", [SyncCollector, AsyncCollector])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_worker_is_named_even_while_another_keeps_delivering(kind, fault):
    before, deadline = children(), time.monotonic() + 30
    makers = [partial(Counting, pause=0.002), partial(Faulty, fault)]
    with pytest.raises(WorkerError, match=f"collector {FAULTS[fault]}"):
        for _ in kind(makers, frames_per_batch=8, timeout=patience(fault)):
            assert time.monotonic() < deadline
    assert children() <= before


def test_a_spawned_worker_takes_lambdas_ids_registered_at_run_time_and_weight_updates(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Two-v0", lambda: Counting(2))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with SyncCollector([lambda: GymEnv("Two-v0")], Constant(1), frames_per_batch=3, start_method="spawn") as collector:
        collector.update_weights(Constant(2))
        batch = next(collector)
    assert (values(batch["observation"]), values(batch["action"])) == ([[0, 1, 0]], [[2, 2, 2]])


def test_workers_need_a_function_and_not_an_env():
    with pytest.raises(TypeError, match="each worker builds its own env"):
        SyncCollector(GymEnv(Counting), num_workers=2, frames_per_batch=2)


def test_an_interrupted_batch_leaves_no_gap_inside_a_trajectory():
    def policy(observation):
        if observation.item() == 3:
            raise KeyboardInterrupt
        return observation

    collector = Collector(partial(Counting, 100), policy, frames_per_batch=2)
    first = next(collector)
    with pytest.raises(KeyboardInterrupt):
        next(collector)
    both = torch.cat([first, next(collector)], dim=1)
    assert values(both["observation"]) == [[0, 1, 0, 1]]
    assert both["traj_id"].tolist() == [[0, 0, 1, 1]]


def test_a_worker_can_compute_after_the_parent_has_started_torchs_threads():
    def policy(observation):
        return torch.ones(2**20).add(1).mean().expand(1, 1)

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        policy(None)
        with SyncCollector([Counting], policy, frames_per_batch=1, timeout=20) as collector:
            assert next(collector)["action"].item() == 2
    finally:
        torch.set_num_threads(threads)
