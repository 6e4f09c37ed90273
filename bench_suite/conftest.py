"""What every benchmark shares: a device, a timer, fixed threads and seeds, and the markers."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import torch

from bench_suite.timing import Timer

MARKERS = {
    "quick": "a cheap selection that compares two revisions in about two minutes",
    "compiled": "goes through torch.compile, which is slow to warm up",
    "bench_exclusive": "works in the background, so `bench compare` keeps only one side alive at a time",
}


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.import_plugin("bench_suite.options")


def pytest_configure(config: pytest.Config) -> None:
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    _chosen_device(config)
    threads = config.getoption("--threads")
    if threads < 1:
        raise pytest.UsageError(f"--threads {threads}: at least one thread is needed")
    torch.set_num_threads(threads)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter", config: pytest.Config) -> None:
    # The annotation is quoted because pytest exports the class only from 8.4.
    chosen = f"--device {config.getoption('--device')} --threads {config.getoption('--threads')}"
    if backend := config.getoption("--compile-backend"):
        chosen += f" --compile-backend {backend}"
    terminalreporter.write_line(f"bench_suite ran with: -p bench_suite.options {chosen}")


def _chosen_device(config: pytest.Config) -> torch.device:
    name = config.getoption("--device")
    try:
        chosen = torch.device(name)
    except RuntimeError:
        raise pytest.UsageError(f"--device {name}: not a torch device; try cpu or cuda") from None
    if chosen.type == "cpu":
        return torch.device("cpu")
    present = torch.accelerator.current_accelerator(check_available=True)
    index = chosen.index or 0
    if present is None or present.type != chosen.type or index >= torch.accelerator.device_count():
        raise pytest.UsageError(f"--device {name}: torch {torch.__version__} finds no such device here")
    return torch.device(chosen.type, index)


@pytest.fixture(scope="session")
def device(pytestconfig: pytest.Config) -> torch.device:
    """The device chosen with `--device`."""
    return _chosen_device(pytestconfig)


@pytest.fixture
def timed(benchmark: Any, device: torch.device) -> Timer:
    """`timed(target, *args)`, or `timed.fresh(target, setup)` when each call needs new input."""
    return Timer(benchmark, device)


@pytest.fixture(autouse=True)
def _compile_backend(request: pytest.FixtureRequest) -> Iterator[None]:
    backend = request.config.getoption("--compile-backend")
    if backend and request.node.get_closest_marker("compiled"):
        with torch.compiler.set_stance(force_backend=backend):
            yield
    else:
        yield


@pytest.fixture(autouse=True)
def _seeded() -> None:
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
