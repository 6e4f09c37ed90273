"""The metrics that the timed pairs give: the first call, and the numbers that a suite declares."""

import json

import pytest

from tests.projects import Project, by_test

SETTINGS = """
[tool.bench]
memory = false
fail-on = ["gated"]

[tool.bench.metrics]
queries = {unit = "queries", exact = true}
score = {unit = "points", better = "higher"}
others = {unit = "things"}
gated = {unit = "things"}
elsewhere = {unit = "things"}
"""
LIBRARY = """
import os, random
from clock import spend

loaded = []

def lazy():
    if not loaded:
        loaded.append(spend({loading}))
    spend(0.001)

def work():
    spend(0.001)

def noisy(level):
    return level * random.Random(os.urandom(8)).uniform(0.999, 1.001)

def numbers():
    return {numbers}
"""
SUITE = """
import pytest
import lib
from clock import fake

@fake
def test_lazy(benchmark):
    benchmark(lib.lazy)

@fake
@pytest.mark.parametrize("case", ["from_zero", "tenth", "equal", "lower", "higher", "nan", "dropped", "inexact"])
def test_reports(benchmark, case):
    benchmark(lib.work)
    benchmark.extra_info.update(lib.numbers()[case])
"""
BASE = """dict(
    from_zero={"queries": 0}, tenth={"queries": 1000}, equal={"queries": 7, "score": noisy(100), "other": 1},
    lower={"score": noisy(100)}, higher={"score": noisy(100)}, nan={"score": 1.0}, dropped={"queries": 1},
    inexact={"queries": noisy(10)})"""
HEAD = """dict(
    from_zero={"queries": 500}, tenth={"queries": 1100}, equal={"queries": 7, "score": noisy(100), "other": 2},
    lower={"score": noisy(80)}, higher={"score": noisy(120)}, nan={"score": float("nan")}, dropped={},
    inexact={"queries": noisy(10)})"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {"pyproject.toml": SETTINGS, "test_suite.py": SUITE, "lib.py": LIBRARY.format(loading=0.05, numbers=BASE)}
    project = Project(tmp_path_factory.mktemp("metrics"), files)
    project.write({"lib.py": LIBRARY.format(loading=0.55, numbers=HEAD)})
    return project


@pytest.fixture(scope="module")
def compared(project):
    """Worse metrics do not fail a gate that does not name them."""
    return project.compare("--fail-on", "slower")


def test_half_a_second_more_in_the_first_call_is_worse_while_the_time_is_the_same(compared):
    rows = by_test(compared)
    first = rows["test_lazy"]["metrics"]["first-call"]
    assert (rows["test_lazy"]["verdict"], first["verdict"]) == ("same", "worse")
    assert (first["base"], first["head"]) == pytest.approx((0.05, 0.55))
    assert rows["test_reports[equal]"]["metrics"]["first-call"]["verdict"] == "same"


@pytest.mark.parametrize(
    ("case", "name", "verdict", "base", "head"),
    [
        ("from_zero", "queries", "worse", 0, 500),
        ("tenth", "queries", "worse", 1000, 1100),
        ("equal", "queries", "same", 7, 7),
        ("equal", "score", "same", 100, 100),
        ("lower", "score", "worse", 100, 80),
        ("higher", "score", "better", 100, 120),
        ("nan", "score", "worse", 1, None),
        ("dropped", "queries", "unsure", 1, None),
        ("inexact", "queries", "unsure", 10, 10),
    ],
)
def test_a_declared_number_is_judged(compared, case, name, verdict, base, head):
    found = by_test(compared)[f"test_reports[{case}]"]["metrics"][name]
    assert (found["verdict"], found["base"]) == (verdict, pytest.approx(base, rel=0.01))
    assert found["head"] == (head and pytest.approx(head, rel=0.01))


def test_only_declared_numbers_count_and_one_that_is_missed_is_noted(compared):
    assert set(by_test(compared)["test_reports[equal]"]["metrics"]) == {"first-call", "queries", "score"}
    assert [note for note in compared["notes"] if note.startswith("No benchmark")] == [
        "No benchmark that was compared has `others` in its extra_info. Did you mean `other`?",
        "No benchmark that was compared has `gated` in its extra_info.",
    ]


def test_a_named_metric_fails_the_gate(project):
    assert "queries" in project.bench("compare", "--fail-on", "queries", "--", "-k", "tenth", expect=1).stderr


def test_a_run_stores_them(project, tmp_path):
    project.bench("run", "--output", tmp_path / "run.json", "--", "-k", "lazy or tenth")
    lazy, tenth = (result["metrics"] for result in json.loads((tmp_path / "run.json").read_text())["results"])
    assert lazy["first-call"]["value"] == pytest.approx(0.55)
    assert (tenth["queries"]["value"], tenth["queries"]["exact"]) == (1100, True)
