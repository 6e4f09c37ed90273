"""The harness for pytest-benchmark suites. `_rlcore_bench/pytest_plugin.py` is its other half."""

from collections.abc import Mapping, Sequence

from bench_core.errors import BenchError
from bench_core.measure.harness.protocol import INSIDE
from bench_core.measure.trees.copies import Copy

_NO_TESTS_COLLECTED = 5
_LENIENT = "--rlcore-bench-lenient"


class Pytest:
    name = "pytest"
    none_found = "no selected test uses the `benchmark` fixture"
    never_timed = "the test never called the `benchmark` fixture"
    support_files: tuple[str, ...] = (
        "conftest.py",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
    )

    def __init__(self, arguments: Mapping[str, Sequence[str]]) -> None:
        """`arguments` has each side's."""
        self._arguments = arguments

    def lenient(self, definition: str | None = None) -> "Pytest":
        return Pytest({side: [_LENIENT, *self._arguments[definition or side]] for side in self._arguments})

    def command(self, copy: Copy, channel: int) -> list[str]:
        if "pytest-benchmark" not in copy.environment.packages:
            raise BenchError(f"{copy.python} has no pytest-benchmark. Install it there, or name another with --python")
        plugin = ["-p", f"{INSIDE}.pytest_plugin", f"--rlcore-bench-channel={channel}"]
        return [str(copy.python), "-m", "pytest", *plugin, *map(copy.layout.remap, self._arguments[copy.side])]

    def explain_exit(self, status: int | None, output: str) -> str | None:
        return "it collected no benchmarks" if status == _NO_TESTS_COLLECTED else None
