"""What runs inside a worker, tried in small processes of its own."""

import json
import os
import platform
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench_core.measure import harness
from bench_core.measure.harness._rlcore_bench import children, usage
from bench_core.measure.harness._rlcore_bench.timing import Calls

PROBING = """
    import json, time
    from _rlcore_bench import allocator, timing

    allocator.take_over()
    gap, after_the_gap = bytearray(30_000_000), bytearray(200_000)
    del gap

    def faults(times, probe):
        def work():
            for _ in range(times):
                b"x" * 4096_000
        calls = timing.Calls(work, (), {}, timer=time.perf_counter, disable_gc=False)
        calls.block(1)
        return calls.block(1, probe=probe)["faults"]

    print(json.dumps([faults(1, True), faults(3, True), faults(3, False)]))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is held still")
def test_a_probe_counts_every_large_allocation_and_leaves_the_allocator_fixed():
    fixed = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**31)}
    command = [sys.executable, "-S", "-c", textwrap.dedent(PROBING)]
    output = subprocess.check_output(command, cwd=Path(harness.__file__).parent, env={**os.environ, **fixed})
    pages = 4096_000 / os.sysconf("SC_PAGE_SIZE")
    assert json.loads(output) == pytest.approx([pages, 3 * pages, 0], abs=50)


def test_a_block_that_used_the_gpu_is_timed_by_the_wall_clock(monkeypatch):
    waits = []
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        synchronize=lambda index=None: waits.append(index),
        device_count=lambda: 3,
        memory_reserved=lambda index: index == 2,
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    timing = Calls(waits.append, ("call",), {}, timer=usage.CLOCKS[0], disable_gc=False).block(2)
    assert waits == [None, 2, "call", "call", None, 2]
    assert (timing["alone"], timing["unqueued"]) == (None, None)


@pytest.mark.parametrize(
    ("line", "ignores"),
    [
        ("/env/bin/python3.11 -I -m demo", True),
        ("python -u -Es tool.py", True),
        ("env -i demo", True),
        ("PYTHONPATH=src demo", True),
        ("PYTHONPATH=src:$PYTHONPATH demo", False),
        ("python -I -S -c pass", False),
        ("python -m demo -I", False),
        ("grep -E python", False),
    ],
)
def test_commands_that_would_not_find_their_side_s_code_are_known(line, ignores):
    assert bool(children._IGNORES_PATH.search(line)) is ignores
