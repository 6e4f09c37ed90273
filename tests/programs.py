"""Outside programs and optional modules that some tests need."""

import os
import shutil
import sys
from importlib.util import find_spec

import pytest

# Each module's first Python without a wheel for it, or for something that it needs. The requirements say the same.
_NO_WHEEL_FROM = {"cpprb": (3, 13), "dm_control": (3, 13), "ruptures": (3, 14)}
UNINSTALLABLE = {
    name: f"{name} cannot be installed on this version of Python"
    for name, first in _NO_WHEEL_FROM.items()
    if sys.version_info >= first
}

quick = False
"""Whether pytest was given `--quick`."""


def slow():
    """Say that what follows takes seconds, which ends the test in a quick run."""
    if quick:
        pytest.skip("too slow for a quick run", allow_module_level=True)


def require(name, *folders):
    """The program's path. Without it the test skips, or fails when `CI` is set."""
    slow()
    return shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)])) or _missing(name)


def require_module(name):
    """Without the module the test skips, or fails when `CI` is set and this Python could have had it."""
    if find_spec(name) is None:
        if name in UNINSTALLABLE:
            pytest.skip(UNINSTALLABLE[name], allow_module_level=True)
        _missing(name)


def _missing(name):
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed, and CI must run every test")
    pytest.skip(f"{name} is not installed; .ci/run installs it", allow_module_level=True)
