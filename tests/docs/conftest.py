"""The small project in which the manual's examples run. It has every file, tag and name that they mention."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from bench_db import Database, SqlStore
from tests.projects import CLOCK, QUICK, Project, takes
from tests.result_files import data_js, entry, write
from tests.stored import make_comparison, make_run

NAME = "owner/name"
FILES = {
    "test_suite.py": None,
    # Plain pytest-benchmark waits for its clock to tick.
    "clock.py": CLOCK.replace("return now", "global now; now += 1e-9; return now"),
    "pytest.ini": "[pytest]\npythonpath = .",
    "pyproject.toml": f'[project]\nname = "shop"\nversion = "1"\n\n[tool.bench]\nproject = "{NAME}"\n',
    ".gitignore": "*.json\n*.js\n*.csv\n*.db\n.bench*\n__pycache__\n",
    "benchmarks/test_shop.py": """
        from clock import fake
        from lib import work

        @fake
        def test_gae(benchmark):
            benchmark(work)

        @fake
        def test_sort(benchmark):
            benchmark(work)
    """,
}


@pytest.fixture(scope="session")
def _original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("manual"), FILES)
    project.git("tag", "v1.0")
    project.git("tag", "v1.1", project.commit(takes(2)))
    saving = [sys.executable, "-m", "pytest", "--benchmark-autosave", "--benchmark-json", "old.json"]
    subprocess.run(saving, cwd=project.folder, env=os.environ | QUICK, check=True, capture_output=True)
    project.commit({"README.md": "Words."})
    write(project.folder / "data.js", data_js(Shop=[entry(1, ("test_sort", 10, "iter/sec"))]))
    history = [
        make_run(number, {"test_loose_read": 1 + number // 5}, project=NAME, testbed=testbed)
        for testbed in ("cpu", "gpu")
        for number in range(10)
    ]
    history.append(make_run(10, {"test_read_unpacked": 2}, project=NAME, branch="rename"))
    with closing(Database(str(project.folder / ".bench" / "bench.db"))) as database:
        SqlStore(database).add([*history, make_comparison(project=NAME)])
    return project.folder


@pytest.fixture
def folder(_original, tmp_path):
    return shutil.copytree(_original, tmp_path / "shop")
