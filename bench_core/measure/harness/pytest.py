"""The harness for pytest-benchmark suites. `_rlcore_bench/pytest_plugin.py` is its other half."""

from collections.abc import Sequence

from bench_core.errors import BenchError
from bench_core.measure.harness.protocol import INSIDE
from bench_core.measure.trees.copies import Copy

_NO_TESTS_COLLECTED = 5


class Pytest:
    name = "pytest"
    none_found = "no selected test uses the `benchmark` fixture"
    never_timed = "the test never called the `benchmark` fixture"

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments

    def command(self, copy: Copy, channel: int) -> list[str]:
        if "pytest-benchmark" not in copy.environment.packages:
            raise BenchError(f"{copy.python} has no pytest-benchmark. Install it there, or name another with --python")
        plugin = ["-p", f"{INSIDE}.pytest_plugin", f"--rlcore-bench-channel={channel}"]
        return [str(copy.python), "-m", "pytest", *plugin, *map(copy.layout.remap, self._arguments)]

    def explain_exit(self, status: int | None, output: str) -> str | None:
        return "it collected no benchmarks" if status == _NO_TESTS_COLLECTED else None
