"""Every block of code in the README and the docs works. A new block is picked up by its language."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from bench_core.formats import read_file
from bench_core.project.settings import Settings, parse_settings
from tests.actions.runner import ROOT, load
from tests.docs.blocks import BLOCKS, blocks, pages_with
from tests.docs.shell import Shell, commands_of
from tests.programs import require, require_module
from tests.projects import QUICK

CHECKED = {"python", "sh", "toml", "json", "yaml", "nginx"}

GITLAB = "# .gitlab-ci.yml"


def test_every_block_is_in_a_language_that_is_checked_or_says_that_it_is_text():
    assert [str(block) for block in BLOCKS if block.language not in {*CHECKED, "text"}] == []


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_runs_from_the_top_of_its_page(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    names, missing = {"__name__": "manual"}, []
    for block in blocks("python", page):
        try:
            exec(compile("\n" * block.line + block.text, ROOT / page, "exec"), names)
        except ModuleNotFoundError as error:
            if (error.__cause__ or error).name != "dm_control":
                raise
            missing.append("dm_control")
    for name in missing:
        require_module(name)


@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands_work_from_the_top_of_their_page(page, folder, tmp_path):
    with Shell(folder) as shell:
        for block in blocks("sh", page):
            print(block)
            for (program, *args), env in commands_of(block.text, tmp_path):
                print("   ", program, *args)
                getattr(shell, program)(args, env)


@pytest.mark.parametrize(
    "line",
    [
        "bench contrast",
        "bench token burn",
        "bench compare --no-such-flag",
        "bench diff old.json absent.json",
        "bench run -- bench_suite -k no_such_case",
        "make nothing",
        "make learn ARGS=--no-such-flag",
        "python examples/absent.py",
        "pip install 'rlcore-bench[absent]'",
        "curl http://127.0.0.1:8000/no-such-page",
        "unheard-of --flag",
        "./script",
    ],
)
def test_a_wrong_command_would_be_noticed(line, folder, tmp_path):
    with Shell(folder) as shell, pytest.raises(Exception):  # noqa: B017
        for (program, *args), env in commands_of(line, tmp_path):
            getattr(shell, program)(args, env)


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_toml_gives_settings(block):
    assert parse_settings(block.text.encode(), str(block)) != Settings()


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_json_is_a_file_that_bench_reads(block, tmp_path):
    (tmp_path / "example.json").write_text(json.dumps(json.loads(block.text.replace("…", ""))))
    assert read_file(tmp_path / "example.json")


def test_yaml_is_a_workflow_or_its_steps_and_uses_real_inputs(tmp_path):
    inputs = load(ROOT / "action.yml")["inputs"]
    for block in blocks("yaml"):
        document = yaml.safe_load(block.text)
        if block.text.startswith(GITLAB):
            continue
        if isinstance(document, list):
            document = {"on": "push", "jobs": {"example": {"runs-on": "ubuntu-latest", "steps": document}}}
        document = {"on" if key is True else key: value for key, value in document.items()}
        (tmp_path / "example.yml").write_text(yaml.safe_dump(document))
        done = subprocess.run([require("actionlint"), "example.yml"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, f"{block}\n{done.stdout}"
        for step in (step for job in document["jobs"].values() for step in job["steps"]):
            if not step.get("uses", "actions/").startswith("actions/"):
                assert step.get("with", {}).keys() <= inputs.keys(), str(block)


@pytest.mark.slow
def test_the_gitlab_job_leaves_its_report_and_fails_on_a_slowdown(folder):
    (job,) = (yaml.safe_load(b.text)["benchmarks"] for b in blocks("yaml") if b.text.startswith(GITLAB))
    env = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "v1.0", "CI_MERGE_REQUEST_IID": "7", **QUICK}
    env["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
    script = "\n".join(job["script"]).replace("--isolate", "")  # That would need an index.
    assert subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | env).returncode == 1
    assert "2 slower" in (folder / job["artifacts"]["paths"][0]).read_text()


@pytest.mark.parametrize("block", blocks("nginx"), ids=str)
def test_nginx_accepts_its_lines(block, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    server = f"server {{ listen unix:{folder}/socket; {block.text} }}"
    user = "user daemon;" if os.geteuid() == 0 else ""
    (folder / "conf").write_text(
        f"{user} pid {folder}/pid; events {{}} http {{ access_log off; {temporary} {server} }}"
    )
    command = [require("nginx", "/usr/sbin"), "-t", "-e", "stderr", "-p", folder, "-c", folder / "conf"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
