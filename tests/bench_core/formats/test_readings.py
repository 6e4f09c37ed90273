import pytest
from pytest import approx

from bench_core.formats import read_run
from bench_core.formats.readings import unread, with_declared
from bench_core.metrics import Metric
from tests.result_files import benchmark, data_js, entry, pytest_file, write


@pytest.fixture
def read(tmp_path):
    return lambda content: read_run(write(tmp_path / "results", content))


def metrics(result):
    return {name: (each.value, each.unit, each.higher_is_better) for name, each in result.metrics.items()}


def test_google_benchmark_keeps_its_counters(read):
    def row(hits, **fields):
        counters = {"hits": hits, "bytes_per_second": 2e9, "max_bytes_used": 1024, "odd": float("nan"), "label": "12"}
        return {"name": "a", "real_time": 5, "cpu_time": 4, "threads": 1, "iterations": 9, **counters, **fields}

    aggregates = [row(n, run_name="b", run_type="aggregate", aggregate_name=a) for n, a in [(9, "stddev"), (4, "mean")]]
    run = read({"benchmarks": [row(1), row(7), row(2), *aggregates]})
    known = {"bytes_per_second": (2e9, "bytes/s", True), "max_bytes_used": (1024, "bytes", False)}
    assert [metrics(result) for result in run.results] == [known | {"hits": (n, "unit", False)} for n in (2, 4)]
    hits = run.results[0].metrics["hits"]
    assert hits.samples == (1, 7, 2)
    assert "lower is assumed" in hits.note

    declared = [Metric("hits", "rows", True, exact=True), Metric("max_bytes_used", "kB")]
    result = with_declared(run, declared).results[0]
    assert metrics(result) == known | {"hits": (2, "rows", True)}
    assert (result.metrics["hits"].exact, result.metrics["hits"].note) == (True, None)


def test_a_go_line_keeps_its_other_units_unless_they_are_listed_again(read):
    line = "ns/op\t 3.5 MB/s\t      16 B/op\t       0 allocs/op"
    run = read(data_js(cpu=[entry(1, ("a", 990, line), ("b", 5, line), ("b - B/op", 16, "B/op"), tool="go")]))
    rest = {"MB/s": (3.5e6, "bytes/s", True), "allocs/op": (0, "allocs/op", False)}
    assert [metrics(result) for result in run.results] == [rest | {"B/op": (16, "bytes", False)}, rest, {}]
    assert run.results[0].value == approx(990e-9)


def test_a_latency_and_a_throughput_of_one_name_are_not_averaged(read):
    run = read(data_js(cpu=[entry(1, ("a", 20, "ms"), ("a", 4000, "ops/sec"), ("a", 3, "MB"), tool="custom")]))
    assert [(result.unit, result.value) for result in run.results] == [("s", 0.02), ("bytes", 3e6)]
    assert metrics(run.results[0]) == {"ops/sec": (4000, "ops/sec", True)}


def test_hyperfine_keeps_memory_and_counters(read):
    first = [{"command": name, "mean": 1, "memory_usage_byte": peaks} for name, peaks in [("a", [4, 6]), ("b", [0])]]
    assert [metrics(result) for result in read({"results": first}).results] == [
        {"peak-memory": (5, "bytes", False)},
        {},
    ]
    measured = {
        **{key: {"value": 1, "unit": "second"} for key in ("time_wall_clock", "time_user")},
        "memory_peak_resident": {"value": 4096.0, "unit": "byte"},
        "instructions": {"value": 70},
    }
    run = read({"schema_version": 2, "results": [{"command": "a", "measurements": [measured]}]})
    assert metrics(run.results[0]) == {"peak-memory": (4096, "bytes", False), "instructions": (70, "unit", False)}


def test_pyperf_keeps_the_peak_of_what_it_timed(read):
    def workers(**facts):
        return [{"metadata": {"mem_max_rss": 1}}, {"metadata": {"mem_max_rss": 9000, **facts}, "values": [1.0]}]

    timed = [
        {"metadata": {"name": "a"}, "runs": workers()},
        {"metadata": {"name": "b", "command": "true"}, "runs": workers(command_max_rss=500)},
    ]
    assert [result.metrics["peak-memory"].value for result in read({"benchmarks": timed}).results] == [9000, 500]


def test_only_the_declared_numbers_of_extra_info_become_readings(read):
    given = {"return": -150.5, "seed": 3, "loss": float("nan"), "done": True}
    declared = [Metric(name, "points", higher_is_better=True) for name in ("return", "loss", "done", "absent")]
    run = with_declared(read(pytest_file(benchmark(extra_info=given))), declared)
    assert metrics(run.results[0]) == {"return": (-150.5, "points", True)}
    assert unread(run, (metric.name for metric in declared)) == ["loss", "done"]
