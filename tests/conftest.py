import gc
import os

import pytest

from tests import programs

# Tests run side by side, so idle threads that spin only take a core from another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# Started first, so that no worker is left alone with a long file at the end.
LONGEST = ("tests/actions/", "tests/bench_core/measure/", "tests/bench_cli/", "tests/docs/", "bench_suite/")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip tests that are slow, measure or need other programs")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds, so `make quick` leaves it out")
    programs.quick = config.getoption("--quick", False)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow"):
        programs.slow()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from walking torch's million objects again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Skip a file that imports, however indirectly, what this Python cannot have."""
    report = yield
    for name, reason in programs.UNINSTALLABLE.items():
        if report.failed and f"No module named '{name}'" in report.longreprtext:
            report.outcome, report.longrepr = "skipped", (str(collector.path), 1, f"Skipped: {reason}")
    return report


@pytest.fixture(autouse=True, scope="session")
def _isolated_environment(tmp_path_factory):
    """Keep the developer's store, cache, git settings, GitHub event and options for make out of every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("BENCH_", "GITHUB_", "GIT_", "PYTEST_XDIST_", "MAKE", "ARGS")):
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "tests")
            patch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")
        yield
