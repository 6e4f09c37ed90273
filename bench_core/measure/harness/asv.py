"""The harness for asv suites. `_rlcore_bench/asv_suite.py` is its other half."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from bench_core.errors import BenchError
from bench_core.measure.harness.protocol import INSIDE, Harness
from bench_core.measure.trees.copies import Copy
from bench_core.project.asv import AsvConfig

_SELECTING = ("-b", "--bench", "-k")


@dataclass(frozen=True)
class Asv(Harness):
    """`home` is the folder of its configuration, from the tree's root."""

    name = "asv"
    none_found = "asv's benchmark_dir has no function whose name begins with time_, timeraw_, peakmem_, mem_ or track_"
    libraries = ("asv_runner", "pympler")

    home: PurePosixPath = field(default_factory=PurePosixPath)
    config: AsvConfig = field(default_factory=AsvConfig)

    @property
    def folders(self) -> tuple[str, ...]:
        return (os.path.normpath(self.home / self.config.benchmark_dir),)

    def command(self, copy: Copy, channel: int) -> list[str]:
        return [str(copy.python), "-m", f"{INSIDE}.asv_suite", str(channel)]

    def environment(self, copy: Copy) -> dict[str, str]:
        tree = copy.layout.tree
        return {**self.config.env, "ASV": "true", "ASV_CONF_DIR": str(tree / self.home), "ASV_BUILD_DIR": str(tree)}

    def options(self, copy: Copy) -> dict[str, Any]:
        words = selection(self.arguments)
        places = {word: os.path.normpath(copy.cwd / copy.layout.remap(word)) for word in words}
        paths = {word: path for word, path in places.items() if word and os.path.exists(path)}  # noqa: PTH110
        folder = copy.layout.tree / self.folders[0]
        # A word such as the package's name is meant as a pattern, although there is such a folder.
        paths = {
            word: path
            for word, path in paths.items()
            if folder.is_relative_to(path) or PurePosixPath(path).is_relative_to(folder)
        }
        return {
            "tree": f"{copy.layout.tree}/",
            "folder": str(folder),
            "patterns": [word for word in words if word not in paths],
            "paths": list(paths.values()),
            "timeout": self.config.timeout,
            "fork": sys.platform != "darwin" and not self.config.spawn,
            "side": copy.side,
            "caches": str(copy.home / "setup_cache"),
            "shared": str(copy.home.with_name("setup_cache")),
        }


def selection(arguments: tuple[str, ...]) -> list[str]:
    """The regular expressions and paths among what was typed after `--`."""
    words = [re.sub(r"^(--bench=|-[bk](?=.))", "", word) for word in arguments if word not in _SELECTING]
    for word in words:
        if word.startswith("-"):
            raise BenchError(f"{word} is not known here. After --, give regular expressions that select benchmarks")
        try:
            re.compile(word)
        except re.error as error:
            raise BenchError(f"{word!r} is not a regular expression: {error}. --only takes a whole name") from error
    return words
