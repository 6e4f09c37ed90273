"""Single steps of the action, under conditions that the whole workflows do not meet here."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from bench_core.records import MetricChange, Side
from tests.actions.expressions import holds
from tests.actions.origin import Origin
from tests.actions.runner import ROOT, load
from tests.bench_core.report.rendered import comparison, row
from tests.github_server import github_server
from tests.programs import require

STEPS = {each["name"]: each for each in load(ROOT / "action.yml")["runs"]["steps"]}


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{require('bash')}\n{text}\n")
    path.chmod(0o755)


def step(folder, script, **variables):
    """Gives its status and outputs."""
    (folder / "outputs").write_text("")
    env = {
        **os.environ,
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_OUTPUT": folder / "outputs",
        "RUNNER_TEMP": folder,
        **variables,
    }
    done = subprocess.run([require("bash"), "-ec", script], cwd=folder, env=env)
    return done.returncode, dict(line.split("=", 1) for line in (folder / "outputs").read_text().splitlines())


def prepare(folder, event, minor=11, **variables):
    """Run the action's first step where `python3` claims to be 3.`minor`."""
    pretence = f"import sys; sys.version_info = (3, {minor}, 0); exec(sys.argv[-1])"
    program(folder / "python3", f'exec "{sys.executable}" -I -c "{pretence}" "$@"')
    return step(folder, STEPS["Prepare"]["run"], GITHUB_EVENT_NAME=event, **variables)


def test_the_runners_python_is_used_only_if_the_pinned_dependencies_accept_it(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ranges = [metadata.metadata(Requirement(line).name).get("Requires-Python", "") for line in project["dependencies"]]
    accepted = SpecifierSet(",".join([project["requires-python"], *ranges]))
    used = [f"3.{minor}" for minor in range(10, 16) if "python" in prepare(tmp_path, "push", minor)[1]]
    assert used == list(accepted.filter(used)) == ["3.11", "3.12", "3.13", "3.14"]


def test_pull_request_target_is_refused_before_anything_is_measured(tmp_path):
    assert prepare(tmp_path, "pull_request_target") == (2, {})


@pytest.mark.parametrize(
    ("event", "inputs"),
    [
        ("pull_request", {"STAGE": "merge"}),
        ("pull_request", {"STAGE": "run"}),
        ("pull_request", {"SHARDS": "2", "SHARD": "1"}),
        ("pull_request", {"STAGE": "measure", "SHARDS": "2"}),
        ("pull_request", {"STAGE": "measure", "SHARD": "1"}),
        ("pull_request", {"STAGE": "report"}),
        ("pull_request", {"ALL": "yes"}),
        ("pull_request", {"CACHE": "no"}),
        ("push", {"STAGE": "plan"}),
        ("workflow_run", {"STAGE": "measure"}),
        ("pull_request", {"STAGE": "archive"}),
        ("pull_request", {"STAGE": "publish"}),
        ("merge_group", {"STAGE": "alert"}),
        ("pull_request_target", {"STAGE": "archive"}),
        ("pull_request_review", {"STAGE": "archive"}),
        ("pull_request_review_comment", {"STAGE": "publish"}),
        ("issue_comment", {"STAGE": "alert"}),
        ("push", {"ARCHIVE": "yes"}),
        ("push", {"REPLACE": "yes"}),
    ],
)
def test_inputs_that_would_be_misread_or_gate_only_a_part_are_refused(tmp_path, event, inputs):
    assert prepare(tmp_path, event, **inputs) == (2, {})


@pytest.mark.parametrize("event", ["push", "schedule", "workflow_dispatch", "workflow_run"])
def test_the_stages_that_write_run_on_the_repositorys_own_events(tmp_path, event):
    assert prepare(tmp_path, event, STAGE="publish")[1]["mode"] == "publish"


def test_a_result_is_recalled_only_for_its_testbed_commit_and_base_branch(tmp_path):
    same = {"STAGE": "plan", "TESTBED": "cpu", "HEAD": "a" * 40, "GITHUB_BASE_REF": "main"}
    changes = [{}, {"TESTBED": "cpu-big"}, {"HEAD": "b" * 40}, {"GITHUB_BASE_REF": "1,2"}]
    own, *others = (prepare(tmp_path, "pull_request", **same | change)[1]["recall-key"] for change in changes)
    assert [key for key in others if key.startswith(own) or "," in key] == []


@pytest.mark.parametrize(("author", "opens"), [("User", True), ("Bot", False)])
def test_the_job_that_may_write_opens_no_cache_of_a_bots_pull_request(author, opens):
    context = {
        "steps": {"job": {"outputs": {"mode": "report"}}},
        "inputs": {"shards": "1", "cache": "true"},
        "github": {"event": {"pull_request": {"user": {"type": author}}}},
    }
    restores = [each for each in STEPS.values() if "cache/restore" in each.get("uses", "")]
    assert any(holds(each["if"], context, failed=False) for each in restores) is opens


def measure(folder, bench, **inputs):
    """Run the measuring step with the shell line `bench` in the place of the command."""
    program(folder / "bin" / "bench", bench)
    program(folder / "bin" / "python", f'exec "{sys.executable}" "$@"')
    env = dict.fromkeys(STEPS["Measure"]["env"], "") | {"MODE": "measure", "TOOL": folder, "FOLDER": folder}
    env |= {"BENCH_CACHE": folder / "products", "GITHUB_ACTION_PATH": ROOT}
    return step(folder, STEPS["Measure"]["run"], **env | inputs)[1]


@pytest.mark.parametrize("everything", ["true", "false"])
def test_the_input_all_becomes_an_option_of_compare(tmp_path, everything):
    measure(tmp_path, 'printf "%s\\n" "$@" > typed', INPUT_ALL=everything, INPUT_PYTEST_ARGS="-k 'a or b'")
    own, _, for_pytest = (tmp_path / "typed").read_text().partition("\n--\n")
    assert ("--all" in own.split(), for_pytest) == (everything == "true", "-k\na or b\n")


def test_the_products_get_a_new_key_only_when_they_change(tmp_path):
    keeping = 'mkdir -p "$BENCH_CACHE/setup" && echo {} > "$BENCH_CACHE/setup/a.zip"'.format
    keys = [measure(tmp_path, line).get("products") for line in ("true", keeping(1), keeping(1), keeping(2))]
    assert keys[0] is None and keys[1] == keys[2] != keys[3]


@pytest.mark.parametrize(
    ("fail_on", "labels", "status"),
    [
        ("slower", [], 0),
        ("slower,peak-memory", [], 1),
        ("frames", [], 1),
        ("frames,peak-memory", ["accept-slowdown"], 0),
        ("peak-memroy", [], 2),
    ],
)
def test_the_gate_takes_the_names_of_metrics(tmp_path, fail_on, labels, status):
    settings = '[tool.bench.metrics]\nframes = {unit = "frames/s", better = "higher"}\n'
    origin = Origin(tmp_path / "checkout", {"pyproject.toml": settings})
    metrics = {name: MetricChange(unit="B", verdict="worse") for name in ("peak-memory", "frames")}
    result = comparison(row("a", metrics=metrics), base=Side(commit=origin.root), pr=7)
    (tmp_path / "comparison.json").write_text(result.model_dump_json())
    env = {"STATUS": "0", "MODE": "report", "TOOL": sys.prefix, "FOLDER": tmp_path, "ACCEPT_LABEL": "accept-slowdown"}
    with github_server() as github:
        github.open_pull(7, result.head.commit, labels=labels)
        assert step(origin.folder, STEPS["Gate"]["run"], FAIL_ON=fail_on, **env, **github.env())[0] == status


@pytest.mark.parametrize("foreign", ["1", "0"])
def test_a_checkout_is_declared_safe_only_if_it_belongs_to_another_user(tmp_path, foreign):
    folder = Origin(tmp_path / "checkout", {"lib/a": ""}).folder / "lib"
    env = {"GIT_CONFIG_GLOBAL": tmp_path / "settings", "GIT_TEST_ASSUME_DIFFERENT_OWNER": foreign}
    assert (step(folder, "git status", **env)[0] != 0) == (foreign == "1")
    assert prepare(folder, "push", **env)[0] == step(folder, "git status", **env)[0] == 0
    assert (tmp_path / "settings").exists() == (foreign == "1")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the action runs on Linux")
def test_a_fetched_python_gets_its_libraries_and_what_it_starts_does_not(tmp_path):
    python = tmp_path / "a cache" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.symlink_to(os.path.realpath(sys.executable))
    tool = tmp_path / "tool"
    # There is nothing to install from, so pip's own error ends the script.
    script = f'bash "{ROOT}/action/install.sh" 2>&1 | grep -q constraints.txt'
    assert step(tmp_path, script, TOOL=tool, PYTHON=python, FETCHED=python, GITHUB_ACTION_PATH=tmp_path)[0] == 0

    code = """import os, re, subprocess, sys
print(sys.prefix, sys.executable, re.search("LD_LIBRARY_PATH=([^\\0]*)", open("/proc/self/environ").read())[1], sep="|")
print(subprocess.getoutput("echo ${LD_LIBRARY_PATH-unset}"))"""
    for own, searched, left in (("", "", "unset"), ("/a:/b", ":/a:/b", "/a:/b")):
        shown = subprocess.check_output(
            [tool / "bin/python", "-I", "-c", code], env={"LD_LIBRARY_PATH": own}, text=True
        )
        assert shown.splitlines() == [f"{tool}|{tool}/bin/python|{tmp_path}/a cache/lib{searched}", left]
