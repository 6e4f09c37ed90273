"""`[tool.bench.commands]`, which every kind of worker serves. `_rlcore_bench/commands.py` is the other half."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from bench_core.measure.harness.protocol import INSIDE, Harness
from bench_core.measure.trees.copies import Copy
from bench_core.project.settings import Command


@dataclass(frozen=True)
class OnlyCommands(Harness):
    """For a project that has no other benchmarks."""

    name = "the commands' worker"
    none_found = "no command under [tool.bench.commands] is selected"

    def command(self, copy: Copy, channel: int) -> list[str]:
        return [str(copy.python), "-m", f"{INSIDE}.only_commands", str(channel)]


def lines(commands: Mapping[str, Command], copy: Copy) -> dict[str, dict[str, Any]]:
    """What a worker is told of each. `python` in a line is the suite's interpreter."""
    path = os.pathsep.join([str(copy.python.parent), copy.env.get("PATH", os.defpath)])
    return {
        name: {**command.model_dump(), "cwd": str(copy.project), "path": path, "file": _script(command.run, copy)}
        for name, command in commands.items()
    }


def _script(line: str, copy: Copy) -> str:
    """A benchmark file that the line names, also as a module. An edit to that is one to the benchmark."""
    line = re.sub(r"-m +([\w.]+)", lambda found: found[1].replace(".", "/") + ".py", line)
    for word in map(PurePosixPath, re.findall(r"[\w./-]{1,255}", line)):
        listed = any(word.is_relative_to(path) for path in copy.suite.settings.benchmark_paths)
        named = not word.is_absolute() and any(part.startswith("bench") for part in word.parts)
        if (listed or named) and (copy.project / word).is_file() and str(word) not in copy.built:
            return str(copy.project / word)
    return ""
