"""Small git projects with pytest-benchmark suites, for `bench` to measure."""

import json
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

from tests.cli import bench
from tests.programs import require

# Loading every installed plugin, or compiling modules again in each process, would take most of a short run.
QUICK = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_benchmark.plugin",
    "PYTHONDONTWRITEBYTECODE": "",
}

# Benchmarks marked `fake` are timed by a clock that only `spend` moves, so their verdicts are exact.
CLOCK = """
import pytest

now = 0.0

def read():
    return now

def spend(seconds):
    global now
    now += seconds
    sum(range(3000))

fake = pytest.mark.benchmark(timer=read, max_time=0.01)
"""
LIBRARY = """
from clock import spend

def work():
    spend({seconds})
"""
SUITE = """
from clock import fake
from lib import work

@fake
def test_work(benchmark):
    benchmark(work)
"""


def oldest_python():
    """An interpreter with pytest 7 and pytest-benchmark 4.0, which `make test` installs."""
    return require(str(Path(__file__).parents[1] / ".venv-oldest" / "bin" / "python"))


def codspeed_python():
    """An interpreter with pytest-codspeed, pytest-asyncio, anyio and trio, and no pytest-benchmark."""
    return require(str(Path(__file__).parents[1] / ".venv-codspeed" / "bin" / "python"))


def environment(folder, files):
    """A virtual environment that sees this one's packages, with `files` installed."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name, text in {"outer.pth": sysconfig.get_path("purelib"), **files}.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    return folder / "bin" / "python"


class Project:
    def __init__(self, folder, files=()):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")
        usual = {
            "clock.py": CLOCK,
            "lib.py": LIBRARY.format(seconds=1),
            "test_suite.py": SUITE,
            "pytest.ini": "[pytest]",
        }
        self.first = self.commit({**usual, **dict(files)})

    def git(self, *args):
        return subprocess.run(
            ["git", *args], cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def write(self, files):
        """Write each file, or remove it for None."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink(missing_ok=True)
            else:
                path.write_text(textwrap.dedent(text))

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def bench(self, *args, env=None, expect=0, cwd=""):
        return bench(*args, cwd=self.folder / cwd, env={**QUICK, **(env or {})}, expect=expect)

    def compare(self, *args, **options):
        return json.loads(self.bench("compare", "--format", "json", *args, **options).stdout)


def without_pytest(folder, files):
    """A project with no suite for pytest. Its clock needs no pytest either."""
    clock = CLOCK.replace("import pytest", "").partition("fake =")[0]
    return Project(folder, {"test_suite.py": None, "pytest.ini": None, "clock.py": clock, **files})


def by_name(comparison):
    return {row["name"]: row for row in comparison["rows"]}


def takes(seconds):
    return {"lib.py": LIBRARY.format(seconds=seconds)}


def by_test(comparison):
    return {row["name"].partition("::")[2]: row for row in comparison["rows"]}
