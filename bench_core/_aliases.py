"""Released module paths whose code now lives elsewhere. Importing one gives the module itself, not a copy."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "bench_core.baseline": "bench_core.analysis.baselines",
    "bench_core.git": "bench_core.project.git",
    "bench_core.github.event": "bench_core.project.event",
    "bench_core.history": "bench_core.analysis.history",
    "bench_core.judge.runs": "bench_core.analysis.runs",
    "bench_core.policy": "bench_core.project.policy",
    "bench_core.provenance": "bench_core.project.provenance",
    "bench_core.quantities": "bench_core.project.quantities",
    "bench_core.settings": "bench_core.project.settings",
    "bench_core.shards": "bench_core.analysis.shards",
    "bench_core.shifts": "bench_core.analysis.shifts",
    "bench_core.timeline": "bench_core.analysis.timeline",
}


class Aliases:
    """A finder for `sys.meta_path`, and the loader of what it finds."""

    def find_spec(self, name: str, _path: object = None, _target: object = None, /) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
