"""The sampling profiler, in small processes of its own, on this Python and the oldest."""

import json
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest

from bench_core.measure import harness
from tests.projects import oldest_python

PROGRAM = """
import json, os, runpy, sys, time
from _rlcore_bench import sampling, timing

module = runpy.run_path(sys.argv[1])
calls = timing.Calls(module["work"], (), {}, timer=time.perf_counter, disable_gc=False)
options = dict(warm_up=[1], size=3, blocks=8, interval=2e-4, tree=os.path.dirname(sys.argv[1]), new_pages=False)
found = module.get("around", lambda inspect: inspect())(lambda: sampling.inspect(calls, **options))
print(json.dumps(found))
"""
# Each takes a known CPU time, however busy the machine is.
BURN = """
import time

def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(500))
"""


@pytest.fixture(params=["this", "oldest"])
def sample(request, tmp_path):
    python = sys.executable if request.param == "this" else oldest_python()

    def run(source):
        (tmp_path / "lib.py").write_text(BURN + textwrap.dedent(source))
        command = [python, "-S", "-c", PROGRAM, tmp_path / "lib.py"]
        return json.loads(subprocess.check_output(command, cwd=Path(harness.__file__).parent, timeout=60))

    return run


def shares(found, part=1):
    """Each function's share, with what it calls, of the CPU time. Part 2 is the waiting."""
    stacks = [stack for batch in found["batches"] for stack in batch]
    total, found_shares = sum(stack[part] for stack in stacks), Counter()
    for stack in stacks:
        for name in {found["codes"][position][1] for position in stack[0]}:
            found_shares[name] += stack[part] / total
    return found_shares


def test_small_calls_get_their_real_share(sample):
    found = sample("""
        def tiny(x):
            return x

        def many():
            for i in range(3000):
                tiny(i)

        def timed():
            start = time.thread_time()
            many()
            return time.thread_time() - start

        QUICKEST = min(timed() for _ in range(50))

        def work():
            for _ in range(round(0.002 / QUICKEST)):
                many()
            burn(0.01)
    """)
    assert 1 / 12 < shares(found)["many"] < 1 / 2


def test_an_operators_time_goes_to_the_function_that_holds_it(sample):
    found = sample("""
        def square(number):
            return number * number

        def work(number=7**30_000):
            square(number)
    """)
    assert shares(found)["square"] > 0.9


def test_a_sleep_counts_as_waiting_in_the_function_that_sleeps(sample):
    found = sample("""
        def nap():
            time.sleep(0.003)

        def work():
            nap()
            burn(0.003)
    """)
    assert shares(found)["burn"] > 0.8
    assert shares(found, part=2)["nap"] > 0.8


def test_work_on_another_thread_counts_and_an_idle_thread_does_not(sample):
    found = sample("""
        import threading
        from concurrent.futures import ThreadPoolExecutor

        def idle():
            time.sleep(100)

        def task():
            burn(0.009)

        def work(pool=ThreadPoolExecutor(1)):
            pool.submit(task).result()
            burn(0.003)

        threading.Thread(target=idle, daemon=True).start()
    """)
    assert shares(found)["task"] == pytest.approx(0.75, abs=0.2)
    assert shares(found)["idle"] < 0.01


def test_a_collection_during_a_sample_does_not_deadlock_with_a_thread_that_ends(sample):
    found = sample("""
        import gc, threading

        def work():
            threads = [threading.Thread(target=burn, args=(0.0003,)) for _ in range(4)]
            gc.callbacks[:] = [lambda *_: time.sleep(0)]
            gc.set_threshold(1, 10**6)
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            gc.set_threshold(700)
    """)
    assert shares(found)["work"] > 0


def test_no_collection_starts_while_another_threads_stack_is_read(sample):
    """There it would let that thread return from the frame being read, and crash the worker once in a while."""
    found = sample("""
        import gc, sys, threading

        during = set()

        def note(*_):
            frame = sys._getframe()
            while frame:
                during.add(frame.f_code.co_name)
                frame = frame.f_back

        def deep(depth):
            return deep(depth - 1) if depth else burn(0.002)

        def work():
            thread = threading.Thread(target=deep, args=(20,))
            gc.callbacks[:] = [note]
            gc.set_threshold(1, 10**6)
            thread.start()
            thread.join()
            gc.set_threshold(700)

        def around(inspect):
            return {**inspect(), "during": sorted(during)}
    """)
    assert "work" in found["during"]
    assert not {"_others", "_stack"} & set(found["during"])


def test_the_suites_own_alarm_code_and_switch_interval_are_left_as_they_were(sample):
    found = sample("""
        import signal, sys

        def work():
            burn(0.001)

        def around(inspect):
            def state():
                return signal.getsignal(signal.SIGALRM), id(work.__code__), sys.getswitchinterval()

            signal.signal(signal.SIGALRM, print)
            signal.alarm(1000)
            before = state()
            return {**inspect(), "kept": state() == before and signal.alarm(0) > 0}
    """)
    assert found["kept"]
    assert ("refused" not in found) == (sys.platform == "linux")


def test_a_benchmark_timed_off_the_main_thread_is_refused_with_the_reason(sample):
    found = sample("""
        from concurrent.futures import ThreadPoolExecutor

        def work():
            pass

        def around(inspect):
            return ThreadPoolExecutor().submit(inspect).result()
    """)
    assert found == {"refused": "it is not timed on the main thread"}
