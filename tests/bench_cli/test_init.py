import json

import pytest

from bench_core.project.settings import load_settings
from tests.actions.origin import Origin, git
from tests.actions.runner import load
from tests.cli import bench

COMMIT = "c" * 40


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}


def test_init_adds_what_is_missing_and_overwrites_nothing(tmp_path):
    files = {
        ".github/workflows/bench-comment.yml": "mine",
        "lib/pyproject.toml": "[project]\nrequires-python = '>=3.40'",
        "lib/benchmarks/a": "",
    }
    root = Origin(tmp_path / "repository", files).folder
    git(root, "branch", "--move", "trunk")
    first = bench("init", "--action", "acme/rlcore-bench@v1", cwd=root / "lib" / "benchmarks")

    assert "Kept  .github/workflows/bench-comment.yml" in first.stdout
    assert (root / ".github/workflows/bench-comment.yml").read_text() == "mine"
    assert load_settings(root / "lib").pytest_args == ("benchmarks",)
    history = load(root / ".github/workflows/bench-default-branch.yml")
    assert history["on"]["push"]["branches"] == ["trunk"]
    assert history["jobs"]["run"]["steps"][1]["with"]["python-version"] == "3.40"
    assert "Default branch  trunk" in first.stderr
    assert history["jobs"]["run"]["steps"][-1]["with"]["working-directory"] == "lib"

    before = contents(root)
    second = bench("init", "--install", "other", "--", "other", cwd=root / "lib")
    assert (contents(root), second.stdout.count("Kept")) == (before, 4)
    assert "the arguments after -- were not saved" in second.stderr


def test_a_broken_pyproject_stops_init_before_it_writes(tmp_path):
    root = Origin(tmp_path / "repository", {"pyproject.toml": "[oops"}).folder
    assert "not valid TOML" in bench("init", cwd=root, expect=2).stderr
    assert git(root, "status", "--porcelain") == ""


@pytest.mark.parametrize("source", ["github", "clone", "wheel"])
def test_the_action_is_named_after_where_the_tool_came_from(tmp_path, source):
    clone = Origin(tmp_path / "clone", {"a": ""})
    git(clone.folder, "remote", "add", "origin", "git@github.com:acme/tool.git")
    origin, action = {
        "github": (
            {"url": "https://github.com/acme/tool", "vcs_info": {"commit_id": COMMIT}},
            f"acme/tool@{COMMIT}",
        ),
        "clone": ({"url": clone.folder.as_uri(), "dir_info": {}}, f"acme/tool@{clone.root}"),
        "wheel": ({"url": (tmp_path / "a.whl").as_uri(), "archive_info": {}}, "./.github/rlcore-bench"),
    }[source]
    metadata = tmp_path / "site" / "rlcore_bench-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: rlcore-bench\nVersion: 1\n")
    (metadata / "direct_url.json").write_text(json.dumps(origin))
    root = Origin(tmp_path / "repository", {"a": ""}).folder

    done = bench("init", cwd=root, env={"PYTHONPATH": str(metadata.parent)})
    assert load(root / ".github/workflows/bench-comment.yml")["jobs"]["comment"]["steps"][-1]["uses"] == action
    assert ("did not come from GitHub" in done.stderr) == (source == "wheel")
