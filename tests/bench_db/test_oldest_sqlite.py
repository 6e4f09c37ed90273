"""The store on the SQLite of RHEL 9 and Debian 11, which .ci/run installs."""

import os
import sqlite3  # noqa: F401  Loaded so that its library can be found.
import subprocess
import sys
from pathlib import Path

import psutil

from tests.programs import require

ROOT = Path(__file__).parents[2]
PROGRAM = """
import sqlite3, sys, pytest
assert sqlite3.sqlite_version_info[:2] == (3, 34), "this Python has SQLite built in"
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_every_test_of_the_store_passes_on_sqlite_3_34():
    oldest = Path(require(str(ROOT / ".venv-sqlite" / "bin" / "sqlite3"))).parents[1] / "lib" / "libsqlite3.so.0"
    # Python's module names a function that 3.34 lacks. The store never calls it, and the usual library supplies it.
    usual = [each.path for each in psutil.Process().memory_maps() if "libsqlite3" in each.path]
    env = {**os.environ, "LD_PRELOAD": " ".join([str(oldest), *usual]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    selection = [Path(__file__).parent, "--ignore", __file__, "-k", "not postgres", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *selection], cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
