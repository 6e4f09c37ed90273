"""`--isolate`, with the real uv and a folder of wheels for an index."""

import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests import wheels
from tests.projects import by_name, without_pytest

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "shop"
version = "{version}"
dependencies = ["{engine}"]
optional-dependencies = {{bench = ["shop[more]"], more = ["helper"], docs = ["absent"]}}
"""
SHOP = """
import clock, engine
from . import _built

def buy():
    clock.spend(engine.COST * _built.COST * {cost})

def browse():
    clock.spend(1)
"""
SUITE = """
from importlib.metadata import version
import clock, helper, shop
timer = clock.read
version("shop")

def time_buy():
    shop.buy()

def time_browse():
    shop.browse()
"""


@pytest.fixture
def env(tmp_path):
    for version in "123":
        wheels.write_wheel(tmp_path / "index", "engine", version, {"engine.py": f"COST = {version}"})
    for name in ("helper", "unlisted"):
        wheels.write_wheel(tmp_path / "index", name, "1", {f"{name}.py": ""})
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = ['{tmp_path}/index']")
    folders = {"BENCH_CACHE": "cache", "UV_CACHE_DIR": "uv", "UV_CONFIG_FILE": "uv.toml"}
    return {"UV_OFFLINE": "1", **{name: str(tmp_path / folder) for name, folder in folders.items()}}


def shop(tmp_path, engine="engine", **files):
    return without_pytest(
        tmp_path / "project",
        {
            "pyproject.toml": PYPROJECT.format(version=1, engine=engine).replace('"absent"', '"unlisted"'),
            "backend.py": Path(wheels.__file__).read_text(),
            "python/shop/__init__.py": SHOP.format(cost=1),
            "cost.txt": "1",
            "asv.conf.json": "{}",
            "benchmarks/__init__.py": SUITE,
            **files,
        },
    )


def poetry_lock(version):
    return f'[[package]]\nname = "engine"\nversion = "{version}"'


@pytest.mark.parametrize("kind", ["pyproject.toml", "requirements.txt", "poetry.lock", "uv.lock"])
def test_a_dependency_bump_gets_a_verdict_that_names_the_package(tmp_path, env, kind):
    project = shop(tmp_path)
    for version in (1, 2):
        if kind == "pyproject.toml":
            project.write({kind: PYPROJECT.format(version=version, engine=f"engine=={version}")})
        elif kind == "uv.lock":
            command = [find_uv_bin(), "lock", "--python", sys.executable, "--upgrade-package", f"engine=={version}"]
            subprocess.run(command, cwd=project.folder, env=env, check=True)
        else:
            project.write({kind: poetry_lock(version) if kind == "poetry.lock" else f"engine=={version}"})
        project.commit({})
    comparison = project.compare("HEAD~1", "--isolate", env=env)
    rows = by_name(comparison)
    assert (rows["time_buy"]["change"], rows["time_browse"]["verdict"]) == (pytest.approx(-0.5), "same")
    assert comparison["notes"] == [f"Dependencies differ in {kind}.", "The sides' packages differ: engine 1 → 2."]
    assert project.git("status", "--porcelain") == ""


def test_the_built_project_is_traced_in_its_tree_and_the_environment_is_kept(tmp_path, env):
    project = shop(tmp_path)
    project.write({"python/shop/__init__.py": SHOP.format(cost=2)})
    comparison = project.compare("--isolate", env=env)
    buy, browse = by_name(comparison).values()
    assert (buy["change"], buy["causes"][0]["file"]) == (pytest.approx(-0.5), "python/shop/__init__.py")
    assert (browse["reached"], comparison["uncovered"], comparison["notes"]) == (False, [], [])

    project.write({"python/shop/__init__.py": SHOP.format(cost=1), "cost.txt": "4", "fast.c": ""})
    again = project.bench("compare", "--isolate", "--fail-on", "slower", env=env, expect=1)
    assert "-75.0%" in again.stdout and "--only time_buy --isolate" in again.stdout
    assert "no `setup` built it: fast.c" in again.stdout
    assert again.stderr.count("Reused an environment") == 2 and "Reused an earlier run's build" in again.stderr
    assert len(list((tmp_path / "cache").glob("environments/*/pyvenv.cfg"))) == 1


def test_what_cannot_be_guessed_is_named_with_needs(tmp_path, env):
    project = shop(tmp_path, **{"benchmarks/more.py": "import unlisted"})
    assert "did not install unlisted" in project.bench("run", "--isolate", env=env, expect=2).stderr
    assert "time_buy" in project.bench("run", "--isolate", "--needs", "bench", "--needs", "unlisted", env=env).stdout
    error = project.bench("run", "--isolate", "--needs", "absent", env=env, expect=2).stderr
    assert "uv could not resolve the dependencies for head" in error and "absent" in error
    assert "goes with that" in project.bench("run", "--needs", "bench", expect=2).stderr
