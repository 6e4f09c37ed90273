from dataclasses import replace
from types import SimpleNamespace

import pytest

from bench_core.errors import BenchError
from bench_core.project.event import base_commit, read_event
from bench_core.project.git import Repository
from bench_core.records import Result, Run
from tests.actions.origin import Origin, Trigger, finished, git
from tests.github_server import REPOSITORY

SHA, HEAD = "5" * 40, "4" * 40
QUEUE = f"refs/heads/gh-readonly-queue/main/pr-7-{HEAD}"


def pull(repository, branch, name="pull_request", ref="refs/pull/7/merge"):
    head = {"sha": HEAD, "ref": branch, "repo": repository and {"full_name": repository}}
    return Trigger(name, ref, SHA, {"pull_request": {"number": 7, "head": head, "base": {"ref": "main"}}})


def test_there_is_no_event_outside_actions():
    assert read_event({"GITHUB_REPOSITORY": REPOSITORY, "GITHUB_EVENT_NAME": ""}) is None


def test_an_unreadable_event_is_named(tmp_path):
    env = pull(REPOSITORY, "feature").env(tmp_path)
    (tmp_path / "event.json").write_text("{")
    with pytest.raises(BenchError, match="GITHUB_EVENT_PATH"):
        read_event(env)


@pytest.mark.parametrize(
    ("trigger", "pr", "branch", "head", "mainline"),
    [
        (Trigger("push", "refs/heads/main", SHA, {}), None, "main", SHA, True),
        (Trigger("schedule", "refs/heads/trunk", SHA, {"repository": None}), None, "trunk", SHA, True),
        (Trigger("push", "refs/heads/master", SHA, {}), None, "master", SHA, False),
        (Trigger("push", "refs/tags/main", SHA, {}), None, "refs/tags/main", SHA, False),
        (pull(REPOSITORY, "feature"), 7, "feature", HEAD, False),
        (pull(REPOSITORY, "feature", ref="refs/heads/main"), 7, "feature", HEAD, False),
        (pull("guest/widgets", "main"), 7, "guest:main", HEAD, False),
        (pull(None, "main"), 7, "unknown:main", HEAD, False),
        (finished(HEAD, repository="guest/widgets", branch="main"), None, "guest:main", HEAD, False),
        (finished(HEAD, repository=REPOSITORY, branch="main"), None, "acme:main", HEAD, False),
        (finished(HEAD, repository=REPOSITORY, branch="main", event="push"), None, "main", HEAD, True),
        (
            Trigger("merge_group", QUEUE, SHA, {"merge_group": {"head_ref": QUEUE}}),
            None,
            QUEUE[11:],
            SHA,
            False,
        ),
    ],
)
def test_only_the_default_branchs_own_runs_are_its_history(tmp_path, trigger, pr, branch, head, mainline):
    event = read_event(trigger.env(tmp_path))
    results = [Result(name="a", median=1)]
    run = Run(pr=event.pr, branch=event.branch, default_branch=event.default_branch, results=results)
    assert (event.project, event.pr, event.branch, event.head) == (REPOSITORY, pr, branch, head)
    assert run.mainline is mainline


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """`feature` left main at `fork`. `caught-up` left there too, and has merged `middle` since."""
    origin = Origin(tmp_path_factory.mktemp("history") / "origin", {"main.txt": "0"})
    fork = origin.commit("main", {"main.txt": "1"})
    for branch in ("feature", "feature", "caught-up"):
        origin.commit(branch, {"feature.txt": origin.tip("HEAD")})
    middle = origin.commit("main", {"main.txt": "2"})
    git(origin.folder, "branch", "--force", "caught-up", origin.merge("caught-up", "main"))
    return SimpleNamespace(origin=origin, fork=fork, middle=middle, tip=origin.commit("main", {"main.txt": "3"}))


@pytest.fixture(params=[1, 0], ids=["depth 1", "whole"])
def base(request, history, tmp_path):
    def find(trigger, commit=None):
        clone = history.origin.check_out(tmp_path / "clone", commit or trigger.sha, request.param)
        found = base_commit(Repository(clone), read_event(trigger.env(tmp_path)))
        assert found is None or git(clone, "show", f"{found}:main.txt")
        return found

    return find


def test_a_merge_commit_is_compared_with_its_first_parent(history, base):
    assert base(history.origin.pull_request(7, "feature")) == history.tip


def test_a_plain_head_is_not_blamed_for_lacking_what_main_gained_since(history, base):
    assert base(history.origin.pull_request(7, "feature"), history.origin.tip("feature")) == history.fork


def test_a_head_that_merged_main_is_not_taken_for_githubs_merge_commit(history, base):
    assert base(history.origin.pull_request(8, "caught-up"), history.origin.tip("caught-up")) == history.middle


def test_a_push_to_main_is_compared_with_where_main_was(history, base):
    assert base(Trigger("push", "refs/heads/main", history.tip, {"before": history.fork})) == history.fork


@pytest.mark.parametrize("before", ["0" * 40, "9" * 40], ids=["new branch", "gone"])
def test_a_push_to_main_with_no_earlier_tip_is_compared_with_its_parent(history, base, before):
    assert base(Trigger("push", "refs/heads/main", history.tip, {"before": before})) == history.middle


def test_the_first_commit_has_no_base(history, base):
    assert base(Trigger("push", "refs/heads/main", history.origin.root, {"before": "0" * 40})) is None


def test_a_push_to_another_branch_is_compared_with_the_merge_base(history, base):
    payload = {"before": history.origin.tip("feature~1")}
    assert base(Trigger("push", "refs/heads/feature", history.origin.tip("feature"), payload)) == history.fork


def test_a_merge_group_is_compared_with_the_entry_before_it(history, base):
    payload = {"merge_group": {"head_ref": QUEUE, "base_sha": history.fork}}
    assert base(Trigger("merge_group", QUEUE, history.origin.tip("feature"), payload)) == history.fork


def test_pull_request_target_is_refused_because_it_checks_out_the_base(history, base):
    with pytest.raises(BenchError, match="no change to measure"):
        base(replace(pull(REPOSITORY, "feature", "pull_request_target"), sha=history.tip))


def test_a_base_that_cannot_be_fetched_says_how_to_check_out(history, tmp_path):
    trigger = history.origin.pull_request(7, "feature")
    clone = history.origin.check_out(tmp_path / "clone", trigger.sha)
    git(clone, "remote", "set-url", "origin", str(tmp_path / "nowhere"))
    with pytest.raises(BenchError, match="fetch-depth: 0"):
        base_commit(Repository(clone), read_event(trigger.env(tmp_path)))
