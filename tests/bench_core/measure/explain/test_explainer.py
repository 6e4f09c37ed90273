"""From `bench compare` to the function and its lines, with real workers."""

import pytest

from tests.projects import Project, by_test

# The fake clock makes the verdicts exact, and each function really takes the CPU time that it reports.
LIBRARY = """\
import time
import clock

def burn(seconds):
    clock.now += seconds
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(300))

def steady():
    burn(0.002)

def much():
    burn(0.001)
    burn({much})

def little():
    burn({little})

def work():
    steady()
    much()
    little()

def shrinks():
    burn({shrinks})

from derived import TWICE as SECONDS

def inner():
    burn(SECONDS)

def outer():
    label = {much}
    inner()
"""
SUITE = """
import sys
import lib
from clock import fake

@fake
def test_slower(benchmark):
    benchmark(lib.work)

@fake
def test_faster(benchmark):
    benchmark(lambda: (lib.steady(), lib.shrinks()))

@fake
def test_constant(benchmark):
    benchmark(lib.outer)

@fake
def test_same(benchmark):
    benchmark(lib.steady)

@fake
def test_asserts_on_stats(benchmark):
    benchmark(lib.much)
    assert "_rlcore_bench.sampling" not in sys.modules, "as a time limit may fail after profiled calls"

@fake
def test_with_setup(benchmark):
    benchmark.pedantic(lib.much, setup=lib.shrinks, rounds=10)

@fake
def test_dies_when_profiled(benchmark):
    def work():
        assert "_rlcore_bench.sampling" not in sys.modules, "no profiles here"
        lib.much()
    benchmark(work)
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    files = {"lib.py": LIBRARY.format(much=0.001, little=0.001, shrinks=0.004), "test_suite.py": SUITE}
    files |= {"config.py": "ONCE = 0.001", "derived.py": "import config\nTWICE = 2 * config.ONCE"}
    project = Project(tmp_path_factory.mktemp("explained"), files)
    project.write({"lib.py": LIBRARY.format(much=0.004, little=0.002, shrinks=0.001), "config.py": "ONCE = 0.002"})
    return by_test(project.compare())


def places(row):
    return [(spot["function"], spot["file"], spot["line"], spot["lines"]) for spot in row["hotspots"]]


def test_a_slowdown_is_shared_among_its_functions_with_their_touched_lines(rows):
    row = rows["test_slower"]
    assert places(row) == [("much", "lib.py", 13, [15]), ("little", "lib.py", 17, [18])]
    assert [spot["share"] for spot in row["hotspots"]] == pytest.approx([0.75, 0.25], abs=0.12)
    assert sum(spot["head"] - spot["base"] for spot in row["hotspots"]) <= 0.004 + 1e-9


def test_a_speed_up_is_explained_too(rows):
    row = rows["test_faster"]
    assert (row["verdict"], places(row)) == ("faster", [("shrinks", "lib.py", 25, [26])])
    assert row["hotspots"][0]["head"] - row["hotspots"][0]["base"] == pytest.approx(-0.003, rel=0.2)


def test_a_constant_from_another_file_leads_to_its_user_and_not_to_a_harmless_edit(rows):
    assert places(rows["test_constant"]) == [("inner", "lib.py", 30, [])]


def test_only_flagged_rows_have_a_profile_and_it_adds_up_to_the_measured_calls(rows):
    assert (rows["test_same"]["profile"], rows["test_same"]["hotspots"]) == (None, [])
    profile = rows["test_slower"]["profile"]
    assert [sum(stack[side] for stack in profile["stacks"]) for side in ("base", "head")] == pytest.approx([5e-3, 9e-3])
    widest = max(profile["stacks"], key=lambda stack: stack["head"])
    assert [profile["frames"][each]["function"] for each in widest["frames"]] == ["work", "much", "burn"]


def test_an_assertion_that_fails_after_profiled_calls_costs_neither_verdict_nor_hotspots(rows):
    row = rows["test_asserts_on_stats"]
    assert (row["verdict"], row["notes"], places(row)) == ("slower", [], [("much", "lib.py", 13, [15])])


def test_a_rounds_setup_is_no_part_of_the_profile(rows):
    assert {frame["function"] for frame in rows["test_with_setup"]["profile"]["frames"]} >= {"much", "burn"}
    assert "shrinks" not in str(rows["test_with_setup"]["profile"])


def test_a_row_that_cannot_be_profiled_keeps_its_verdict_and_says_why(rows):
    row = rows["test_dies_when_profiled"]
    assert (row["verdict"], row["hotspots"], row["profile"]) == ("slower", [], None)
    assert row["notes"][0].startswith("Not profiled, because the base stopped under the profiler")
    assert "no profiles here" in row["notes"][0]
