"""Whose settings bind, for each command that has a gate."""

import pytest

from bench_core import Shard, Side
from bench_core.project.event import Event, base_commit, pushed_commit
from bench_core.project.git import Repository
from tests.actions.origin import Trigger
from tests.projects import Project
from tests.stored import make_comparison, make_row

STRICT, LAX = '[tool.bench]\nfail-on = ["slower"]\n', "[tool.bench]\nfail-on = []\n"


@pytest.fixture
def project(tmp_path):
    """A change that takes the gate away."""
    project = Project(tmp_path / "project", {"pyproject.toml": STRICT})
    project.commit({"pyproject.toml": LAX})
    return project


def slower(project, **fields):
    comparison = make_comparison(base=Side(commit=project.first), rows=[make_row("a", -0.5, "slower")], **fields)
    (project.folder / "c.json").write_text(comparison.model_dump_json())
    return "c.json"


def test_merge_goes_by_the_base_in_a_pull_request_and_in_a_merge_queue(project, tmp_path):
    whole, head = Shard(index=1, count=1, rows=1), project.git("rev-parse", "HEAD")
    queue = f"refs/heads/gh-readonly-queue/main/pr-7-{project.first}"
    job = Trigger("merge_group", queue, head, {"merge_group": {"head_ref": queue}}).env(tmp_path)
    job = {name: str(value) for name, value in job.items()} | {"GITHUB_REPOSITORY": "acme/widgets"}
    project.bench("merge", slower(project, shard=whole), expect=0)
    project.bench("merge", slower(project, shard=whole), env=job, expect=1)
    project.bench("merge", slower(project, shard=whole, pr=7), expect=1)


def test_report_goes_by_a_pull_requests_base_unless_told_otherwise(project):
    project.bench("ingest", slower(project, pr=7))
    project.bench("report", "--pr", "7", expect=1)
    project.bench("report", "--pr", "7", "--fail-on", "failed", expect=0)
    project.bench("report", "--pr", "7", "--fail-on", "SLOWER", "--fail-on", "failed", expect=1)


def test_only_what_holds_a_pull_requests_head_goes_by_its_id(project):
    head, repository = project.git("rev-parse", "HEAD"), Repository(project.folder)
    project.commit({})
    on_top, merge = project.commit({}), "5" * 40
    event = Event("pull_request", "acme/widgets", pr=7, head=head, checkout=merge)
    assert {pushed_commit(event, commit, repository) for commit in (None, merge, head, on_top)} == {head}
    project.git("checkout", "--quiet", project.first)
    assert pushed_commit(event, project.first, repository) == project.first
    assert pushed_commit(Event("push", "acme/widgets", head=head, checkout=merge), merge, repository) == merge


def test_a_job_that_merges_main_into_the_head_compares_with_main(project):
    head = project.git("rev-parse", "HEAD")
    project.git("checkout", "--quiet", project.first)
    main = project.commit({"other.txt": "main moved on"})
    project.git("update-ref", "refs/remotes/origin/main", main)
    project.git("checkout", "--quiet", head)
    project.git("merge", "--quiet", "--no-edit", main)
    event = Event("pull_request", "acme/widgets", pr=7, head=head, checkout="5" * 40, base_branch="main")
    assert base_commit(Repository(project.folder), event) == main
