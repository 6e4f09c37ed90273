import gc
import multiprocessing
import os
import signal
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from rlcore.collectors import AsyncCollector
from rlcore.envs import GymEnv, WorkerError
from tests.rlcore.envs.toys import FAULTS, Counting, Faulty, children, patience, survivors


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_env_worker_is_named_and_none_is_left(fault):
    before, started = children(), time.monotonic()
    with pytest.raises(WorkerError, match=f"env {FAULTS[fault]}") as caught:
        GymEnv([Counting, partial(Faulty, fault)], num_workers=2, timeout=patience(fault)).rollout(5)
    assert caught.value.worker_id == 1
    assert time.monotonic() - started < 30
    assert children() <= before


def test_a_death_is_noticed_while_a_grandchild_holds_the_socket():
    release, hold = os.pipe()

    def make():
        if not os.fork():
            os.close(hold)
            os.read(release, 1)
        os._exit(3)

    try:
        with pytest.raises(WorkerError, match="exit status 3"):
            GymEnv(make, num_workers=1)
    finally:
        os.close(hold)
        os.close(release)


def test_a_forgotten_env_takes_its_workers_and_descriptors_with_it():
    gc.collect()
    before, descriptors = children(), psutil.Process().num_fds()
    env = GymEnv(Counting, 2, num_workers=2)
    env.rollout(2)
    assert len(children() - before) == 2
    del env
    gc.collect()
    assert children() <= before
    assert psutil.Process().num_fds() <= descriptors


def test_workers_close_their_envs(tmp_path):
    class Tidy(Counting):
        def close(self):
            (tmp_path / str(os.getpid())).touch()

    GymEnv(Tidy, 2, num_workers=2).close()
    assert len(list(tmp_path.iterdir())) == 2


def test_workers_outlive_the_thread_that_started_them():
    made = []
    thread = threading.Thread(target=lambda: made.append(GymEnv(Counting, num_workers=1)))
    thread.start()
    thread.join()
    with made[0] as env:
        assert env.rollout(50).shape == (1, 50)


def test_a_forked_copy_of_an_env_cannot_reach_the_originals_workers():
    with GymEnv(Counting, num_workers=1) as env:
        with pytest.raises(WorkerError, match="belong to another process"):
            AsyncCollector([lambda: env], frames_per_batch=1)
        assert env.rollout(2).shape == (1, 2)


def _parent(report, ending):
    def start():
        collector = AsyncCollector(partial(GymEnv, Counting, num_workers=1), num_workers=2, frames_per_batch=4)
        next(collector)
        kept.append(collector)

    kept = []
    if ending == "killed, started from a thread":
        thread = threading.Thread(target=start)
        thread.start()
        thread.join()
    else:
        start()
    report.send((children(), Path("/proc/self/maps").read_text()))
    if ending == "raises":
        raise RuntimeError("the learner broke")
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("ending", ["raises", "killed", "killed, started from a thread"])
def test_nothing_outlives_a_parent_that_never_closes(ending):
    reader, writer = multiprocessing.Pipe(duplex=False)
    inherited = Path("/proc/self/maps").read_text()
    parent = multiprocessing.get_context("fork").Process(target=_parent, args=(writer, ending))
    parent.start()
    assert reader.poll(60)
    descendants, maps = reader.recv()
    assert len(descendants) == 4
    assert not survivors([parent.pid, *descendants])
    parent.join()
    # A deleted file is freed with the last process that maps it.
    segments = [line for line in maps.splitlines() if " rw-s " in line and line not in inherited]
    assert segments
    assert all(line.endswith("(deleted)") for line in segments)
