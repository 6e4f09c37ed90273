"""`bench run --paired` and `bench run A..B`, on real repositories whose clock only `spend` moves."""

import json
import math

import pytest
from pytest import approx

from tests.projects import Project

LIBRARY = """
import os
from clock import spend

def work():
    spend({work} * float(os.environ.get("SLOWNESS", 1)))

def rest():
    spend(float(os.environ.get("SLOWNESS", 1)))
"""
SUITE = """
from clock import fake
from lib import rest, work

@fake
def test_work(benchmark):
    benchmark({call})

@fake
def test_rest(benchmark):
    benchmark(rest)
"""


def takes(seconds):
    return {"lib.py": LIBRARY.format(work=seconds)}


@pytest.fixture
def project(tmp_path):
    settings = "[tool.bench]\nmemory = false\nthreshold = '4%'"
    return Project(tmp_path, {**takes(1), "test_suite.py": SUITE.format(call="work"), "pyproject.toml": settings})


def printed(project, *args, **options):
    return json.loads(project.bench(*args, "--format", "json", **options).stdout)


def ratios(run):
    return {result["name"].partition("::")[2]: result["ratios"] for result in run["results"]}


def history(project):
    (found,) = printed(project, "history", "test_work")
    return found["points"]


def test_a_slowdown_shows_at_once_on_a_machine_that_hides_it(project):
    project.bench("run", env={"SLOWNESS": "1.5"})
    slow = project.commit(takes(1.25))
    run = printed(project, "run", "--paired")
    assert (run["paired"], run["policy"]["threshold"]) == ([project.first], 0.04)
    (of_work,), (of_rest,) = ratios(run)["test_work"], ratios(run)["test_rest"]
    assert (of_work["log"], of_work["flagged"]) == (approx(-math.log(1.25), abs=1e-3), True)
    assert of_rest == {"log": 0, "error": 0, "flagged": False}

    (group,) = printed(project, "shifts")
    (shift,) = group["shifts"]
    assert (group["run"]["commit"], shift["paired"], shift["change"]) == (slow, True, approx(-0.2, abs=1e-3))
    assert "Found in lock step" in project.bench("shifts").stdout
    assert "Level" in project.bench("history", "test_work").stdout
    report = printed(project, "report", "--commit", slow)
    assert report["method"] == "paired"
    kept = {row["verdict"]: (bool(row["times"]), bool(row["metrics"]), row["head"]) for row in report["rows"]}
    assert kept == {"slower": (True, True, approx(0.8)), "same": (False, False, 1)}


def test_a_benchmark_that_is_given_more_work_is_no_slowdown(project):
    project.bench("run")
    project.commit({"test_suite.py": SUITE.format(call="lambda: (work(), work())")})
    (ratio,) = ratios(printed(project, "run", "--paired"))["test_work"]
    assert (ratio["log"], ratio["flagged"]) == (0, False)
    assert printed(project, "shifts") == []


def test_a_benchmark_that_works_again_is_held_against_the_last_commit_at_which_it_worked(project):
    project.bench("run")
    project.commit(takes("1 / 0"))
    project.bench("run", "--paired")
    project.commit(takes(3))
    assert printed(project, "run", "--paired")["paired"][1] == project.first
    (group,) = printed(project, "shifts")
    assert (group["previous"]["commit"], group["shifts"][0]["change"]) == (project.first, approx(-2 / 3, abs=1e-3))


def test_a_run_that_cannot_be_paired_is_stored_and_says_why(project):
    assert "no earlier commit" in project.bench("run", "--paired").stderr
    project.commit({"lib.py": "raise ImportError('broken')"})
    project.commit(takes(1))
    done = project.bench("run", "--paired", "--db", project.folder / ".bench" / "other.db")
    assert "is not paired" in done.stderr
    assert "Stored as run 1" in done.stderr


def test_a_range_is_filled_in_past_a_broken_commit_and_the_checkout_is_left_alone(project):
    second = project.commit(takes(1.0))
    broken = project.commit({"lib.py": "raise ImportError('broken')"})
    last = project.commit(takes(2))
    project.git("switch", "--quiet", "--create", "topic")
    project.write({"lib.py": "work in progress", "notes.txt": "mine"})
    before = project.git("status", "--porcelain", "--branch")

    project.bench("run", f"{project.first}..{second}", "--no-paired")
    done = project.bench("run", f"{project.first}..main")
    assert "lacks 2 of the 3 commits" in done.stderr
    assert f"could not be measured: {broken[:8]}" in done.stderr
    assert f"{second[:8]}..{last[:8]}: 1 benchmark got slower" in done.stderr
    assert project.git("status", "--porcelain", "--branch") == before
    assert (project.folder / "lib.py").read_text() == "work in progress"
    points = history(project)
    assert [(each["commit"], each["branch"], each["dirty"]) for each in points] == [
        (second, "main", False),
        (last, "main", False),
    ]
    assert points[1]["shift"] == approx(-0.5, abs=1e-3)
    assert "lacks 0 of the 1 commit" in project.bench("run", f"{broken}..{last}").stderr
    assert "lacks 1 of the 2 commits" in project.bench("run", f"..{second}", "--no-paired").stderr
    assert "needs 6" not in project.bench("shifts").stderr
    assert f"bench run --paired {last[:8]}~1..{last[:8]}" in project.bench("delete", last).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["benchmarks"], "Arguments for pytest go after --"),
        (["HEAD...main"], "not a range"),
        (["nowhere..main"], "'nowhere' is not a commit"),
        (["main..main"], "holds no commit"),
        (["main..", "--pr", "3"], "for a single run"),
    ],
)
def test_a_bad_range_is_refused(project, arguments, cause):
    assert cause in project.bench("run", *arguments, expect=2).stderr


def test_a_detached_commit_joins_the_history_only_if_it_is_the_default_branchs_own(project):
    project.git("switch", "--quiet", "--create", "topic")
    brought_in = project.commit(takes(3))
    project.git("switch", "--quiet", "main")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "topic")
    for commit in (project.first, brought_in):
        project.git("switch", "--quiet", "--detach", commit)
        project.bench("run")
    assert [point["commit"] for point in history(project)] == [project.first]
