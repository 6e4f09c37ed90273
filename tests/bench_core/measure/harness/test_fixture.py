"""What suites do with the `benchmark` fixture, on the oldest and the newest pytest-benchmark."""

import sys

import pytest

from tests.projects import Project, by_test, oldest_python

SUITE = """
import contextlib, gc, inspect, os, time
import pytest
from clock import fake, spend
import lib

def log(name, text):
    with open(os.path.join(os.environ["LOGS"], name), "a") as file:
        print(lib.SIDE, text, file=file)

@fake
def test_arguments_and_result(benchmark):
    def target(a, **keywords):
        spend(1)
        return a, keywords
    keywords = dict(c={1: 2}, target=3, fixture=4, calls=5)
    assert benchmark(target, 1, **keywords) == (1, keywords)

@fake
@pytest.mark.parametrize("size", ["a|b"])
def test_statistics(benchmark, size):
    benchmark.group = "mine"
    benchmark.extra_info["size"] = size
    benchmark(spend, 2)
    assert benchmark.stats["mean"] == benchmark.stats.stats.median == 2
    assert (benchmark.disabled, benchmark.stats.group, benchmark.stats.extra_info) == (False, "mine", {"size": size})

@fake
def test_pedantic(benchmark):
    events = []
    def setup():
        events.append("setup")
        spend(100)
        return (7,), {}
    def target(value):
        events.append("call")
        spend(1)
        return value
    options, ending = {}, []
    if "teardown" in inspect.signature(benchmark.pedantic).parameters:
        options, ending = {"teardown": lambda value: (events.append(value), spend(100))}, [7]
    assert benchmark.pedantic(target=target, setup=setup, rounds=3, warmup_rounds=1, **options) == 7
    assert events == ["setup", "call", *ending] * 4
    assert benchmark.stats.stats.rounds == 3

@fake
def test_iterations(benchmark):
    benchmark.pedantic(spend, args=(4,), rounds=3, iterations=5)

@fake
def test_consumable(benchmark):
    once = iter([5])
    assert benchmark.pedantic(lambda: (spend(1), next(once))[1], rounds=1) == 5

@fake
def test_counts_its_slow_rounds(benchmark):
    rounds = []
    benchmark.pedantic(lambda: (spend(1), rounds.append(1)), setup=lambda: time.sleep(0.1), rounds=7)
    assert len(rounds) == 7

@fake
def test_counts_rounds_that_differ(benchmark):
    rounds, asked = [], 2 if lib.SIDE == "base" else 3
    benchmark.pedantic(lambda: (spend(1), rounds.append(1)), rounds=asked)
    assert len(rounds) == asked

@fake
@pytest.mark.parametrize("text", [__file__, "x" * 5000])
def test_id(benchmark, text):
    benchmark(spend, 1)

@fake
def test_patches(benchmark, monkeypatch):
    for name in ("json.dumps", "json.loads", "time.perf_counter", "time.process_time"):
        monkeypatch.setattr(name, None)
    benchmark(spend, 1)
    monkeypatch.undo()

@fake
def test_collector_left_on(benchmark):
    assert benchmark(lambda: (spend(1), gc.isenabled())[1])

@pytest.mark.benchmark(timer=fake.kwargs["timer"], max_time=0.01, disable_gc=True)
def test_collector_turned_off(benchmark):
    assert not benchmark(lambda: (spend(1), gc.isenabled())[1])
    assert gc.isenabled()

@fake
def test_state(benchmark):
    state = []
    def grow():
        state.append(sum(range(30000 if lib.SIDE == "head" else 3000)))
        spend(1)
        return len(state)
    assert benchmark(grow) == len(state)
    log("calls", f"{len(state)} {os.environ['PYTHONHASHSEED']} {os.getpid()}")

@fake
def test_every_20th_call(benchmark):
    calls = []
    benchmark(lambda: (calls.append(1), spend(6 if lib.SIDE == "head" and len(calls) % 20 == 0 else 1)))

@fake
def test_coroutine(benchmark):
    async def work():
        spend(2)
    benchmark(work).close()

def test_future(benchmark):
    import asyncio
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        benchmark(loop.create_future)

@fake
def test_caught_on_head(benchmark):
    with contextlib.suppress(ZeroDivisionError):
        benchmark(lambda: spend(1 / (lib.SIDE == "base")))

@fake
def test_zero_time(benchmark):
    benchmark(spend, 0)

def test_unused(benchmark):
    pass

def test_no_benchmark():
    raise AssertionError("a test without the fixture must not run")

@fake
def test_skipped_on_head(benchmark):
    if lib.SIDE == "head":
        pytest.skip("needs a GPU")
    benchmark(spend, 1)
"""
ONE_SIDE = """
from clock import fake, spend

@fake
def test_only_on_{side}(benchmark):
    benchmark(spend, 0.5)

@fake
def test_edited(benchmark):
    benchmark(spend, 1, *{side!r}[:0])

@fake
def test_commented(benchmark):
    benchmark(spend, 1)  # {side}
"""


def side(name):
    return {"lib.py": f"SIDE = {name!r}", "test_sides.py": ONE_SIDE.format(side=name)}


@pytest.fixture(scope="module", params=["newest", "oldest"])
def measured(request, tmp_path_factory):
    python = oldest_python() if request.param == "oldest" else sys.executable
    logs = tmp_path_factory.mktemp("logs")
    project = Project(tmp_path_factory.mktemp("project"), {"test_suite.py": SUITE, **side("base")})
    project.write(side("head"))
    rows = by_test(project.compare("--python", python, "--threshold", "20%", env={"LOGS": str(logs)}))
    return rows, logs


@pytest.mark.parametrize(
    ("test", "ops"),
    [
        ("test_arguments_and_result", 1),
        ("test_statistics[a|b]", 0.5),
        ("test_pedantic", 1),
        ("test_iterations", 0.25),
        ("test_consumable", 1),
        ("test_counts_its_slow_rounds", 1),
        ("test_collector_left_on", 1),
        ("test_collector_turned_off", 1),
        ("test_commented", 1),
        ("test_patches", 1),
        ("test_coroutine", 0.5),
        ("test_id[test_suite.py]", 1),
    ],
)
def test_the_fixture_behaves_as_the_suite_asserts(measured, test, ops):
    row = measured[0][test]
    assert (row["verdict"], row["notes"]) == ("same", [])
    assert row["base"] == row["head"] == pytest.approx(ops)


def test_each_pair_is_fresh_with_equal_call_counts_and_its_own_hash_seed(measured):
    lines = [line.split() for line in (measured[1] / "calls").read_text().splitlines()]
    base, head = ([line[1:3] for line in lines if line[0] == side] for side in ("base", "head"))
    assert base[1:4] == head[1:4]  # The first pair only traces.
    assert len({seed for _, seed in base}) == len(base) >= 3
    assert len({line[3] for line in lines}) == len(lines)


def test_a_cost_on_every_20th_call_is_counted(measured):
    row = measured[0]["test_every_20th_call"]
    assert (row["verdict"], row["change"]) == ("slower", pytest.approx(20 / 25 - 1))


@pytest.mark.parametrize(
    ("test", "verdict", "note"),
    [
        ("test_future", "incomparable", "still to be awaited"),
        ("test_caught_on_head", "incomparable", "the test caught it"),
        ("test_zero_time", "incomparable", "no time"),
        ("test_unused", "skipped", "Skipped on both sides: the test never called"),
        ("test_skipped_on_head", "skipped", "Skipped on head: needs a GPU"),
        ("test_edited", "same", "own code differs"),
        ("test_counts_rounds_that_differ", "same", "one side alive at a time"),
    ],
)
def test_a_row_says_what_is_odd_about_it(measured, test, verdict, note):
    row = measured[0][test]
    assert row["verdict"] == verdict
    assert note in row["notes"][0]


def test_a_benchmark_on_one_side_has_that_side_s_number(measured):
    rows = measured[0]
    assert [rows["test_only_on_head"][key] for key in ("verdict", "base", "head", "change")] == [
        "added",
        None,
        2,
        None,
    ]
    assert [rows["test_only_on_base"][key] for key in ("verdict", "base", "head")] == ["removed", 2, None]
    assert "test_no_benchmark" not in rows
