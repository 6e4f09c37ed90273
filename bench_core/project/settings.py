"""The `[tool.bench]` table of `pyproject.toml`."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from bench_core.errors import BenchError
from bench_core.metrics import BUILT_IN, GPU_MEMORY, PEAK_MEMORY, TIME, Metric
from bench_core.project.policy import DEFAULT_THRESHOLD, Policy
from bench_core.project.pyproject import parse_pyproject, read_pyproject, table
from bench_core.project.quantities import parse_duration, parse_threshold
from bench_core.records import Label, MetricVerdict, Verdict

_MISNAMED = ("rlcore-bench", "bench")
_RESERVED: dict[str, str] = {name: name for name in (*Verdict, *BUILT_IN)}


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _one_or_many(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        raise ValueError(f'write a pattern or a list of them, such as ["test_disk*"], not {value!r}')
    return [value] if isinstance(value, str) else value


def _shell_line(line: str) -> str:
    if not line.strip() or "\0" in line:
        raise ValueError("write a shell line, such as \"python -c 'import shop'\"")
    return line


def _as_table(value: Any) -> Any:
    return {"run": value} if isinstance(value, str) else value


def _all_or_patterns(value: Any) -> Any:
    return (["*"] if value else []) if isinstance(value, bool) else value


def parse_gate(value: Any) -> tuple[str, ...]:
    """Verdicts in any case and names of metrics, from a list or from text with commas or spaces between them."""
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    words = text.replace(",", " ").split()
    return tuple(_RESERVED.get(word.lower(), word) for word in words)


def check_gate(fail_on: Iterable[str], *settings: "Settings") -> None:
    """Refuse a name that could never fail the gate: one that none of `settings` declares or measures."""
    metrics = dict.fromkeys([*BUILT_IN, *(name for each in settings for name in each.metrics)])
    for word in fail_on:
        if word not in set(Verdict) and word not in metrics:
            raise ValueError(
                f"{word!r} is not a verdict or a metric. The verdicts are {', '.join(Verdict)}. "
                f"The metrics are {', '.join(metrics)}, and more can be declared under [tool.bench.metrics]"
            )
        if word in (PEAK_MEMORY.name, GPU_MEMORY.name) and not any(each.memory for each in settings):
            raise ValueError(f"{word} is not measured, because [tool.bench] has memory = false")


def _metric_name(name: str) -> str:
    if name.lower() in {*_RESERVED, *MetricVerdict, TIME.name}:
        raise ValueError("that name is taken by a verdict or a built-in metric. Choose another")
    if parse_gate(name) != (name,):
        raise ValueError("a metric's name cannot hold a space or a comma, which separate the names in fail-on")
    return name


Threshold = Annotated[float, BeforeValidator(parse_threshold)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
ShellLine = Annotated[str, AfterValidator(_shell_line)]
HarnessName = Literal["pytest", "asv", "commands"]


class Declared(BaseModel):
    """An entry of `[tool.bench.metrics]`: a number that benchmarks put in `extra_info`, under the entry's name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    unit: Label
    better: Literal["higher", "lower"] = "lower"
    exact: bool = False
    threshold: Threshold | None = None


class Command(BaseModel):
    """An entry of `[tool.bench.commands]`: a shell line to time, and one that runs untimed before each time."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    run: ShellLine
    prepare: ShellLine | None = None


class Settings(BaseModel):
    """Keys are written with hyphens. Command-line options override them."""

    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=lambda name: name.replace("_", "-"))

    project: Label | None = None
    testbed: Label | None = None
    default_branch: Label | None = None
    pytest_args: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    harness: HarnessName | None = None
    commands: dict[Label, Annotated[Command, BeforeValidator(_as_table)]] = {}
    isolate: bool = False
    needs: Patterns = ()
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
    memory: bool = True
    metrics: dict[Annotated[Label, AfterValidator(_metric_name)], Declared] = {}
    fail_on: Annotated[tuple[str, ...], BeforeValidator(parse_gate)] = ()

    @field_validator("fail_on")
    @classmethod
    def _can_fail(cls, fail_on: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        check_gate(fail_on, cls.model_construct(**info.data))
        return fail_on

    def policy(self, threshold: float | None = None) -> Policy:
        of_metrics = {name: each.threshold for name, each in self.metrics.items() if each.threshold is not None}
        directions = {name: each.better == "higher" for name, each in self.metrics.items()}
        general = self.threshold if threshold is None else threshold
        return Policy(general, self.thresholds, self.mute, of_metrics, directions)


def parse_settings(content: bytes, source: str) -> Settings:
    """Read the settings from the content of a `pyproject.toml`, which errors call `source`."""
    try:
        return Settings.model_validate(table(parse_pyproject(content, source), "tool").get("bench") or {})
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        is_command = problem["loc"][:1] == ("commands",)
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) > 1:
            kind, keys = ("command", Command.model_fields) if is_command else ("metric", Declared.model_fields)
            cause = f"a {kind} has no such key. The keys are {', '.join(keys)}"
        elif problem["type"] in ("model_type", "missing") and is_command:
            cause = 'write a shell line, or a table such as {run = "shop index", prepare = "rm -rf index"}'
        elif problem["type"] == "model_type" and problem["loc"]:
            cause = 'write a table, such as {unit = "frames/s", better = "higher"}'
        elif problem["type"] == "extra_forbidden":
            known = ", ".join(str(field.alias) for field in Settings.model_fields.values())
            cause = f"there is no such setting. The settings are {known}"
        key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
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


def declared_metrics(settings: Settings) -> dict[str, Metric]:
    return {
        name: Metric(name, each.unit, each.better == "higher", each.exact) for name, each in settings.metrics.items()
    }


def load_settings(start: Path) -> Settings:
    path = find_settings(start)
    return parse_settings(path.read_bytes(), str(path)) if path else Settings()
