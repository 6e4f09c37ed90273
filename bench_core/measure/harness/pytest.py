"""The harness for pytest-benchmark and pytest-codspeed suites. `_rlcore_bench/pytest_plugin.py` is its other half."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from bench_core.errors import BenchError
from bench_core.measure.harness.protocol import INSIDE, Harness
from bench_core.measure.trees.copies import Copy

PLUGINS = ("pytest-benchmark", "pytest-codspeed")
_NO_TESTS_COLLECTED = 5


def has_plugin(packages: Collection[str]) -> bool:
    return any(plugin in packages for plugin in PLUGINS)


@dataclass(frozen=True)
class Pytest(Harness):
    """With `codspeed` the project uses that, even if it is not installed."""

    name = "pytest"
    none_found = "no selected test uses the `benchmark` fixture"
    never_timed = "the test never called the `benchmark` fixture"
    support_files = (
        "conftest.py",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
    )

    codspeed: bool = False

    def command(self, copy: Copy, channel: int) -> list[str]:
        if not has_plugin(copy.environment.packages):
            raise BenchError(
                f"{copy.python} has no {' or '.join(PLUGINS)}. Install one there, name another interpreter with "
                "--python, or have --isolate build an environment"
            )
        plugin = ["-p", f"{INSIDE}.pytest_plugin", f"--rlcore-bench-channel={channel}"]
        return [str(copy.python), "-m", "pytest", *plugin, *map(copy.layout.remap, self.arguments)]

    def options(self, copy: Copy) -> dict[str, Any]:
        return {"codspeed": self.codspeed}

    def explain_exit(self, status: int | None, output: str) -> str | None:
        return "it collected no benchmarks" if status == _NO_TESTS_COLLECTED else None
