import multiprocessing
import os
import re
import socket
import subprocess
import sys
import traceback
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from rlcore.collectors import DistributedCollector, WorkerError, pipe_scheme
from tests.rlcore.collectors.test_recurrence import Adding
from tests.rlcore.envs.toys import FAULTS, Constant, Counting, Faulty, patience, survivors, values


def _rank(rank, store, script, report):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=3)
    try:
        report.send(script(rank))
    except Exception:
        report.send(traceback.format_exc())


@pytest.fixture
def ranks(tmp_path):
    """Runs `script(rank)` on three forked ranks; gives a function from a rank to its result or traceback."""
    processes = []

    def start(script):
        pipes = [multiprocessing.Pipe(duplex=False) for _ in range(3)]
        for rank, (_, writer) in enumerate(pipes):
            arguments = (rank, tmp_path / "store", script, writer)
            processes.append(multiprocessing.get_context("fork").Process(target=_rank, args=arguments))
            processes[-1].start()
        return lambda rank: pipes[rank][0].recv() if pipes[rank][0].poll(60) else "no answer"

    start.processes = processes
    yield start
    for process in processes:
        process.kill()
        process.join()


@pytest.mark.parametrize("scheme", [None, pipe_scheme()])
def test_workers_start_from_the_learners_weights_and_take_updates(ranks, scheme):
    def script(rank):
        policy, seen = Constant(1 + 100 * rank), []
        options = {"frames_per_batch": 4, "total_frames": 12, "weight_scheme": scheme}
        with DistributedCollector(Counting, policy, **options) as collector:
            for batch in collector:
                seen.append([values(batch["observation"]), values(batch["action"]), batch["traj_id"].tolist()])
                policy.offset += 1
                collector.update_weights(worker_ids=[1] if len(seen) == 1 else None)
        dist.barrier()
        return seen

    result = ranks(script)
    assert result(0) == [
        [[[0, 1], [0, 1]], [[1, 1], [1, 1]], [[0, 0], [1, 1]]],
        [[[2, 0], [2, 0]], [[1, 1], [2, 2]], [[0, 2], [1, 3]]],
        [[[1, 2], [1, 2]], [[3, 3], [3, 3]], [[2, 2], [3, 3]]],
    ]
    assert result(1) == result(2) == []
    assert not survivors([process.pid for process in ranks.processes])


def test_ranks_carry_recurrent_state_and_go_back_to_a_saved_one(ranks):
    def script(rank):
        with DistributedCollector(Counting, Adding(), frames_per_batch=4) as collector:
            batches = [next(collector, None)]
            state = collector.state_dict()
            batches.append(next(collector, None))
            collector.load_state_dict(state)
            batches.append(next(collector, None))
        return [values(batch["total"]) for batch in batches if batch is not None]

    result = ranks(script)
    assert result(0) == [[[0, 1]] * 2, [[2, 0]] * 2, [[2, 0]] * 2]
    assert result(1) == result(2) == []


@pytest.mark.parametrize("fault", ["construct", "raise", "kill", "stall"])
def test_a_failed_rank_is_named_and_the_healthy_one_is_released(ranks, fault):
    def script(rank):
        makers = [Counting, partial(Faulty, fault)]
        return list(DistributedCollector(makers, frames_per_batch=8, total_frames=8, timeout=patience(fault)))

    result = ranks(script)
    expected = "worker 1 died: the connection to rank 2 was lost" if fault == "kill" else FAULTS[fault]
    assert re.search(f"{WorkerError.__name__}: collector {expected}", result(0))
    assert result(1) == []


def test_workers_raise_when_the_learner_dies(ranks):
    def script(rank):
        collector = DistributedCollector(Counting, frames_per_batch=2)
        os._exit(next(collector).numel())

    result = ranks(script)
    assert all("the learner, rank 0, was lost" in result(rank) for rank in (1, 2))


def test_outside_torchrun_it_says_how_to_start(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(RuntimeError, match="torchrun"):
        DistributedCollector(Counting, frames_per_batch=2)


@pytest.mark.slow
def test_the_example_runs_under_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    example = Path(__file__).parents[3] / "examples/distributed_collection.py"
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    done = subprocess.run(
        [*launcher, "--master-addr=127.0.0.1", f"--master-port={port}", example, "--batches=2"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert re.findall(r"version (\d): \[4, 128\] frames", done.stdout) == ["0", "1"]
