"""pyperf's JSON. Metadata is layered: the file's, then the benchmark's, then each worker run's."""

from typing import Any

from pydantic import AliasChoices, Field

from bench_core.formats.fields import (
    Amount,
    Shape,
    details,
    first_word,
    label,
    moment,
    whole_number,
)
from bench_core.formats.problems import FormatError
from bench_core.formats.readings import reading
from bench_core.formats.summary import summarise
from bench_core.formats.units import BYTES, Unit, parse_unit
from bench_core.metrics import PEAK_MEMORY
from bench_core.records import Environment, Result, Run, Status, shortened


class _Worker(Shape):
    metadata: dict[str, Any] = Field(default_factory=dict)
    values: list[Amount] = Field(default_factory=list, validation_alias=AliasChoices("values", "samples"))


class _Benchmark(Shape):
    metadata: dict[str, Any] = Field(default_factory=dict, validation_alias=AliasChoices("metadata", "common_metadata"))
    runs: list[_Worker] = Field(min_length=1)


class _File(Shape):
    metadata: dict[str, Any] = Field(default_factory=dict)
    benchmarks: list[_Benchmark]


def recognises(document: dict[str, Any]) -> bool:
    benchmarks = document.get("benchmarks")
    return isinstance(benchmarks, list) and any(isinstance(b, dict) and "runs" in b for b in benchmarks)


def read(document: dict[str, Any]) -> list[Run]:
    if whole_number(document.get("version", 1)) not in (1, 5, 6):
        raise FormatError(f"has pyperf's format {document['version']!r:.50}; only 5, 6 and 1.0 are known")
    file = _File.model_validate(document)
    first = file.benchmarks[0]
    facts = file.metadata | first.metadata | first.runs[0].metadata
    version, implementation = (
        first_word(facts.get("python_version")),
        label(facts.get("python_implementation")),
    )
    return [
        Run(
            source="pyperf",
            commit=label(facts.get("commit_id")),
            branch=label(facts.get("commit_branch")),
            commit_time=moment(facts.get("commit_date")),
            time=moment(facts.get("date")),
            environment=Environment(
                cpu=label(facts.get("cpu_model_name")),
                cores=whole_number(facts.get("cpu_count")),
                system=first_word(facts.get("platform")),
                python=f"{implementation} {version}"
                if version and implementation and implementation.casefold() != "cpython"
                else version,
            ),
            details=details(file.metadata),
            results=tuple(_result(index, b, file.metadata) for index, b in enumerate(file.benchmarks)),
        )
    ]


def _result(index: int, benchmark: _Benchmark, shared: dict[str, Any]) -> Result:
    facts = shared | benchmark.metadata | benchmark.runs[0].metadata
    name = facts.get("name")
    if not isinstance(name, str) or not name:
        raise FormatError(f"has no name in the metadata of benchmarks[{index}]")
    unit = parse_unit(label(facts.get("unit")) or "second")
    values = [unit.convert(value) for worker in benchmark.runs for value in worker.values]
    fields = summarise(values) if values else {"status": Status.SKIPPED, "note": "it was only calibrated."}
    workers = [shared | benchmark.metadata | worker.metadata for worker in benchmark.runs if worker.values]
    # Where a command was timed, the worker's own peak is only that of pyperf.
    peaks = [worker.get("command_max_rss" if "command" in worker else "mem_max_rss") for worker in workers]
    return Result(
        name=shortened(name),
        unit=unit.name,
        higher_is_better=unit.higher_is_better,
        details=details(benchmark.metadata),
        metrics=reading(PEAK_MEMORY.name, peaks if unit.name != BYTES else (), Unit(BYTES)),
        **fields,
    )
