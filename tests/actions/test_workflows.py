"""What must hold of every workflow, ours and those that `bench init` writes."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from bench_core.github.scaffold import Plan, workflows
from tests.actions.expressions import expand, holds
from tests.actions.origin import finished, git
from tests.actions.runner import ROOT, load, matrices
from tests.github_server import REPOSITORY
from tests.programs import require

ACTION = load(ROOT / "action.yml")
PLAN = Plan("acme/rlcore-bench@v1", "release+1", "3.12", 'pip install -e ".[a]"\necho ready', "my lib: 1")


@pytest.fixture(scope="module", params=["ours", "from init"])
def folder(request, tmp_path_factory):
    if request.param == "ours":
        return ROOT / ".github" / "workflows"
    root = tmp_path_factory.mktemp("repository")
    git(root, "init", "--quiet")
    (root / ".github" / "workflows").mkdir(parents=True)
    for name, text in workflows(PLAN).items():
        (root / ".github" / "workflows" / name).write_text(text)
    return root / ".github" / "workflows"


def test_actionlint_passes(folder):
    command = [require("actionlint"), *folder.iterdir()]
    done = subprocess.run(command, cwd=folder.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_passes_on_the_steps_of_the_action(tmp_path):
    """It reads only workflows, so the action's steps and inputs are wrapped in one."""
    text = (ROOT / "action.yml").read_text().partition("  using: composite\n")[2]
    inputs = ", ".join(f"{name}: {{type: string}}" for name in ACTION["inputs"])
    steps = "".join(f"  {line}" for line in text.splitlines(keepends=True))
    header = f"on: {{workflow_call: {{inputs: {{{inputs}}}}}}}\njobs:\n  action:\n    runs-on: ubuntu-latest\n"
    (tmp_path / "wrapped.yml").write_text(header + steps)
    done = subprocess.run([require("actionlint"), "wrapped.yml"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def prepare(folder, event, minor=11):
    """Run the action's first step where `python3` claims to be 3.`minor`. Gives its status and outputs."""
    pretence = f"import sys; sys.version_info = (3, {minor}, 0); exec(sys.argv[-1])"
    (folder / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -c "{pretence}" "$@"\n')
    (folder / "python3").chmod(0o755)
    (folder / "outputs").write_text("")
    env = {
        **os.environ,
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_EVENT_NAME": event,
        "GITHUB_OUTPUT": str(folder / "outputs"),
        "RUNNER_TEMP": str(folder),
    }
    done = subprocess.run([require("bash"), "-ec", ACTION["runs"]["steps"][0]["run"]], env=env)
    return done.returncode, dict(line.split("=", 1) for line in (folder / "outputs").read_text().splitlines())


def test_the_runners_python_is_used_only_if_the_pinned_dependencies_accept_it(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ranges = [metadata.metadata(Requirement(line).name).get("Requires-Python", "") for line in project["dependencies"]]
    accepted = SpecifierSet(",".join([project["requires-python"], *ranges]))
    used = [f"3.{minor}" for minor in range(10, 16) if "python" in prepare(tmp_path, "push", minor)[1]]
    assert used == list(accepted.filter(used)) == ["3.11", "3.12", "3.13", "3.14"]


def test_pull_request_target_is_refused_before_anything_is_measured(tmp_path):
    assert prepare(tmp_path, "pull_request_target") == (2, {})


def test_no_expression_is_put_into_a_shell_line(folder):
    jobs = [job for path in folder.iterdir() for job in load(path)["jobs"].values()]
    scripts = [step["run"] for job in (*jobs, ACTION["runs"]) for step in job["steps"] if "run" in step]
    assert scripts and not [script for script in scripts if "${{" in script]


def test_jobs_have_least_permissions_a_concurrency_group_and_no_stored_credentials(folder):
    for path in folder.iterdir():
        workflow = load(path)
        for job in workflow["jobs"].values():
            granted = job.get("permissions", workflow["permissions"])
            comments = path.name in ("bench-pull-request.yml", "bench-comment.yml")
            assert [scope for scope in granted if granted[scope] == "write"] == ["pull-requests"] * comments
            assert "concurrency" in job or "concurrency" in workflow
            assert job["steps"][0]["with"]["persist-credentials"] is False


@pytest.mark.parametrize(
    ("run", "starts"),
    [
        ({"repository": "guest/widgets", "conclusion": "failure"}, True),
        ({"repository": REPOSITORY, "actor": "dependabot[bot]"}, True),
        ({"repository": REPOSITORY}, False),
        ({"repository": "guest/widgets", "conclusion": "cancelled"}, False),
        ({"repository": "guest/widgets", "event": "push"}, False),
    ],
)
def test_the_trusted_job_starts_only_for_runs_that_could_not_comment(folder, run, starts):
    workflow = load(folder / "bench-comment.yml")
    context = {"github": {"event": finished("4" * 40, branch="b", **run).payload, "repository": REPOSITORY}}
    assert workflow["on"]["workflow_run"]["workflows"] == [load(folder / "bench-pull-request.yml")["name"]]
    assert holds(workflow["jobs"]["comment"]["if"], context, failed=False) is starts


@pytest.mark.parametrize(("state", "starts"), [("open", True), ("closed", False), (None, True)])
def test_a_label_on_a_closed_pull_request_starts_no_comparison(folder, state, starts):
    job = load(folder / "bench-pull-request.yml")["jobs"]["compare"]
    assert holds(job["if"], {"github": {"event": {"pull_request": {"state": state}}}}, failed=False) is starts


def test_our_trusted_workflow_is_the_one_that_init_writes():
    written = workflows(Plan("./", "main", "3.11", "true"))["bench-comment.yml"]
    assert (ROOT / ".github" / "workflows" / "bench-comment.yml").read_text() == written


@pytest.mark.parametrize(
    ("variables", "source", "machines"),
    [
        ({}, REPOSITORY, ["ubuntu-latest"]),
        ({"BENCH_GPU_RUNNER": "big"}, REPOSITORY, ["ubuntu-latest", "big"]),
        ({"BENCH_GPU_RUNNER": "big"}, "guest/widgets", ["ubuntu-latest"]),
    ],
)
def test_the_gpu_is_used_when_a_variable_names_a_runner_and_never_for_a_fork(variables, source, machines):
    job = load(ROOT / ".github" / "workflows" / "bench-pull-request.yml")["jobs"]["compare"]
    event = {"pull_request": {"head": {"repo": {"full_name": source}}}}
    context = {"vars": variables, "secrets": {}, "github": {"event": event, "repository": REPOSITORY}}
    contexts = [{**context, "matrix": matrix} for matrix in matrices(job, context)]
    assert [expand(job["runs-on"], each) for each in contexts] == machines
    arguments = [expand(job["steps"][-1]["with"]["pytest-args"], each) for each in contexts]
    assert ["--device cuda" in words for words in arguments] == [machine == "big" for machine in machines]
