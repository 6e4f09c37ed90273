"""The real workflow and action files, run against a local origin, API server and dashboard."""

import json

import httpx2
import pytest

from bench_core import read_comparison
from tests.actions.origin import Origin, Trigger, finished, git
from tests.actions.runner import ROOT
from tests.bench_core.report.rendered import parse
from tests.cli import bench
from tests.github_server import BOT, REPOSITORY, TOKEN
from tests.server import live_server

OURS = ROOT / ".github" / "workflows"
RELEASED = ROOT / "tests" / "actions" / "released"
DEPENDABOT = "dependabot[bot]"
FORK = "guest/widgets"
NAME = "bench_suite/test_work.py::test_work"
PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "widgets"
version = "1"
optional-dependencies = { suite = [] }

[tool.pytest.ini_options]
markers = ["compiled"]

[tool.bench]
pytest-args = ["bench_suite"]
threshold = "50%"
fail-on = ["slower"]
"""
SUITE = """\
import os

import widgets


def test_work(benchmark):
    assert not os.environ.get("GITHUB_TOKEN") and not os.environ.get("BENCH_TOKEN")
    benchmark(widgets.work)
"""
OTHERS = """\
import time


def test_dear(benchmark):
    benchmark(time.sleep, 0.02)


def test_light(benchmark):
    benchmark(sum, range(1000))
"""


def costing(steps):
    return {"src/widgets/__init__.py": f"def work():\n    return sum(range({steps}))\n"}


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    with live_server(tmp_path_factory.mktemp("dashboard")) as server:
        yield server


@pytest.fixture
def uploads(dashboard):
    return {
        "variables": {"BENCH_SERVER": dashboard.url},
        "secrets": {"BENCH_TOKEN": dashboard.token(REPOSITORY)},
    }


@pytest.fixture
def origin(tmp_path):
    files = {"pyproject.toml": PYPROJECT, "bench_suite/test_work.py": SUITE, **costing(1000)}
    return Origin(tmp_path / "origin", {**files, "constraints.txt": "", ".gitignore": "__pycache__/\n"})


def only_comment(github, number):
    (comment,) = github.comments
    assert (comment["issue"], comment["user"]["login"]) == (number, BOT)
    return parse(comment["body"])


def from_init(origin, *options):
    """The folder of the workflows that `bench init` writes. They are committed to main."""
    bench("init", "--no-check", "--action", "acme/rlcore-bench@v1", *options, cwd=origin.folder)
    origin.commit("main", {"later.txt": "main moves on"})
    return origin.folder / ".github" / "workflows"


def test_a_pull_request_its_labels_and_its_second_push(runner, origin, github, dashboard, uploads, monkeypatch):
    workflow = OURS / "bench-pull-request.yml"
    first = origin.commit("feature", {**costing(30_000), "pyproject.toml": PYPROJECT + 'mute = ["*"]\n'})
    base = origin.commit("main", {"later.txt": "main moves on"})
    github.open_pull(7, first)
    run = runner.run(workflow, origin.pull_request(7, "feature"), origin, github)

    assert run.failures == {"compare cpu": ["Gate"]}, run.log
    for page in (only_comment(github, 7), parse(run.jobs["compare cpu"].summary)):
        assert page.all("h3")[0].text().startswith("CPU benchmarks: 1 slower")
        assert {first[:8], "feature", base[:8], NAME} <= {code.text() for code in page.all("code")}
        assert "dashboard" not in page.text()
    assert TOKEN not in run.log
    done = finished(first, repository=REPOSITORY, branch="feature", id=run.id)
    assert runner.run(OURS / "bench-comment.yml", done, origin, github).jobs == {}

    # A label's event has a newer merge commit, whose parent is not the base that was measured.
    origin.commit("main", {"later.txt": "and on"})
    for action, labels, failures in (("labeled", ["accept-slowdown"], {}), ("unlabeled", [], run.failures)):
        github.open_pull(7, first, labels=labels)
        again = runner.run(workflow, origin.pull_request(7, "feature", action=action), origin, github)
        assert (list(again.jobs), again.failures) == (["plan", "compare cpu"], failures), again.log
        assert "accept-slowdown" in again.log and f"/actions/runs/{run.id})" in again.jobs["compare cpu"].summary
        assert not again.jobs["compare cpu"].opened_cache
    assert github.sent("PATCH") == []

    # This label's run has taken the place of the push's, which was still waiting. The first commit's result is no use.
    comment_id, second = github.comments[0]["id"], origin.commit("feature", costing(10))
    github.open_pull(7, second)
    monkeypatch.setattr(runner, "storage_full", True)
    run = runner.run(workflow, origin.pull_request(7, "feature", action="labeled"), origin, github, **uploads)

    assert run.failures == {}, run.log
    page = only_comment(github, 7)
    assert github.comments[0]["id"] == comment_id
    assert page.all("h3")[0].text().startswith("CPU benchmarks: 1 faster")
    assert second[:8] in page.text() and first[:8] not in page.text()
    assert [(c.base, c.head) for c in dashboard.store.comparisons(REPOSITORY, pr=7)] == [(origin.tip(), second)]

    # Once measuring this commit has failed, no label brings back the result that passed, or passes without one.
    for action, lost in (("reopened", "measure cpu"), ("labeled", "plan")):
        run = runner.run(workflow, origin.pull_request(7, "feature", action=action), origin, github, lose=[lost])
        assert run.failures == {lost: ["Set up job"], "compare cpu": ["Gate"]}, run.log
    assert "no whole result for this commit" in run.jobs["compare cpu"].summary


def test_a_forks_shards_make_one_comment_once_all_are_there(runner, origin, github, dashboard, uploads):
    origin.commit("main", {"bench_suite/test_other.py": OTHERS})
    workflows = from_init(origin, "--shards", "2")
    push = Trigger("push", "refs/heads/main", tip := origin.tip(), {"before": origin.root})
    history = runner.run(workflows / "bench-default-branch.yml", push, origin, github, **uploads)

    assert history.failures == {}, history.log
    (summary,) = dashboard.store.runs(REPOSITORY, mainline=True)
    stored = dashboard.store.run(summary.id)
    assert (stored.commit, stored.ancestors[-1], stored.dirty) == (tip, origin.root, False)
    assert [result.status for result in stored.results] == ["measured"] * 3
    assert stored.paired == (origin.root,) and github.issues == []

    head = origin.commit("theirs", costing(30_000))
    github.open_pull(8, head, repository=FORK, branch="main")
    trigger = origin.pull_request(8, "theirs", repository=FORK, name="main")
    run = runner.run(workflows / "bench-pull-request.yml", trigger, origin, github, lose=["measure 2"], **uploads)

    assert run.failures == {"measure 2": ["Set up job"], "compare": ["Gate"]}, run.log
    assert "shard 2/2 is missing" in run.log and not (runner.artifacts(run.id) / "bench-cpu").exists()

    # The costs are gone from the cache by the time that the lost shard runs again.
    runner.cache.entries = [(*place, "evicted") for *place, _ in runner.cache.entries]
    runner.attempt(run)

    assert run.failures == {"compare": ["Gate"]}, run.log
    assert "1 slower" in run.jobs["compare"].summary and "::warning::" not in run.log
    assert github.comments == [] and dashboard.store.comparisons(REPOSITORY, pr=8) == []
    # By name alone, the dear one would share its shard.
    shards = sorted(runner.artifacts(run.id).glob("*/shard-*.json"))
    assert [[row.name.rpartition("::")[2] for row in read_comparison(path).rows] for path in shards] == [
        ["test_dear"],
        ["test_light", "test_work"],
    ]

    artifact = runner.artifacts(run.id) / "bench-cpu" / "comparison.json"
    artifact.write_text(json.dumps({**json.loads(artifact.read_text()), "project": "other", "testbed": "gpu"}))
    done = finished(head, repository=FORK, branch="main", sha=tip, id=run.id)
    relay = runner.run(workflows / "bench-comment.yml", done, origin, github, **uploads)

    assert relay.failures == {}, relay.log
    assert git(relay.jobs["comment cpu"].folder / "workspace", "rev-list", "--all", "HEAD") == tip
    page = only_comment(github, 8)
    assert page.all("h3")[0].text().startswith("CPU benchmarks: 1 slower")
    link = f"{dashboard.url}/pulls/8?project=acme%2Fwidgets&testbed=cpu"
    assert link in [anchor.attributes["href"] for anchor in page.all("a")]
    shown = httpx2.get(link, timeout=60).raise_for_status().text
    assert "test_work" in shown and head[:8] in shown
    (stored,) = dashboard.store.comparisons(REPOSITORY, pr=8)
    assert (stored.branch, stored.counts["slower"], sum(stored.counts.values())) == ("guest:main", 1, 3)
    assert head not in [each.commit for each in dashboard.store.runs(REPOSITORY, mainline=True)]

    github.open_pull(8, head, repository=FORK, branch="main", labels=["accept-slowdown"])
    trigger = origin.pull_request(8, "theirs", repository=FORK, name="main", action="labeled")
    run = runner.run(workflows / "bench-pull-request.yml", trigger, origin, github)
    assert (list(run.jobs), run.failures) == (["plan", "compare"], {}), run.log
    assert "accepts the slowdown" in run.log

    # That run measured nothing, so the trusted job has nothing to say.
    github.requests.clear()
    done = finished(head, repository=FORK, branch="main", sha=tip, id=run.id)
    relay = runner.run(workflows / "bench-comment.yml", done, origin, github)
    assert (list(relay.jobs), relay.failures, github.requests) == (["comment cpu"], {}, []), relay.log


def test_the_released_workflows_write_dependabots_comment_once(runner, origin, github, dashboard, uploads):
    origin.commit("main", {"pyproject.toml": PYPROJECT + 'setup = "echo built > built.txt"\n'})
    head = origin.commit("bump", costing(30_000))
    github.open_pull(9, head, branch="bump")
    trigger = origin.pull_request(9, "bump", author=DEPENDABOT)
    run = runner.run(RELEASED / "bench-pull-request.yml", trigger, origin, github, actor=DEPENDABOT, **uploads)

    assert run.failures == {"compare": ["Gate"]}, run.log
    assert only_comment(github, 9).all("h3")[0].text().startswith("CPU benchmarks: 1 slower")
    assert dashboard.store.comparisons(REPOSITORY, pr=9) == []

    done = finished(head, repository=REPOSITORY, branch="bump", actor=DEPENDABOT, sha=origin.tip(), id=run.id)
    relay = runner.run(RELEASED / "bench-comment.yml", done, origin, github, **uploads)

    assert relay.failures == {}, relay.log
    assert (len(github.sent("POST")), github.sent("PATCH")) == (1, [])
    assert [each.head for each in dashboard.store.comparisons(REPOSITORY, pr=9)] == [head]
