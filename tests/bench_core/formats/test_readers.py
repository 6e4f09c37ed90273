from datetime import UTC, datetime

import pytest
from pytest import approx

from bench_core.errors import BenchError
from bench_core.formats import read_file
from bench_core.records import Environment
from tests.result_files import benchmark, data_js, entry, pytest_file, write


@pytest.fixture
def read(tmp_path):
    return lambda content: read_file(write(tmp_path / "results", content))


def values(run):
    return {result.name: result.value if result.status == "measured" else result.status for result in run.results}


def test_pytest_benchmark_is_read_whole(read):
    given = benchmark(time=2.0, stats={"data": [1.5, 2.0, "cut short"]}, params={"n": 3}, group="g")
    (run,) = read(pytest_file(given, commit="b" * 40, branch="topic"))
    (result,) = run.results
    assert (run.project, run.commit, run.branch) == ("widgets", "b" * 40, "topic")
    assert run.time == datetime(2026, 1, 1, 12, tzinfo=UTC)
    assert run.environment == Environment(cpu="Xeon", cores=4, system="Linux", python="3.11.4")
    assert (result.min, result.q1, result.median, result.q3, result.max) == (1.96, 1.98, 2.0, 2.02, 2.04)
    assert (result.rounds, result.samples) == (100, (1.5, 2.0))
    assert result.details == {"name": "test_a", "params": {"n": 3}, "group": "g", "stats": {"iterations": 1}}


def test_pytest_benchmark_without_newer_fields_or_a_repository_is_read(read):
    (run,) = read({"commit_info": {"id": "unversioned", "branch": "(unknown)"}, "benchmarks": [benchmark()]})
    assert (run.commit, run.branch, run.environment, values(run)) == (
        None,
        None,
        Environment(),
        {"t.py::test_a": 0.1},
    )


def test_numbers_that_another_program_wrote_again_keep_their_meaning(read):
    results = {"commit_hash": "ab12", "results": {"time_a": 1}}
    usual = read(results | {"version": 1, "date": 1_700_000_000_000, "params": {"num_cpu": 4}})[0]
    odd = read(results | {"version": 1.0, "date": 1_700_000_000, "params": {"num_cpu": 4.0}})[0]
    assert (odd.commit_time, odd.environment.cores) == (usual.commit_time, 4)


def test_tests_of_one_name_in_two_files_stay_apart(read):
    (run,) = read(pytest_file(benchmark("a.py::test", 1.0), benchmark("b.py::test", 2.0)))
    assert values(run) == {"a.py::test": 1.0, "b.py::test": 2.0}


def test_huge_parameters_are_capped_and_the_timings_kept(read):
    huge = ["x" * 5_000_000 + end for end in "ab"]
    params = [{"text": text, "list": [[0] * 300] * 300, "odd": float("nan")} for text in huge]
    (run,) = read(pytest_file(*(benchmark(f"t.py::a[{p['text']}]", 0.5, params=p) for p in params)))
    assert list(values(run).values()) == [0.5, 0.5]
    assert len(run.model_dump_json()) < 20_000


def test_data_js_gives_a_run_per_entry_with_the_suite_as_testbed(read):
    bench = {
        "name": "a",
        "value": 500,
        "unit": "iter/sec",
        "range": "stddev: 2e-5",
        "extra": "mean: 2 msec\nrounds: 7",
    }
    pull = entry(3, bench, url="https://github.com/acme/widgets/pull/12/commits/03", timestamp="2020-01-01T00:00:00Z")
    runs = read(data_js(CPU=[entry(1, bench, timestamp="2023-11-15T10:00:00+01:00"), pull], GPU=[entry(2, bench)]))
    assert [(run.project, run.testbed, run.pr) for run in runs] == [
        ("acme/widgets", "CPU", None),
        ("acme/widgets", "GPU", None),
        ("acme/widgets", "CPU", 12),
    ]
    assert [run.commit_time for run in runs] == [datetime(2023, 11, 15, 9, tzinfo=UTC), None, None]
    result = runs[0].results[0]
    assert (result.mean, result.median, result.stddev, result.rounds) == (0.002, None, 2e-5, 7)
    assert (runs[0].message, runs[0].protocol.statistic) == ("Commit 1", "mean")


@pytest.mark.parametrize(
    ("tool", "value", "unit", "expected"),
    [
        ("go", 990, "ns/op", (990e-9, "s", False)),
        ("go", 990, "ns/op\t 16 B/op\t 1 allocs/op", (990e-9, "s", False)),
        ("catch2", 1.1, "us", (1.1e-6, "s", False)),
        ("catch2", 1.1, "\N{MICRO SIGN}s", (1.1e-6, "s", False)),
        ("cargo", "7", "ns/iter", (7e-9, "s", False)),
        ("jmh", 50, "ops/s", (0.02, "s", False)),
        ("jmh", 4, "ops/ms", (0.00025, "s", False)),
        ("go", 3, "MB/s", (3e6, "bytes/s", True)),
        ("customBiggerIsBetter", 2, "KiB", (2048, "bytes", False)),
        ("customSmallerIsBetter", 120, "requests per minute", (2, "requests/s", True)),
        ("customBiggerIsBetter", 80, "%", (80, "%", True)),
        ("go", 2, "allocs/op", (2, "allocs/op", False)),
    ],
)
def test_the_unit_decides_scale_and_direction_before_the_tool_does(read, tool, value, unit, expected):
    result = read(data_js(cpu=[entry(1, ("a", value, unit), tool=tool)]))[0].results[0]
    assert (result.value, result.unit, result.higher_is_better) == (approx(expected[0]), *expected[1:])


def test_data_js_pools_repeats_and_skips_nulls(read):
    (run,) = read(data_js(cpu=[entry(1, ("a", 1, "s"), ("a", 3000, "ms"), ("b", None, "s"))]))
    assert values(run) == {"a": 2.0, "b": "skipped"}


def test_google_benchmark_groups_repetitions_and_leaves_out_aggregates(read):
    def row(name, time, aggregate=None, **fields):
        kind = {"run_type": "aggregate", "aggregate_name": aggregate} if aggregate else {"run_type": "iteration"}
        full = f"{name}_{aggregate}" if aggregate else name
        return {"name": full, "run_name": name, "real_time": time, "time_unit": "us", **kind, **fields}

    rows = [
        *(row("repeated", time, rate=float("inf")) for time in (3, 1, 8)),
        row("repeated", 4, "mean"),
        row("repeated", 0.9, "cv"),
        row("summed", 5, "mean", repetitions=9),
        row("summed", 6, "median", repetitions=9),
        row("once", 2, time_unit="ms", iterations=500),
        {"name": "once_BigO", "run_name": "once", "run_type": "aggregate", "aggregate_name": "BigO"},
        row("broken", 0, error_occurred=True, error_message="no device"),
        row("passed over", 0, skipped=True),
    ]
    (run,) = read({"context": {"date": "2019-11-29 21:26:59", "num_cpus": 4}, "benchmarks": rows})
    expected = {"repeated": 3e-6, "summed": 6e-6, "once": 2e-3, "broken": "failed", "passed over": "skipped"}
    assert values(run) == approx(expected)
    assert [result.rounds for result in run.results[:3]] == [3, 9, None]


def test_old_google_benchmark_marks_aggregates_by_suffix_alone(read):
    times = [("a", 1), ("a", 3), ("a_mean", 2), ("a_stddev", 1), ("running_mean", 7)]
    (run,) = read({"benchmarks": [{"name": name, "real_time": time} for name, time in times]})
    assert values(run) == approx({"a": 2e-9, "running_mean": 7e-9})


def test_pyperf_layers_metadata_and_ignores_warm_ups(read):
    workers = [{"warmups": [[1, 99.0]]}, {"values": [1.0, 2.0], "warmups": [[1, 99.0]]}, {"values": [6.0]}]
    memory = {"metadata": {"name": "peak", "unit": "byte"}, "runs": [{"samples": [4096]}]}
    shared = {
        "name": "timeit",
        "loops": 64,
        "python_version": "3.8.5 (64-bit)",
        "platform": "Linux-5.8-x86_64",
    }
    (run,) = read({"version": "1.0", "metadata": shared, "benchmarks": [{"runs": workers}, memory]})
    assert [(r.name, r.unit, r.median, r.rounds) for r in run.results] == [
        ("timeit", "s", 2, 3),
        ("peak", "bytes", 4096, 1),
    ]
    assert run.environment == Environment(system="Linux", python="3.8.5")


def test_hyperfine_1_is_read(read):
    commands = [
        {"command": "a", "mean": 3, "times": [1, 2, 6], "exit_codes": [0, 0, 0]},
        {"command": "a", "mean": 5, "median": 5, "stddev": None},
        {"command": "b", "mean": 1, "times": [1, 1], "exit_codes": [0, 1]},
    ]
    (run,) = read({"results": commands})
    assert values(run) == {"a": 2, "a #2": 5, "b": "failed"}
    assert [result.rounds for result in run.results[:2]] == [3, 1]


def test_hyperfine_2_is_read(read):
    measurements = [{"time_wall_clock": {"value": v, "unit": "second"}, "exit_code": 0} for v in (1, 2, 6)]
    (run,) = read({"schema_version": 2, "results": [{"command": "a", "measurements": measurements}]})
    assert (values(run), run.results[0].mean) == ({"a": 2}, 3)
    with pytest.raises(BenchError, match="schema_version 3"):
        read({"schema_version": 3, "results": []})


def test_asv_1_mixes_scalars_and_objects(read):
    results = {
        "m.time_a": 0.5,
        "time_m.mem_b": 344,
        "time_m.track_c": 42,
        "time_failed": None,
        "time_skipped": float("nan"),
        "time_p": {"params": [["1", "2"]], "result": [1, 2], "stats": [None, {"q_25": 1.5, "q_75": 2.5}]},
    }
    (run,) = read({"commit_hash": "ab12", "date": 1_700_000_000_000, "params": {"machine": "box"}, "results": results})
    assert list(values(run).values()) == [0.5, 344, 42, "failed", "skipped", 1, 2]
    assert [result.unit for result in run.results[:3]] == ["s", "bytes", "unit"]
    assert (run.results[-1].name, run.results[-1].q1, run.results[-2].q1) == ("time_p(2)", 1.5, None)
    assert (run.testbed, run.commit, run.commit_time) == (
        "box",
        "ab12",
        datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC),
    )


def test_asv_2_follows_the_product_of_parameters_with_the_last_fastest(read):
    document = {
        "version": 2,
        "commit_hash": "ab12",
        "result_columns": ["result", "params", "version", "stats_q_25"],
    }
    results = {
        "time_a": [[1, 2, 3, 4], [["'x'", "'y'"], ["1", "2"]]],
        "time_b": [[float("nan"), 9.6e-08], [["False", "True"]], "v1", [None, 9e-08]],
        "time_c": [None, [["1", "2"]]],
    }
    (run,) = read(document | {"results": results})
    assert values(run) == {
        "time_a('x', 1)": 1,
        "time_a('x', 2)": 2,
        "time_a('y', 1)": 3,
        "time_a('y', 2)": 4,
        "time_b(False)": "skipped",
        "time_b(True)": 9.6e-08,
        "time_c(1)": "failed",
        "time_c(2)": "failed",
    }
    with pytest.raises(BenchError, match="3 values for the 2 combinations of parameters of 'time_a'"):
        read(document | {"results": {"time_a": [[1, 2, 3], [["1", "2"]]]}})


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a b a", {"a (1 of 2)": 1, "b": 2, "a (2 of 2)": 3}),
        ("a a b b a a", {"a (1 of 2)": 1.5, "b": 3.5, "a (2 of 2)": 5.5}),
        ("a b b c", {"a": 1, "b (1 of 2)": 2, "b (2 of 2)": 3, "c": 4}),
        ("a a a b b c c c", {"a": 2, "b": 4.5, "c": 7}),
    ],
    ids=["apart", "apart, with repeats", "where two packages meet", "a repeat is missing"],
)
def test_data_js_keeps_two_benchmarks_of_one_name_apart(read, names, expected):
    benches = [(name, value, "s") for value, name in enumerate(names.split(), 1)]
    assert values(read(data_js(s=[entry(1, *benches, tool="go")]))[0]) == expected


def test_data_js_tells_go_benchmarks_by_their_processors_and_pools_their_listed_metrics(read):
    benches = [
        {"name": name, "value": count, "unit": unit, "extra": f"9 times\n{count} procs"}
        for count in (2, 2, 4, 4)
        for name, unit in (("a", "s"), ("a - B/op", "B/op"))
    ]
    found = values(read(data_js(s=[entry(1, *benches, tool="go")]))[0])
    assert found == {"a-2": 2, "a - B/op-2": 2, "a-4": 4, "a - B/op-4": 4}


def test_data_js_leaves_out_googles_spreads_and_skips_a_bench_without_a_value(read):
    benches = [("a_mean", 1, "s"), ("a_stddev", 2, "s"), ("a_cv", 3, "s"), {"name": "b", "unit": "s"}]
    assert values(read(data_js(s=[entry(1, *benches, tool="googlecpp")]))[0]) == {"a_mean": 1, "b": "skipped"}


def test_asv_names_have_no_addresses(read):
    params = [["<function f at 0x7f00aa>", "<function <lambda> at 0x7f00bb>", "<function <lambda> at 0x7f00cc>"]]
    (run,) = read({"commit_hash": "ab", "results": {"b.time_f": {"result": [1, 2, 3], "params": params}}})
    lambdas = [f"b.time_f(<function <lambda>> ({number}))" for number in (0, 1)]
    assert list(values(run)) == ["b.time_f(<function f>)", *lambdas]


def test_asv_takes_a_tracked_numbers_unit_from_its_index(tmp_path):
    units = {"b.track_speed": "frames/s", "b.track_size": "KiB", "b.track_count": "rows"}
    index = write(tmp_path / "benchmarks.json", {name: {"unit": unit} for name, unit in units.items()} | {"version": 2})
    file = write(tmp_path / "m" / "a.json", {"commit_hash": "ab", "results": dict.fromkeys(units, 2)})
    found = [(each.value, each.unit, each.higher_is_better) for each in read_file(file)[0].results]
    assert found == [(2, "frames/s", True), (2048, "bytes", False), (2, "rows", False)]
    index.write_text("{")
    with pytest.raises(BenchError, match=r"takes its units from .*benchmarks\.json"):
        read_file(file)


def test_hyperfine_names_the_parameters_that_a_command_does_not_show(read):
    scans = [{"command": name, "mean": 1, "parameters": {"n": n}} for name in ("pack", "pack {}") for n in "12"]
    scans = [scan | {"command": scan["command"].format(scan["parameters"]["n"])} for scan in scans]
    assert list(values(read({"results": scans})[0])) == ["pack (n=1)", "pack (n=2)", "pack 1", "pack 2"]
