"""The suite's command-line options, as a pytest plugin.

pytest reads a conftest's options only when it is given the suite's path. For the installed package, name
this plugin too: `pytest -p bench_suite.options --pyargs bench_suite --device cuda`.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("bench_suite", "rlcore's benchmarks")
    group.addoption("--device", default="cpu", help="torch device to measure on: cpu (default), cuda, cuda:1")
    group.addoption("--threads", type=int, default=1, help="threads that torch may use (default 1)")
    group.addoption("--compile-backend", help="backend for the cases that use torch.compile (default inductor)")
