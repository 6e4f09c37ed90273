"""The `[tool.bench]` table of `pyproject.toml`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from bench_core.errors import BenchError
from bench_core.project.policy import DEFAULT_THRESHOLD, Policy
from bench_core.project.pyproject import parse_pyproject, read_pyproject, table
from bench_core.project.quantities import parse_duration, parse_threshold
from bench_core.records import Label, Verdict

_MISNAMED = ("rlcore-bench", "bench")


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _one_or_many(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        raise ValueError(f'write a pattern or a list of them, such as ["test_disk*"], not {value!r}')
    return [value] if isinstance(value, str) else value


def _all_or_patterns(value: Any) -> Any:
    return (["*"] if value else []) if isinstance(value, bool) else value


def parse_verdicts(value: Any) -> tuple[Verdict, ...]:
    """Verdicts in any case, from a list or from text with commas or spaces between them."""
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    words = text.lower().replace(",", " ").split()
    for word in words:
        if word not in set(Verdict):
            raise ValueError(f"{word!r} is not a verdict. The verdicts are {', '.join(Verdict)}")
    return tuple(map(Verdict, words))


Threshold = Annotated[float, BeforeValidator(parse_threshold)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]


class Settings(BaseModel):
    """Keys are written with hyphens. Command-line options override them."""

    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=lambda name: name.replace("_", "-"))

    project: Label | None = None
    testbed: Label | None = None
    default_branch: Label | None = None
    pytest_args: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    setup: str | None = None
    setup_inputs: Patterns = ()
    reuse_setup: bool = True
    python: str | None = None
    import_roots: Patterns = ()
    benchmark_paths: Patterns = ()
    reaches_all: Patterns = ()
    budget: Duration | None = None
    timeout: Duration | None = None
    fixed_allocator: bool = True
    exclusive: Annotated[Patterns, BeforeValidator(_all_or_patterns)] = ()
    threshold: Threshold = DEFAULT_THRESHOLD
    thresholds: dict[str, Threshold] = {}
    mute: Patterns = ()
    fail_on: Annotated[tuple[Verdict, ...], BeforeValidator(parse_verdicts)] = ()

    def policy(self, threshold: float | None = None) -> Policy:
        return Policy(self.threshold if threshold is None else threshold, self.thresholds, self.mute)


def parse_settings(content: bytes, source: str) -> Settings:
    """Read the settings from the content of a `pyproject.toml`, which errors call `source`."""
    try:
        return Settings.model_validate(table(parse_pyproject(content, source), "tool").get("bench") or {})
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            known = ", ".join(str(field.alias) for field in Settings.model_fields.values())
            cause = f"there is no such setting. The settings are {known}"
        key = ".".join(str(part) for part in problem["loc"])
        raise BenchError(f"{source}: [tool.bench] {key}: {cause}") from error


def find_settings(start: Path) -> Path | None:
    """The nearest `pyproject.toml` with a `[tool.bench]` table, from `start` up to the repository's root."""
    for folder in (start, *start.parents):
        tools = table(read_pyproject(folder), "tool")
        if "bench" in tools:
            return folder / "pyproject.toml"
        # Left unread, the gate in such a table would let everything through.
        if misnamed := next((name for name in tools if name.lower().replace("_", "-") in _MISNAMED), None):
            raise BenchError(f"{folder / 'pyproject.toml'} has [tool.{misnamed}]. The settings go under [tool.bench]")
        if (folder / ".git").exists():
            break
    return None


def load_settings(start: Path) -> Settings:
    path = find_settings(start)
    return parse_settings(path.read_bytes(), str(path)) if path else Settings()
