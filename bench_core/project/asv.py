"""An asv suite's configuration file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench_core.errors import BenchError
from bench_core.project.pyproject import table
from bench_core.text import EncodingError, decode

_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_MATRIX_PARTS = ("req", "env", "env_nobuild")
# What asv itself needs in an environment, and conda's names for what is no Python package.
_NO_PACKAGES = ("python", "pip", "wheel", "build", "compilers")


@dataclass(frozen=True)
class AsvConfig:
    """`benchmark_dir` starts at the file's folder. `packages` and `env` are the first choice of each in `matrix`."""

    benchmark_dir: str = "benchmarks"
    timeout: float = 60.0
    spawn: bool = False
    packages: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)


def find_asv_config(start: Path, root: Path) -> Path | None:
    """The nearest one in a folder from `start` up to `root`, or just below such a folder."""
    for folder in (each for each in (start, *start.parents) if each.is_relative_to(root)):
        for pattern in (*_NAMES, *(f"*/{name}" for name in _NAMES)):
            if found := sorted(folder.glob(pattern)):
                return found[0]
    return None


def read_asv_config(path: Path) -> AsvConfig:
    import json5

    try:
        document = json5.loads(decode(path.read_bytes()))
    except OSError as error:
        raise BenchError(f"{path} cannot be read: {error.strerror}") from error
    except EncodingError as error:
        raise BenchError(f"{path} {error}") from error
    except (ValueError, RecursionError) as error:
        raise BenchError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, dict):
        raise BenchError(f"{path} must hold an object, with keys such as benchmark_dir")
    folder = document.get("benchmark_dir") or AsvConfig.benchmark_dir
    timeout = document.get("default_benchmark_timeout") or AsvConfig.timeout
    if not isinstance(folder, str) or "\0" in folder:
        raise BenchError(f"{path}: benchmark_dir must be the name of a folder")
    if not isinstance(timeout, int | float) or not 0 < timeout < 1e9:
        raise BenchError(f"{path}: default_benchmark_timeout must be a number of seconds")
    matrix = table(document, "matrix")
    wanted = {name: value for name, value in matrix.items() if name not in _MATRIX_PARTS} | table(matrix, "req")
    packages = (_requirement(name.removeprefix("pip+"), version) for name, version in _first_choices(wanted).items())
    return AsvConfig(
        folder,
        timeout,
        document.get("launch_method") == "spawn",
        tuple(filter(None, packages)),
        _first_choices(table(matrix, "env") | table(matrix, "env_nobuild")),
    )


def _first_choices(matrix: dict[str, Any]) -> dict[str, str]:
    """An empty list means any version, and null that it is left out."""
    choices = {name: (value or [""])[0] if isinstance(value, list) else value for name, value in matrix.items()}
    return {name: str(value) for name, value in choices.items() if value is not None}


def _requirement(name: str, version: str) -> str | None:
    if name in _NO_PACKAGES:
        return None
    return f"{name}=={version}" if version[:1].isdigit() else name + version
