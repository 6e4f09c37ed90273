"""asv suites, measured as asv defines them."""

import json

import pytest

from bench_core.project.policy import offences
from bench_core.records import Row
from tests.projects import by_name, takes, without_pytest

CONFIG = """{
    // asv allows comments, and a comma at the end.
    "version": 1, "benchmark_dir": "suite", "matrix": {"env_nobuild": {"FLAVOUR": ["plain", "other"]}},
}"""
LIBRARY = """
from clock import spend

def work():
    spend({cost})

def steady():
    spend(1)

def table():
    return list(range(1000 * {cost}))

def block():
    return bytearray(b"x") * (30_000_000 * {cost})

def errors():
    return {cost} - 1

def crash():
    if {cost} > 1:
        __import__("os").abort()
    spend(1)

def hang():
    __import__("time").sleep(1000 * ({cost} - 1))
    spend(1)
"""
SUITE = """
import gc, os, random
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_benchmark, skip_for_params
import clock, lib

timer = clock.read

def log(text):
    with open(os.environ["LOG"], "a") as file:
        print(text, os.environ["ASV_BUILD_DIR"], file=file)

def time_work():
    assert not gc.isenabled() and os.environ["FLAVOUR"] == "plain"
    lib.work()

class Sizes:
    params = [[1, 2], ["a", len]]

    def setup(self, size, kind):
        if (size, kind) == (2, len):
            raise NotImplementedError
        clock.spend(100)
        self.fresh = True

    def teardown(self, size, kind):
        clock.spend(100)

    def time_consumes(self, size, kind):
        assert self.fresh
        self.fresh = False
        clock.spend(size)

class Fixed:
    number, repeat, warmup_time = 3, 2, 0
    calls = 0

    def time_counted(self):
        Fixed.calls += 1
        assert Fixed.calls <= 6
        lib.steady()

class Cached:
    params = [1, 2]

    def setup_cache(self):
        log("cache")
        with open("data.txt", "w") as file:
            file.write("3")
        return {"more": 4}

    def time_reads(self, cache, size):
        with open("data.txt") as file:
            clock.spend(int(file.read()) + cache["more"] + size)

class Drawn:
    def setup_cache(self):
        log("drawn")
        return random.SystemRandom().random()

    def time_it(self, drawn):
        lib.work()

def time_a_spoils_the_process():
    lib.steady = None
    clock.spend(1)

def time_b_has_its_own():
    lib.steady()

@skip_for_params([(2,)])
def time_some(size):
    lib.steady()
time_some.params = [1, 2]

@skip_benchmark
def time_never():
    pass

def time_declines():
    raise SkipNotImplemented("no GPU")

def time_crash():
    lib.crash()

def time_hang():
    lib.hang()
time_hang.timeout = 0.5

def mem_table():
    return lib.table()

def peakmem_block():
    lib.block()

def track_errors():
    return lib.errors()

def track_accuracy():
    return 90 - 10 * lib.errors()

def track_speed():
    return 100 / (1 + lib.errors())
track_speed.unit = "frames/s"

def track_steady():
    return 7

def track_text():
    return "seven"
"""


def project_with(folder, suite, **files):
    usual = {"perf/asv.conf.json": CONFIG, "perf/suite/__init__.py": "", "perf/suite/all.py": suite}
    return without_pytest(folder, {**usual, **files})


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    log = tmp_path_factory.mktemp("logs") / "log"
    settings = '[tool.bench.metrics]\ntrack_accuracy = {unit = "%", better = "higher"}'
    project = project_with(
        tmp_path_factory.mktemp("asv"), SUITE, **{"lib.py": LIBRARY.format(cost=1), "pyproject.toml": settings}
    )
    project.write({"lib.py": LIBRARY.format(cost=2)})
    comparison = project.compare(env={"LOG": str(log)})
    rows = {name.removeprefix("all."): row for name, row in by_name(comparison).items()}
    return rows, log.read_text().splitlines(), project


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("Sizes.time_consumes(1, 'a')", 1),
        ("Sizes.time_consumes(2, 'a')", 2),
        ("Sizes.time_consumes(1, <built-in function len>)", 1),
        ("Fixed.time_counted", 1),
        ("Cached.time_reads(1)", 8),
        ("Cached.time_reads(2)", 9),
        ("time_b_has_its_own", 1),
        ("time_some(1)", 1),
    ],
)
def test_only_the_call_is_timed_and_what_the_change_misses_is_untouched(measured, name, seconds):
    row = measured[0][name]
    assert (row["verdict"], row["reached"], row["notes"]) == ("same", False, [])
    assert row["base"] == row["head"] == pytest.approx(1 / seconds)


def test_a_slowdown_has_its_cause_and_hotspot(measured):
    row = measured[0]["time_work"]
    assert (row["verdict"], row["change"]) == ("slower", pytest.approx(-0.5))
    assert row["causes"][0]["name"] == "work"
    assert row["profile"] and row["metrics"]["peak-memory"]["verdict"] == "same"


@pytest.mark.parametrize(
    ("name", "verdict", "note"),
    [
        ("Sizes.time_consumes(2, <built-in function len>)", "skipped", "NotImplementedError"),
        ("time_some(2)", "skipped", "skips these parameters"),
        ("time_declines", "skipped", "no GPU"),
        ("time_crash", "failed", "SIGABRT"),
        ("time_hang", "failed", "no answer"),
        ("track_text", "failed", "must return a number"),
    ],
)
def test_a_row_without_a_number_says_why(measured, name, verdict, note):
    assert measured[0][name]["verdict"] == verdict
    assert note in measured[0][name]["notes"][0]
    assert "time_never" not in measured[0]


@pytest.mark.parametrize(
    ("name", "unit", "base", "head", "verdict", "assumed"),
    [
        ("track_errors", "unit", 0, 1, "slower", True),
        ("track_accuracy", "unit", 90, 80, "slower", False),
        ("track_speed", "frames/s", 100, 50, "slower", False),
        ("track_steady", "unit", 7, 7, "same", False),
    ],
)
def test_a_tracked_number_is_judged_in_its_own_unit(measured, name, unit, base, head, verdict, assumed):
    row = measured[0][name]
    assert (row["unit"], row["base"], row["head"], row["verdict"]) == (unit, base, head, verdict)
    assert any("lower is assumed" in note for note in row["notes"]) == assumed


@pytest.mark.parametrize(("name", "more"), [("mem_table", 8000), ("peakmem_block", 30e6)])
def test_sizes_are_in_bytes(measured, name, more):
    row = measured[0][name]
    assert (row["unit"], row["verdict"]) == ("bytes", "slower")
    assert row["head"] - row["base"] == pytest.approx(more, rel=0.05)
    assert row["notes"][0].startswith("It is worse: ")
    assert ("peak-memory" in offences(Row.model_validate(row))) == name.startswith("peakmem")


def test_a_cache_is_made_once_for_each_side_unless_the_sides_differ(measured):
    assert sum(line.startswith("cache") for line in measured[1]) == 2
    assert sum(line.startswith("drawn") for line in measured[1]) >= 2 * measured[0]["Drawn.time_it"]["pairs"]


def test_the_comment_and_the_terminal_show_every_kind_of_row(measured):
    *_, project = measured
    commit = project.git("rev-parse", "HEAD")
    for style in ("table", "markdown"):
        assert "50.00 frames/s" in project.bench("report", "--commit", commit, "--format", style).stdout


SMALL = """
import clock, lib
timer = clock.read

class Work:
    params = [1, 2]
    def time_it(self, size):
        for _ in range(size * {repeats}):
            lib.work()

def track_seven():
    return 7
track_seven.unit = "ms"
"""


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["-b", r"time_it\(2"], ["all.Work.time_it(2)"]),
        (["seven", "--bench=1"], ["all.Work.time_it(1)", "all.track_seven"]),
        (["perf/suite/all.py"], ["all.Work.time_it(1)", "all.Work.time_it(2)", "all.track_seven"]),
    ],
)
def test_a_run_has_the_selected_benchmarks_under_the_names_and_units_of_asvs_files(tmp_path, arguments, names):
    project = project_with(tmp_path, SMALL.format(repeats=1))
    run = json.loads(project.bench("run", "--format", "json", "--", *arguments).stdout)
    of_asv = {"all.Work.time_it": [[1, 2], [["1", "2"]]], "all.track_seven": [[7], []]}
    file = {"commit_hash": "a" * 40, "version": 2, "result_columns": ["result", "params"], "results": of_asv}
    project.write({"r/m/a.json": json.dumps(file), "r/benchmarks.json": '{"all.track_seven": {"unit": "ms"}}'})
    project.bench("ingest", "r/m/a.json", "--db", "other.db")
    stored = json.loads(project.bench("export", "--format", "json", "--db", "other.db").stdout)
    ours, theirs = ({r["name"]: (r["unit"], r["median"]) for r in each} for each in (run["results"], stored))
    assert ours == {name: theirs[name] for name in names}


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["absent"], "matches none of the suite's 3"),
        (["it(2"], "not a regular expression"),
        (["-x"], "-x is not known"),
    ],
)
def test_a_selection_of_nothing_is_refused(tmp_path, arguments, error):
    project = project_with(tmp_path, SMALL.format(repeats=1), **{"pyproject.toml": "tool.bench.commands.x = 'true'"})
    assert error in project.bench("compare", "--", *arguments, expect=2).stderr


def test_a_shrunk_benchmark_hides_no_slowdown_and_shards_join(tmp_path):
    project = project_with(tmp_path, SMALL.format(repeats=2))
    project.write({**takes(2), "perf/suite/all.py": SMALL.format(repeats=1)})
    for shard in "12":
        project.compare("--shard", f"{shard}/2", "--output", tmp_path / f".git/{shard}.json")
    rows = by_name(json.loads(project.bench("merge", ".git/1.json", ".git/2.json", "--format", "json").stdout))
    assert rows["all.Work.time_it(1)"]["trial"]["change"] == pytest.approx(-0.5)
    assert rows["all.track_seven"]["trial"] is None


def test_bisect_finds_the_commit_also_where_asv_may_not_fork(tmp_path):
    config = '{"benchmark_dir": "suite", "launch_method": "spawn"}'
    project = project_with(tmp_path, SMALL.format(repeats=1), **{"perf/asv.conf.json": config})
    guilty = project.commit(takes(2))
    project.commit({"README.md": "Words."})
    assert guilty in project.bench("bisect", project.first, "HEAD", "--format", "json", "--", "time_it").stdout


def test_raw_code_is_timed_in_a_new_interpreter_on_its_own_side(tmp_path):
    suite = (
        "def timeraw_import():\n    return 'import slow', 'import time; time.sleep(0.05)'\ntimeraw_import.repeat = 3"
    )
    project = project_with(tmp_path, suite, **{"slow.py": "import time; time.sleep(0.01)"})
    project.write({"slow.py": "import time; time.sleep(0.1)"})
    (row,) = project.compare("--threshold", "50%")["rows"]
    assert (row["verdict"], row["reached"], row["clock"]) == ("slower", True, "custom")
    assert 0.008 < 1 / row["base"] < 0.05 < 1 / row["head"]


def test_a_suite_that_the_change_adds_gets_trials(tmp_path):
    project = without_pytest(tmp_path, {})
    project.write({"asv.conf.json": "{}", "benchmarks/__init__.py": SMALL.format(repeats=1), **takes(0.5)})
    row = by_name(project.compare())["Work.time_it(1)"]
    assert (row["verdict"], row["trial"]["verdict"]) == ("added", "faster")


def test_beside_a_suite_for_pytest_it_has_to_be_chosen(tmp_path):
    test = "def test_it(benchmark):\n    benchmark.pedantic(sum, ([1],))"
    project = project_with(tmp_path, SMALL.format(repeats=1), **{"test_it.py": test})
    done = project.bench("run")
    assert "test_it" in done.stdout and "asv suite of perf/asv.conf.json was left out" in done.stderr
    assert "track_seven" in project.bench("run", "--harness", "asv", "--", "seven").stdout


@pytest.mark.parametrize(
    "dodge",
    [
        {"test_it.py": "def test_it(benchmark):\n    benchmark.pedantic(sum, ([1],))"},
        {"pyproject.toml": "[tool.bench]\nharness = 'commands'\ncommands = {x = 'true'}"},
        {"pyproject.toml": "[tool.bench.metrics]\n'track_*' = {unit = 'x', better = 'higher'}"},
        {"perf/suite/__init__.py": "SIZE = 0"},
        {"perf/asv.conf.json": CONFIG.replace("plain", "")},
    ],
    ids=["a pytest suite", "another harness", "a direction", "a package's constant", "a variable"],
)
def test_a_pull_request_cannot_hide_a_worse_number(tmp_path, dodge):
    suite = "import os, lib\nfrom . import SIZE\ndef track_it():\n    return lib.N * SIZE * len(os.environ['FLAVOUR'])"
    files = {
        "perf/suite/__init__.py": "SIZE = 1",
        "lib.py": "N = 0",
        "pyproject.toml": "[tool.bench]\nfail-on = 'slower'",
    }
    project = project_with(tmp_path, suite, **files)
    project.commit({"lib.py": "N = 5", **dodge})
    assert "all.track_it" in project.bench("compare", "HEAD~1", "--pr", "1", expect=1).stderr


def test_a_peak_is_the_benchmarks_own_also_where_asv_may_not_fork(tmp_path):
    suite = "def setup_cache():\n    len(b'x' * 10**8)\ndef peakmem_nothing():\n    pass"
    project = project_with(
        tmp_path, suite, **{"perf/asv.conf.json": '{"benchmark_dir": "suite", "launch_method": "spawn"}'}
    )
    (result,) = json.loads(project.bench("run", "--format", "json").stdout)["results"]
    assert result["max"] < 5e7
