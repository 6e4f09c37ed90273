"""`bench compare --again` and `--only`."""

import json
import sqlite3
from contextlib import closing

import pytest

from bench_core.records import MetricChange, Row, Trial
from bench_core.workflows.again import is_open
from tests.projects import Project, by_test, takes

SUITE = """
from clock import fake, spend
from lib import work

@fake
def test_work(benchmark):
    benchmark(work)

@fake
def test_steady(benchmark):
    benchmark(spend, 1)
"""
WORK = "perf/test_suite.py::test_work"


def stored(project):
    with closing(sqlite3.connect(project.folder / ".bench" / "bench.db")) as database:
        return database.execute("select count(*) from comparisons").fetchone()[0]


def test_the_loop_repeats_the_flagged_rows_until_they_are_mended(tmp_path):
    project = Project(tmp_path, {"perf/test_suite.py": SUITE, "test_suite.py": None})
    assert "no comparison to repeat" in project.bench("compare", "--again", expect=2).stderr
    project.commit(takes(2))
    options = "--pr", "7", "--threshold", "20%", "--fail-on", "slower", "--output", "whole.json"
    whole = project.compare("HEAD~1", *options, "--", "test_suite.py", cwd="perf", expect=1)
    assert (len(whole["rows"]), whole["arguments"]) == (2, ["test_suite.py"])

    project.commit(takes(1.5))
    again = project.compare("--again", expect=1)
    assert [(row["name"], row["change"]) for row in again["rows"]] == [(WORK, pytest.approx(-1 / 3))]
    assert (again["base"]["commit"], again["threshold"], again["arguments"]) == (project.first, 0.2, ["test_suite.py"])
    assert again["pr"] is None
    assert "says nothing about the rest of the suite" in again["notes"][0]

    project.write({"perf/test_suite.py": SUITE.replace("benchmark(work)", "benchmark(lambda: work())")})
    row = by_test(project.compare("--again", "--threshold", "80%"))["test_work"]
    assert (row["verdict"], row["change"]) == ("same", pytest.approx(-1 / 3))
    assert "nothing to repeat" in project.bench("compare", "--again", expect=2).stderr
    assert stored(project) == 1
    assert len(json.loads((tmp_path / "perf" / "whole.json").read_text())["rows"]) == 2


def test_a_selection_leaves_the_other_rows_open_and_an_idle_gate_is_named(tmp_path):
    settings = "[tool.bench]\nmemory = false\nmetrics = {queries = {unit = 'queries'}}"
    project = Project(tmp_path, {"perf/test_suite.py": SUITE, "test_suite.py": None, "pyproject.toml": settings})
    project.write(takes(2))
    whole = project.bench("compare", "HEAD", "--fail-on", "queries")
    assert "No benchmark that was compared has `queries`" in whole.stdout
    assert "bench compare --again" in whole.stderr
    project.compare("HEAD", "--only", "perf/test_suite.py::test_steady")
    (row,) = project.compare("--again")["rows"]
    assert (row["name"], row["mean"]) == (WORK, pytest.approx(1 / row["head"]))


def test_only_takes_whole_names(tmp_path):
    project = Project(tmp_path, {"perf/test_suite.py": SUITE, "test_suite.py": None})
    assert [row["name"] for row in project.compare("--only", WORK, "--only", WORK)["rows"]] == [WORK]
    refused = project.bench("compare", "--only", "test_work", expect=2)
    assert "neither side has a benchmark called 'test_work'" in refused.stderr
    assert not refused.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--again HEAD", "Give no revision"),
        ("--again -- -k x", "Give no revision"),
        ("--again", "cannot be read"),
        ("--only x --shard 1/2", "neither --only nor --again"),
        ("--costs old.json", "needs --shard"),
        ("--costs old.json --shard 1/2", "old.json"),
    ],
)
def test_what_makes_no_sense_is_refused(tmp_path, arguments, cause):
    project = Project(tmp_path, {".bench/last-comparison": "{"})
    assert cause in project.bench("compare", *arguments.split(), expect=2).stderr


def test_a_row_is_open_by_its_time_its_trial_or_a_worse_metric():
    def memory(verdict):
        return {"peak-memory": MetricChange(unit="B", verdict=verdict)}

    def row(verdict="same", **more):
        return Row(name="a", verdict=verdict, change=0, **more)

    assert all(is_open(row(verdict)) for verdict in ("slower", "faster", "unsure", "failed"))
    assert not any(is_open(row(verdict)) for verdict in ("same", "added", "skipped", "incomparable"))
    assert is_open(row(metrics=memory("worse")))
    assert not is_open(row(metrics=memory("same")))
    assert is_open(row(trial=Trial(definition="base", verdict="slower", change=-0.5)))
    assert is_open(row(trial=Trial(definition="base", verdict="same", change=0, metrics=memory("worse"))))
