"""`bench compare`, `merge`, `run` and `bisect`, as a user runs them."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench_core.workflows.bisect import narrow
from tests.projects import SUITE, Project, by_test, takes

THREE = """
import pytest
from clock import fake
from lib import work

@fake
@pytest.mark.parametrize("name", ["noisy", "wide", "[bold]x"])
def test_work(benchmark, name):
    benchmark(work)
"""
PROFILED = """
import time
from clock import spend

def unchanged():
    spend(1)

def grew():
    {}

def work():
    unchanged()
    grew()
"""
MUTE = '[tool.bench]\nfail-on = ["slower"]\nmute = ["*[noisy]", "*x]"]\nthresholds = {"*[wide]" = "150%"}'


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".bench" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_a_slowdown_is_found_explained_and_stored_without_touching_the_checkout(tmp_path):
    project = Project(tmp_path, {"lib.py": PROFILED.format("pass")})
    project.write({"lib.py": PROFILED.format("spend(0.25); time.sleep(0.005)"), "staged.txt": "x"})
    project.git("add", "staged.txt")
    before = snapshot(tmp_path)
    comparison = project.compare("--pr", "7", "--fail-on", "slower", expect=1)
    assert snapshot(tmp_path) == before
    assert ".bench" not in project.git("status", "--porcelain")

    assert [comparison[key] for key in ("schema", "method", "threshold", "testbed", "pr")] == [
        1,
        "paired",
        0.05,
        "cpu",
        7,
    ]
    assert (comparison["base"]["commit"], comparison["head"]["dirty"]) == (project.first, True)
    assert {verdict: count for verdict, count in comparison["counts"].items() if count} == {"slower": 1}
    (row,) = comparison["rows"]
    assert [row[key] for key in ("base", "head", "change", "mean")] == pytest.approx([1, 0.8, -0.2, 1.25])
    assert row["low"] < row["change"] < row["high"] < -0.05
    assert [row["hotspots"][0][key] for key in ("function", "file", "line")] == ["grew", "lib.py", 8]
    assert json.loads(project.bench("report", "--pr", "7", "--format", "json").stdout) == comparison
    table = project.bench("report", "--pr", "7").stdout
    assert all(text in table for text in ("-20.0%", "slower", "grew (lib.py:8)", "1 benchmark: 1 slower"))


def test_a_branch_is_not_blamed_for_lacking_a_later_speed_up(tmp_path):
    project = Project(tmp_path)
    project.commit(takes(0.8))
    project.git("switch", "--create", "feature", project.first)
    project.commit({"README": "words"})
    comparison = project.compare()
    assert (comparison["base"]["commit"], comparison["head"]["branch"]) == (project.first, "feature")
    assert comparison["rows"][0]["verdict"] == "same"


def test_two_comparisons_run_in_one_repository_at_once(tmp_path):
    project = Project(tmp_path)
    heads = [project.commit(takes(2)), project.commit(takes(0.5))]
    with ThreadPoolExecutor() as pool:
        comparisons = list(pool.map(lambda head: project.compare(project.first, head), heads))
    assert [comparison["rows"][0]["change"] for comparison in comparisons] == pytest.approx([-0.5, 1])


def test_mutes_and_thresholds_spare_the_gate_unless_a_pull_request_brings_them(tmp_path):
    project = Project(tmp_path, {"test_suite.py": THREE, "pyproject.toml": '[tool.bench]\nfail-on = ["slower"]'})
    project.write({**takes(2), "pyproject.toml": MUTE})
    table = project.bench("compare").stdout
    assert table.count("slower (muted)") == 2
    assert "test_work[[bold]x]" in table
    assert "2 slower, 0 faster, 0 unsure, 1 same" in table
    comparison = project.compare("--pr", "1", expect=1)
    assert [(row["verdict"], row["muted"]) for row in comparison["rows"]] == [("slower", False)] * 3
    assert "edits [tool.bench]" in comparison["notes"][0]


def test_settings_give_the_arguments_and_the_set_up_from_any_folder(tmp_path):
    settings = '[tool.bench]\npytest-args = ["perf"]\nsetup = "touch built.py"\nproject = "a/b"\ntestbed = "arm"'
    project = Project(
        tmp_path, {"pyproject.toml": settings, "perf/test_p.py": f"import built\n{SUITE}", "docs/page": ""}
    )
    comparison = project.compare(cwd="docs")
    assert [row["name"] for row in comparison["rows"]] == ["perf/test_p.py::test_work"]
    assert (comparison["project"], comparison["testbed"]) == ("a/b", "arm")


def test_paths_in_the_settings_start_at_their_file_wherever_bench_is_started(tmp_path):
    files = {
        "part/pyproject.toml": '[tool.bench]\nsetup = "touch py/built.py"\nimport-roots = "py"\npython = "bin/py"',
        "part/py/other.py": "",
        "part/perf/test_p.py": f"import built\n{SUITE}",
        "part/bin/py": f'#!/bin/sh\nexec "{sys.executable}" "$@"',
        ".gitignore": "bin",
    }
    project = Project(tmp_path, files)
    (tmp_path / "part/bin/py").chmod(0o755)
    assert "test_p.py::test_work" in project.bench("run", cwd="part/perf").stdout


def test_shards_cover_the_suite_once_and_merge_only_when_complete(tmp_path):
    project = Project(tmp_path / "project", {"test_suite.py": THREE})
    project.commit(takes(2))
    files = [project.folder / "1.json", project.folder / "2.json"]
    shards = [project.compare("HEAD~1", "--shard", f"{i}/2", "--output", file) for i, file in enumerate(files, 1)]
    assert [(len(shard["rows"]), shard["shard"]["rows"]) for shard in shards] == [(2, 3), (1, 3)]
    merged = json.loads(project.bench("merge", *files, "--format", "json", "--fail-on", "slower", expect=1).stdout)
    assert (merged["counts"]["slower"], merged["shard"]) == (3, None)
    assert json.loads(project.bench("report", "--commit", "HEAD", "--format", "json").stdout) == merged

    proposed = [tmp_path / "pr-1.json", tmp_path / "pr-2.json"]
    gated = project.commit({"pyproject.toml": '[tool.bench]\nfail-on = "slower"'})
    project.commit({"pyproject.toml": None})
    for file, shard in zip(proposed, shards, strict=True):
        file.write_text(json.dumps({**shard, "pr": 5, "base": {"commit": gated}}))
    assert "3 benchmarks slower.\n  test_suite.py::test_work[" in project.bench("merge", *proposed, expect=1).stderr

    assert "shard 2/2 is missing" in project.bench("merge", files[0], expect=2).stderr
    other = tmp_path / "other.json"
    for content, cause in [
        (shards[0], "both shard 1"),
        ({**shards[1], "base": {"commit": "abc"}}, "the base commit is abc"),
        (merged, "is not a shard"),
    ]:
        other.write_text(json.dumps(content))
        assert cause in project.bench("merge", files[0], other, expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "'nowhere' is not a commit"),
        (["test_suite.py::test_work"], "for pytest go after --"),
        (["--shard", "3/2"], "I from 1 to N"),
        (["--fail-on", "worse"], "'worse' is not a verdict"),
        (["--threshold", "5"], "ambiguous"),
        (["--output", "no/such/file.json"], "cannot be written"),
    ],
)
def test_bad_input_is_refused_before_measuring(tmp_path, arguments, cause):
    error = Project(tmp_path).bench("compare", *arguments, expect=2).stderr
    assert cause in error
    assert "Preparing" not in error


def test_runs_are_stored_and_a_branch_s_run_is_judged_against_its_base(tmp_path):
    project = Project(tmp_path)
    run = json.loads(project.bench("run", "--format", "json").stdout)
    assert (run["commit"], run["branch"], run["results"][0]["median"]) == (project.first, "main", 1)
    project.git("switch", "--create", "feature")
    project.commit(takes(10))
    assert "10.00 s" in project.bench("run", "--pr", "3", "--fail-on", "slower", expect=1).stdout
    row = by_test(json.loads(project.bench("report", "--pr", "3", "--format", "json").stdout))["test_work"]
    assert (row["verdict"], row["change"]) == ("slower", pytest.approx(-0.9))


def test_a_muted_failure_does_not_fail_a_run(tmp_path):
    broken = "\ndef test_muted(benchmark): 1 / 0\ndef test_loud(benchmark): 1 / 0"
    project = Project(tmp_path, {"test_suite.py": SUITE + broken, "pyproject.toml": 'tool.bench.mute = "*muted"'})
    error = project.bench("run", "--fail-on", "failed", expect=1).stderr
    assert error.endswith("The gate failed: 1 benchmark failed.\n  test_suite.py::test_loud\n")


def test_run_needs_no_repository_but_compare_does(tmp_path):
    project = Project(tmp_path)
    (tmp_path / ".git" / "config").write_text("[broken")
    assert "bad config" in project.bench("run", expect=2).stderr
    (tmp_path / ".git").rename(tmp_path / ".not-git")
    assert "test_work" in project.bench("run", "--format", "markdown").stdout
    assert "needs a git repository" in project.bench("compare", expect=2).stderr


def test_bisect_steps_over_broken_commits_and_into_a_merged_branch(tmp_path):
    project = Project(tmp_path)
    project.git("switch", "--create", "topic")
    culprit = project.commit(takes(2), "Do it twice")
    project.commit({"notes": "1"})
    project.git("switch", "main")
    project.commit({"conftest.py": "broken("})
    project.commit({"conftest.py": None})
    project.git("merge", "--no-ff", "--message=Merge", "topic")
    done = project.bench("bisect", project.first, "HEAD", "--format", "json")
    comparison = json.loads(done.stdout)
    assert (comparison["base"]["commit"], comparison["head"]["commit"]) == (project.first, culprit)
    assert comparison["notes"] == [f"The first slow commit is {culprit} Do it twice"]
    assert "nothing is slower" in project.bench("bisect", project.first, "HEAD^", expect=2).stderr
    assert "must be an ancestor" in project.bench("bisect", "HEAD", project.first, expect=2).stderr


def test_bisect_names_every_suspect_when_the_culprit_may_not_run(tmp_path):
    later = SUITE.replace("benchmark(work)", "benchmark(lambda: [work() for _ in range({})])")
    later = later.replace("from lib import work", "from clock import spend\nwork = lambda: spend(1)")
    project = Project(tmp_path, {"test_later.py": later.format(1)})
    broken = project.commit({"lib.py": "broken("}, "Break it")
    slow = project.commit(takes(2), "Mend it")
    project.commit({"test_later.py": later.format(3)})
    done = project.bench("bisect", project.first, "HEAD")
    assert f"not explain test_later.py::test_work. Search on with: bench bisect {slow[:8]} HEAD" in done.stdout
    assert "does not run; stepping over it" in done.stderr
    assert f"is {slow} Mend it, or one of those just before it that do not run: {broken} Break it" in done.stdout


@pytest.mark.parametrize(
    ("states", "expected"),
    [("gs", (0, 1)), ("gggsss", (2, 3)), ("g?g??gs", (5, 6)), ("gg??ss", (1, 4)), ("gs???s", (0, 1))],
)
def test_the_search_narrows_to_neighbours_but_for_commits_that_do_not_run(states, expected):
    assert narrow(states, {"g": False, "s": True, "?": None}.get) == expected
