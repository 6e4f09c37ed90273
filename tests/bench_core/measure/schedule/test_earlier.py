import pytest

from bench_core.measure.harness.protocol import Benchmark
from bench_core.measure.schedule.earlier import queue, suite_order
from bench_core.measure.schedule.plan import Earlier, Plan

FILES = {"a1": "a.py", "b1": "b.py", "b2": "b.py", "b3": "b.py", "b4": "b.py"}


@pytest.mark.parametrize(
    ("earlier", "untimed"),
    [
        (Earlier.NOTHING, {}),
        (Earlier.FILE, {"b1": False}),
        (Earlier.SUITE, {"a1": False, "b1": False}),
        (Earlier.FULL, {"a1": False, "b1": True}),
    ],
)
def test_what_runs_before_a_benchmark_is_what_its_plan_asks_for_and_is_fit_to_run(earlier, untimed):
    *before, last = queue(FILES, {"b3": Plan(earlier=earlier)}, unfit={"b2"})
    assert {entry.name: entry.in_full for entry in before} == untimed
    assert (last.name, last.earlier) == ("b3", earlier)


def test_benchmarks_that_are_all_sampled_lack_nothing():
    entries = queue(FILES, dict.fromkeys(reversed(FILES), Plan(earlier=Earlier.NOTHING)), unfit=())
    assert [(entry.name, entry.earlier) for entry in entries] == [(name, Earlier.FULL) for name in FILES]


def test_a_benchmark_that_only_one_side_has_keeps_its_place():
    head, base = ({name: Benchmark("a.py", "") for name in names} for names in ("nac", "xaoc"))
    assert list(suite_order([head, base])) == ["x", "n", "a", "o", "c"]
