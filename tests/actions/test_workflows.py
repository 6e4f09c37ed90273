"""What must hold of every workflow, ours and those that `bench init` writes."""

import subprocess
from dataclasses import replace

import pytest

from bench_core.github.scaffold import Plan, workflows
from tests.actions.expressions import expand, holds
from tests.actions.origin import finished, git
from tests.actions.runner import ROOT, load, matrices
from tests.github_server import REPOSITORY
from tests.programs import require

ACTION = load(ROOT / "action.yml")
PLAN = Plan("acme/rlcore-bench@v1", "release+'1", "3.12", 'pip install -e ".[a]"\necho ready', "my lib: 1")


KINDS = {"from init": {}, "with shards": {"shards": 3, "archive": True}, "with pages": {"archive": True, "pages": True}}


@pytest.fixture(scope="module", params=["ours", *KINDS])
def folder(request, tmp_path_factory):
    if request.param == "ours":
        return ROOT / ".github" / "workflows"
    root = tmp_path_factory.mktemp("repository")
    git(root, "init", "--quiet")
    (root / ".github" / "workflows").mkdir(parents=True)
    for name, text in workflows(replace(PLAN, **KINDS[request.param])).items():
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


def test_shellcheck_passes_on_the_scripts_of_the_action():
    done = subprocess.run([require("shellcheck"), *(ROOT / "action").glob("*.sh")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_expression_is_put_into_a_shell_line(folder):
    jobs = [job for path in folder.iterdir() for job in load(path)["jobs"].values()]
    scripts = [step["run"] for job in (*jobs, ACTION["runs"]) for step in job["steps"] if "run" in step]
    assert scripts and not [script for script in scripts if "${{" in script]


def test_jobs_have_least_permissions_a_concurrency_group_and_no_stored_credentials(folder):
    archives = "archive" in load(folder / "bench-default-branch.yml")["jobs"]
    writes = {
        "compare": ["pull-requests"],
        "comment": ["pull-requests"],
        "archive": ["contents"],
        "alert": ["contents"] * archives + ["issues"],
        "publish": ["id-token", "pages"],
    }
    for path in folder.iterdir():
        workflow = load(path)
        for key, job in workflow["jobs"].items():
            granted = job.get("permissions", workflow["permissions"])
            assert [scope for scope in granted if granted[scope] == "write"] == writes.get(key, [])
            if key in writes:
                assert not any("run" in step or "setup-python" in step["uses"] for step in job["steps"])
            assert "concurrency" in job or "concurrency" in workflow
            checkouts = [step for step in job["steps"] if step.get("uses", "").startswith("actions/checkout@")]
            assert [step["with"]["persist-credentials"] for step in checkouts] in ([False], [False] * (key != "plan"))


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


def test_a_pull_requests_code_runs_without_secrets_and_never_in_the_job_that_may_write(folder):
    jobs = load(folder / "bench-pull-request.yml")["jobs"]
    assert [key for key in jobs if any("run" in step for step in jobs[key]["steps"])] == ["measure"]
    assert [key for key in jobs if "secrets." in str(jobs[key])] == ["compare"]


@pytest.mark.parametrize("archive", [False, True])
@pytest.mark.parametrize(("ref", "starts"), [("refs/heads/main", True), ("refs/heads/feature", False)])
def test_a_run_started_by_hand_on_another_branch_starts_no_job_that_may_write(tmp_path, archive, ref, starts):
    for name, text in workflows(Plan("./", "main", "3.11", "true", archive=archive, pages=archive)).items():
        (tmp_path / name).write_text(text)
    if archive:
        publish = load(tmp_path / "bench-pages.yml")["jobs"]["publish"]
        assert holds(publish["if"], {"github": {"ref": ref, "event_name": "workflow_dispatch"}}, failed=True) is starts
    _, following, *rest = load(tmp_path / "bench-default-branch.yml")["jobs"].values()
    assert holds(following["if"], {"github": {"ref": ref}}, failed=True) is starts
    needs = {"archive": {"result": "success" if starts else "skipped"}}
    assert [holds(job["if"], {"needs": needs}, failed=True) for job in rest] == [starts] * archive


@pytest.mark.parametrize(("state", "starts"), [("open", True), ("closed", False), (None, True)])
def test_the_required_check_is_skipped_only_on_a_closed_pull_request_and_under_another_name(folder, state, starts):
    jobs = load(folder / "bench-pull-request.yml")["jobs"]
    context = {"github": {"event": {"pull_request": {"state": state}}}}
    assert holds(jobs["plan"]["if"], context, failed=False) is starts
    assert holds(jobs["compare"]["if"], context, failed=True) is starts
    # Only a job that runs has its matrix in its name.
    assert "strategy" in jobs["compare"] or (expand(jobs["compare"]["name"], context) == "compare") is starts


def test_a_label_waits_for_the_running_check_and_a_push_cancels_it(folder):
    concurrency = load(folder / "bench-pull-request.yml")["concurrency"]
    push, *labels = (
        expand(concurrency, {"github": {"ref": "refs/pull/7/merge", "event": {"action": action}}})
        for action in ("synchronize", "labeled", "unlabeled")
    )
    assert push["cancel-in-progress"] is True
    assert labels == [{"group": push["group"], "cancel-in-progress": False}] * 2


@pytest.mark.parametrize(("author", "ref"), [("dependabot[bot]", "main"), ("someone", "")])
def test_our_job_that_may_write_does_not_install_what_dependabot_bumped(author, ref):
    checkout = load(ROOT / ".github" / "workflows" / "bench-pull-request.yml")["jobs"]["compare"]["steps"][0]
    context = {"github": {"base_ref": "main", "event": {"pull_request": {"user": {"login": author}}}}}
    assert expand(checkout["with"]["ref"], context) == ref


def test_only_a_workflow_that_asks_for_it_spends_time_on_pairing(folder):
    assert ACTION["inputs"]["paired"]["default"] == "false"
    assert load(folder / "bench-default-branch.yml")["jobs"]["run"]["steps"][-1]["with"]["paired"] in (True, "true")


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
    jobs = load(ROOT / ".github" / "workflows" / "bench-pull-request.yml")["jobs"]
    event = {"pull_request": {"head": {"repo": {"full_name": source}}}}
    context = {"vars": variables, "secrets": {}, "github": {"event": event, "repository": REPOSITORY}}
    testbeds = expand(jobs["plan"]["env"]["TESTBEDS"], context)
    job, context = jobs["measure"], {**context, "needs": {"plan": {"outputs": {"testbeds": testbeds}}}}
    contexts = [{**context, "matrix": matrix} for matrix in matrices(job, context)]
    assert [expand(job["runs-on"], each) for each in contexts] == machines
    arguments = [expand(job["steps"][-1]["with"]["pytest-args"], each) for each in contexts]
    assert ["--device cuda" in words for words in arguments] == [machine == "big" for machine in machines]
    indexes = [expand(job["steps"][-2]["env"]["PIP_EXTRA_INDEX_URL"], each) for each in contexts]
    assert [index.endswith("/cpu") for index in indexes] == [machine != "big" for machine in machines]
