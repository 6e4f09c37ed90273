"""Each side must run its own code, in the environment that the suite expects."""

import json
import os
import subprocess
import sys

import pytest

from tests.projects import CLOCK, LIBRARY, QUICK, SUITE, Project, environment, oldest_python, takes

FINDER = """
import importlib.util, pathlib, sys

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        file = pathlib.Path({folder!r}, *name.split(".")).with_suffix(".py")
        return importlib.util.spec_from_file_location(name, file) if file.exists() else None

sys.meta_path.append(Finder)
"""


def change(comparison):
    (row,) = comparison["rows"]
    return row["change"]


@pytest.mark.parametrize("root", ["src", "python/code"])
def test_an_editable_install_does_not_hide_the_change(tmp_path, root):
    project = Project(tmp_path, {"lib.py": None, f"{root}/lib.py": LIBRARY.format(seconds=1), ".gitignore": ".venv"})
    # pip keeps a dependency installed with `-e git+...` inside the environment, where it is no leak.
    project.commit({"conftest.py": "import dependency", ".venv/src/other/dependency.py": ""})
    python = environment(tmp_path / ".venv", {"editable.pth": f"{tmp_path / root}\n{tmp_path}/.venv/src/other"})
    project.write({f"{root}/lib.py": LIBRARY.format(seconds=0.35)})
    assert change(project.compare("--python", python.relative_to(tmp_path))) == pytest.approx(1 / 0.35 - 1)


def test_one_submodule_from_an_editable_finder_is_a_leak(tmp_path):
    late = SUITE.replace("    benchmark(work)", "    benchmark(lambda: (__import__('pkg.new'), work()))")
    project = Project(tmp_path / "project", {"pkg/__init__.py": "", "test_suite.py": late})
    project.commit({"pkg/new.py": ""})
    files = {"finder.py": FINDER.format(folder=str(project.folder)), "z.pth": "import finder"}
    error = project.bench("compare", "HEAD~1", "--python", environment(tmp_path / "env", files), expect=2).stderr
    assert "import leak: base" in error
    assert f"pkg.new from {project.folder}/pkg/new.py" in error


def test_an_installed_copy_of_the_project_is_a_leak_until_its_root_is_named(tmp_path):
    settings = '[project]\nname = "My_Lib"\n'
    project = Project(
        tmp_path / "project",
        {"lib.py": None, "py/lib.py": LIBRARY.format(seconds=1), "pyproject.toml": settings},
    )
    installed = {
        "lib.py": LIBRARY.format(seconds=1),
        "my_lib-1.dist-info/METADATA": "Name: my-lib\nVersion: 1\n",
        "my_lib-1.dist-info/RECORD": "lib.py,,\n",
    }
    python = environment(tmp_path / "env", installed)
    project.write({"py/lib.py": LIBRARY.format(seconds=2)})
    assert "import-roots" in project.bench("compare", "--python", python, expect=2).stderr
    project.write({"pyproject.toml": settings + '[tool.bench]\nimport-roots = ["py"]'})
    assert change(project.compare("--python", python)) == pytest.approx(-0.5)


def test_a_generated_file_needs_the_set_up_command(tmp_path):
    project = Project(tmp_path, {".gitignore": "_version.py", "conftest.py": "import _version"})
    project.write({"_version.py": ""})
    assert "--setup" in project.bench("compare", expect=2).stderr
    assert "exited with 7 on base" in project.bench("compare", "--setup", "exit 7", expect=2).stderr
    project.git("tag", "v1")
    setup = "echo \"VERSION = '$(git describe --tags)'\" > _version.py && grep -q v1 _version.py"
    assert change(project.compare("--setup", setup)) == 0
    assert (tmp_path / "_version.py").read_text() == ""


def test_each_side_can_have_its_own_interpreter(tmp_path):
    version = "import clock, pytest_benchmark\nwork = lambda: clock.spend(int(pytest_benchmark.__version__[0]))"
    project = Project(tmp_path, {"lib.py": version, "requirements.txt": "a==1"})
    project.write({"requirements.txt": "a==2"})
    comparison = project.compare("--base-python", oldest_python())
    assert change(comparison) == pytest.approx(4 / 5 - 1)
    assert comparison["base"]["environment"]["packages"]["pytest-benchmark"] == "4.0.0"
    declared, installed = comparison["notes"]
    assert declared == "Dependencies differ in requirements.txt." and "pytest-benchmark 4.0.0 → 5." in installed


def test_an_interpreter_without_the_plugin_is_named(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    project = Project(tmp_path / "project")
    assert (
        "has no pytest-benchmark" in project.bench("compare", "--python", tmp_path / "bare/bin/python", expect=2).stderr
    )
    assert "does not exist" in project.bench("compare", "--python", "no/python", expect=2).stderr


def test_addopts_cannot_turn_measuring_off_and_waiting_is_no_timeout(tmp_path):
    options = "--benchmark-skip --benchmark-disable -n auto --cov --cov-fail-under=100 --benchmark-autosave"
    files = {
        "pytest.ini": f"[pytest]\naddopts = {options} -x --lf --timeout=5",
        "conftest.py": "def pytest_benchmark_update_json(): pass",
        "test_suite.py": f"import signal, sys\n{SUITE}    assert sys.gettrace() is None\n"
        "    assert signal.getitimer(signal.ITIMER_REAL)[0] == 0\n",
    }
    plugins = "pytest_benchmark.plugin,xdist.plugin,pytest_cov.plugin,pytest_timeout"
    assert Project(tmp_path, files).compare(env={"PYTEST_PLUGINS": plugins})["rows"][0]["verdict"] == "same"


def test_the_suite_sees_its_own_folder_flags_packages_and_environment(tmp_path):
    conftest = "def pytest_addoption(parser):\n    parser.addoption('--data')\n"
    suite = """
        import json, os, pathlib, tempfile
        import bench, db
        from clock import fake, spend

        @fake
        def test_files(benchmark, request):
            assert bench.MINE and db.MINE
            assert open(request.config.option.data).read() == open("seconds.txt").read()
            cache = pathlib.Path(tempfile.gettempdir(), "cache")
            with open(os.environ["LOG"], "a") as log:
                print(json.dumps([cache.exists(), sorted(os.environ)]), file=log)
            cache.touch()
            benchmark(spend, int(open("seconds.txt").read()))
    """
    files = {"bench/__init__.py": "MINE = 1", "db/__init__.py": "MINE = 1", "perf/conftest.py": conftest}
    project = Project(tmp_path / "my project", {**files, "perf/test_perf.py": suite, "perf/seconds.txt": "1"})
    project.write({"perf/seconds.txt": "2"})
    perf, log = project.folder / "perf", tmp_path / "log"
    arguments = [
        "--no-fixed-allocator",
        "--",
        f"{perf}/test_perf.py::test_files",
        f"--data={perf}/seconds.txt",
    ]
    comparison = project.compare(*arguments, cwd="perf", env={"LOG": str(log)})
    assert (comparison["rows"][0]["name"], change(comparison)) == (
        "perf/test_perf.py::test_files",
        pytest.approx(-0.5),
    )
    assert comparison["head"]["protocol"]["fixed_allocator"] is False
    cached, names = zip(*map(json.loads, log.read_text().splitlines()), strict=True)
    assert cached == (False, False, *[True] * (len(cached) - 2))
    timed = names[2:8]  # Tracing comes before them, and memory after.
    assert all(each == timed[0] for each in timed)
    added = {name for name in set(names[0]) - {*os.environ, *QUICK} if not name.startswith(("PYTEST_", "LC_"))}
    assert added <= {"LOG", "PWD", "PYTHONHASHSEED", "PYTHONPATH", "TMPDIR"}


def test_pyargs_finds_each_side_s_package(tmp_path):
    files = {
        "test_suite.py": None,
        "clock.py": None,
        "src/clock.py": CLOCK,
        "src/perf/__init__.py": "",
        "src/perf/test_it.py": SUITE,
    }
    project = Project(tmp_path, files)
    project.write(takes(2))
    assert change(project.compare("--", "--pyargs", "perf")) == pytest.approx(-0.5)
