"""asv's result files, formats 1 and 2: one per machine, commit and environment.

The machine and environment are the testbed. Each combination of parameters is a result, named as in asv.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bench_core.formats.document import MAX_FILE_BYTES, load_document
from bench_core.formats.fields import (
    Number,
    Reading,
    Shape,
    details,
    first_word,
    label,
    lookup,
    moment,
    whole_number,
)
from bench_core.formats.problems import FormatError
from bench_core.formats.summary import summarise
from bench_core.formats.units import BYTES, Unit, parse_unit
from bench_core.metrics import Metric
from bench_core.names import parts, without_addresses
from bench_core.project.policy import matches
from bench_core.records import MAX_BENCHMARKS, MAX_LABEL_LENGTH, SECONDS, Environment, Result, Run, Status, shortened

ASSUMED = "asv does not say which way is better, so lower is assumed. [tool.bench.metrics] can say, under this name."

_UNITS = (
    (re.compile(r"time(raw)?_|Time(raw)?[A-Z_]"), SECONDS),
    (re.compile(r"(peak)?mem_|(Peak)?Mem[A-Z_]"), BYTES),
)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_Column = Annotated[list[Reading | None], BeforeValidator(_listed)]


class _Benchmark(Shape):
    """Each column has one entry per combination of parameters, or is null."""

    result: _Column
    params: list[list[Any]] | None = None
    stats_q_25: _Column = Field(default_factory=list)
    stats_q_75: _Column = Field(default_factory=list)
    stats_repeat: _Column = Field(default_factory=list)
    samples: list[list[Number] | None] | None = None


class _File(Shape):
    commit_hash: str
    results: dict[str, _Benchmark]


def recognises(document: dict[str, Any]) -> bool:
    return "commit_hash" in document or "result_columns" in document


def unit_of(name: str, written: str, directions: Mapping[str, bool] | None = None) -> Unit:
    """The unit that a benchmark names. For a `track_`, `directions` can say by pattern whether higher is better."""
    unit = parse_unit(label(written) or "")
    unit = replace(unit, name=shortened(unit.name, MAX_LABEL_LENGTH))
    said = [higher for pattern, higher in (directions or {}).items() if matches(name, [pattern])]
    return replace(unit, higher_is_better=said[0]) if said and _is_tracked(name) and unit.name != SECONDS else unit


def is_direction_assumed(name: str, metric: Metric, declared: Iterable[str] = ()) -> bool:
    is_plain = metric.unit not in (SECONDS, BYTES) and not metric.higher_is_better
    return _is_tracked(name) and is_plain and not matches(name, declared)


def _is_tracked(name: str) -> bool:
    return parts(name).own.startswith(("track_", "Track"))


def read_index(result_file: Path) -> Any:
    """The `benchmarks.json` that asv keeps above each machine's folder. Only that has the units."""
    path = result_file.absolute().parent.with_name("benchmarks.json") if result_file.absolute().parent.name else None
    try:
        return load_document(path, MAX_FILE_BYTES) if path and path.is_file() else None
    except FormatError as error:
        raise FormatError(f"takes its units from {path}, which {error}") from error


def read(document: dict[str, Any], index: Any = None) -> list[Run]:
    if whole_number(document.get("version", 1)) not in (1, 2):
        raise FormatError(f"has asv's format {document['version']!r:.50}; only 1 and 2 are known")
    listed = document.get("results")
    if isinstance(listed, dict):
        document = document | {"results": {name: _columns(name, document) for name in listed}}
    file = _File.model_validate(document)
    results = tuple(
        result for name, entry in file.results.items() for result in _results(name, entry, lookup(index, name, "unit"))
    )
    if not results:
        raise FormatError("holds no results, so no benchmarks ran")
    machine, requirements = document.get("params"), document.get("requirements")
    place = [label(lookup(machine, "machine")), label(document.get("env_name"))]
    starts = [moment(lookup(entry.model_extra, "started_at")) for entry in file.results.values()]
    packages = requirements if isinstance(requirements, dict) else {}
    return [
        Run(
            source="asv",
            testbed=label("/".join(filter(None, place))) or "cpu",
            commit=label(file.commit_hash),
            commit_time=moment(document.get("date")),
            time=min(filter(None, starts), default=None),
            environment=Environment(
                cpu=label(lookup(machine, "cpu")),
                cores=whole_number(lookup(machine, "num_cpu")),
                system=first_word(lookup(machine, "os")),
                architecture=label(lookup(machine, "arch")),
                python=label(document.get("python")),
                packages={name: version for name in packages if (version := label(packages[name]))},
            ),
            details=details({"params": machine}),
            results=results,
        )
    ]


def _columns(name: str, document: dict[str, Any]) -> dict[str, Any]:
    """One benchmark's entry, in either format, by the column names of format 2."""
    entry, columns = document["results"][name], document.get("result_columns")
    if isinstance(columns, list) and isinstance(entry, list):
        return {"result": None} | dict(zip(map(str, columns), entry, strict=False))
    entry = entry if isinstance(entry, dict) else {"result": entry}
    stats = _listed(entry.get("stats"))
    return {
        **{f"stats_{key}": [lookup(one, key) for one in stats] for key in ("q_25", "q_75", "repeat")},
        **entry,
        "version": lookup(document, "benchmark_version", name),
        "started_at": lookup(document, "started_at", name),
    }


def _results(name: str, benchmark: _Benchmark, written: Any) -> Iterator[Result]:
    params = [_stable(values) for values in benchmark.params or []]
    count = math.prod(len(values) for values in params)
    if count > MAX_BENCHMARKS or (len(benchmark.result) != count and benchmark.result != [None]):
        raise FormatError(
            f"has {len(benchmark.result)} values for the {count} combinations of parameters of {name[:200]!r}"
        )
    by_prefix = next((unit for prefix, unit in _UNITS if prefix.match(name.rpartition(".")[2])), None)
    unit = unit_of(name, by_prefix or label(written) or "unit")
    for index, combination in enumerate(itertools.product(*params)):
        yield Result(
            name=shortened(f"{name}({', '.join(combination)})" if params else name),
            unit=unit.name,
            higher_is_better=unit.higher_is_better,
            details=details({"version": lookup(benchmark.model_extra, "version")}),
            **_converted(_fields(benchmark, index), unit),
        )


def _stable(values: list[Any]) -> list[str]:
    """As asv writes them since version 0.4: without addresses, and numbered where they are then alike."""
    texts = [without_addresses(str(value)) for value in values]
    totals, seen = Counter(texts), Counter[str]()
    for position, text in enumerate(texts):
        if totals[text] > 1:
            texts[position] = f"{text} ({seen[text]})"
            seen[text] += 1
    return texts


def _converted(fields: dict[str, Any], unit: Unit) -> dict[str, Any]:
    """Only a tracked number has a unit of its own, and it has only the one value."""
    return (
        fields
        if (unit.scale, unit.inverted) == (1, False) or "median" not in fields
        else {"median": unit.convert(fields["median"])}
    )


def _fields(benchmark: _Benchmark, index: int) -> dict[str, Any]:
    value = benchmark.result[index] if index < len(benchmark.result) else None
    if value is None:
        return {"status": Status.FAILED, "note": "asv recorded a failure."}
    if not math.isfinite(value):
        return {"status": Status.SKIPPED, "note": "asv recorded no value."}
    samples = (benchmark.samples or [])[index : index + 1]
    repeats = _finite(benchmark.stats_repeat, index)
    return {
        **(summarise(samples[0]) if samples and samples[0] else {"rounds": int(repeats) if repeats else None}),
        **{
            quartile: given
            for quartile, column in (("q1", benchmark.stats_q_25), ("q3", benchmark.stats_q_75))
            if (given := _finite(column, index)) is not None
        },
        "median": value,
    }


def _finite(column: list[float | None], index: int) -> float | None:
    value = column[index] if index < len(column) else None
    return value if value is not None and math.isfinite(value) else None
