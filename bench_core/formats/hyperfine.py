"""hyperfine's `--export-json`, in the shapes of versions 1 and 2. A result is a command's wall-clock time."""

from collections import Counter
from typing import Any

from pydantic import Field

from bench_core.formats.fields import (
    Amount,
    BenchmarkName,
    Shape,
    details,
    label,
    lookup,
    moment,
    whole_number,
)
from bench_core.formats.problems import FormatError
from bench_core.formats.readings import reading
from bench_core.formats.summary import summarise
from bench_core.formats.units import BYTES, Unit, parse_unit
from bench_core.metrics import PEAK_MEMORY
from bench_core.records import Environment, Reading, Result, Run, Status, shortened


class _Summary(Shape):
    mean: Amount
    median: Amount | None = None
    min: Amount | None = None
    max: Amount | None = None
    stddev: Amount | None = None


class _Command(_Summary):
    command: BenchmarkName
    times: list[Amount] | None = None
    exit_codes: list[int | None] | None = None


class _File(Shape):
    results: list[_Command]


class _Quantity(Shape):
    value: Amount
    unit: str = "second"


class _Measurement(Shape):
    time_wall_clock: _Quantity
    exit_code: int | None = 0


class _SecondCommand(Shape):
    command: BenchmarkName
    measurements: list[_Measurement] = Field(min_length=1)


class _SecondFile(Shape):
    results: list[_SecondCommand]


def recognises(document: dict[str, Any]) -> bool:
    return isinstance(document.get("results"), list)


def read(document: dict[str, Any]) -> list[Run]:
    version = document.get("schema_version", 1)
    if whole_number(version) == 1:
        results = [_first_shape(command) for command in _File.model_validate(document).results]
    elif whole_number(version) == 2:
        results = [_second_shape(command) for command in _SecondFile.model_validate(document).results]
    else:
        raise FormatError(f"has hyperfine's schema_version {version!r:.50}; only 1 and 2 are known")
    if not results:
        raise FormatError("holds no results, so no benchmarks ran")
    metadata = document.get("metadata")
    return [
        Run(
            source="hyperfine",
            time=moment(lookup(metadata, "start_time")),
            environment=Environment(
                system=label(lookup(metadata, "platform", "os")),
                architecture=label(lookup(metadata, "platform", "architecture")),
            ),
            details=details({"metadata": metadata}),
            results=_numbered(results),
        )
    ]


def _first_shape(command: _Command) -> Result:
    given = command.model_dump(include=set(_Summary.model_fields))
    fields = summarise(command.times) if command.times else given
    if not command.times:
        # The deviation is null exactly when there was one run.
        single = "stddev" in command.model_fields_set and command.stddev is None
        fields["rounds"] = 1 if single else len(command.exit_codes or ()) or None
    peaks = lookup(command.model_extra, "memory_usage_byte")
    # Where memory is not measured, every peak is zero.
    if isinstance(peaks, list) and any(peaks):
        fields["metrics"] = reading(PEAK_MEMORY.name, peaks, Unit(BYTES))
    return _result(command.command, fields, command.exit_codes or [], command.model_extra)


def _second_shape(command: _SecondCommand) -> Result:
    clocks = [measurement.time_wall_clock for measurement in command.measurements]
    times = [parse_unit(clock.unit).convert(clock.value) for clock in clocks]
    codes = [measurement.exit_code for measurement in command.measurements]
    name = lookup(command.model_extra, "name")
    shown = shortened(name) if isinstance(name, str) and name else command.command
    return _result(shown, summarise(times) | {"metrics": _metrics(command)}, codes, command.model_extra)


def _metrics(command: _SecondCommand) -> dict[str, Reading]:
    """Memory and hardware counters. CPU times would only repeat the wall time's news, and stay in the details."""
    runs = [measurement.model_extra or {} for measurement in command.measurements]
    found: dict[str, Reading] = {}
    for key, first in runs[0].items():
        unit = parse_unit(label(lookup(first, "unit")) or "")
        values = [lookup(run, key, "value") for run in runs]
        if key == "memory_peak_resident":
            found |= reading(
                PEAK_MEMORY.name, values if any(values) else (), unit if unit.name == BYTES else Unit(BYTES)
            )
        elif not key.startswith("time_"):
            found |= reading(key, values, unit)
    return found


def _result(name: str, fields: dict[str, Any], codes: list[int | None], extra: dict[str, Any] | None) -> Result:
    # hyperfine goes on after a failure only when asked to, so a steady non-zero status is the expected one.
    if len(set(codes)) > 1 or None in codes:
        failures = sum(code != 0 for code in codes)
        fields |= {"status": Status.FAILED, "note": f"{failures} of {len(codes)} runs ended in an error."}
    elif any(codes):
        fields["note"] = f"Every run exited with status {codes[0]}."
    return Result(name=_with_parameters(name, lookup(extra, "parameters")), details=details(extra or {}), **fields)


def _with_parameters(name: str, parameters: Any) -> str:
    """A scan's values that the name does not show, as when the command is named or only `--prepare` uses them."""
    given = parameters.items() if isinstance(parameters, dict) else ()
    values = {key: str(value.get("value") if isinstance(value, dict) else value) for key, value in given}
    unseen = [f"{key}={value}" for key, value in sorted(values.items()) if value not in name]
    return shortened(f"{name} ({', '.join(unseen)})") if unseen else name


def _numbered(results: list[Result]) -> tuple[Result, ...]:
    """One command can be timed twice, as with different `--prepare` steps."""
    seen: Counter[str] = Counter()
    numbered = []
    for result in results:
        seen[result.name] += 1
        suffix = f" #{seen[result.name]}" if seen[result.name] > 1 else ""
        numbered.append(result.replace(name=shortened(result.name + suffix)))
    return tuple(numbered)
