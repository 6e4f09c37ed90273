"""Google Benchmark's JSON. A result is the real time per iteration, over the repetitions of a `run_name`."""

import re
from typing import Any, Literal

from bench_core import records
from bench_core.formats.fields import (
    BenchmarkName,
    Reading,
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
from bench_core.records import Environment, Result, Run, Status

# Every other number in a row is a counter.
_BOOKKEEPING = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "memory_iterations", "cpu_time", "label"),
}
_MEMORY_COUNTERS = {
    "allocs_per_iter": Unit("allocs/op"),
    **dict.fromkeys(("max_bytes_used", "total_allocated_bytes", "net_heap_growth"), Unit(BYTES)),
}
_OLD_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)")


class _Row(Shape):
    name: BenchmarkName
    run_name: BenchmarkName | None = None
    run_type: Literal["iteration", "aggregate"] | None = None
    aggregate_name: str | None = None
    real_time: Reading | None = None
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    error_occurred: bool = False
    skipped: bool = False

    @property
    def seconds(self) -> float:
        return parse_unit(self.time_unit).convert(self.real_time or 0.0)


class _File(Shape):
    benchmarks: list[_Row]


def recognises(document: dict[str, Any]) -> bool:
    rows = document.get("benchmarks")
    if not isinstance(rows, list):
        return False
    if not rows:
        return "context" in document
    return isinstance(rows[0], dict) and not rows[0].keys().isdisjoint(("real_time", "time_unit", "run_type"))


def read(document: dict[str, Any]) -> list[Run]:
    groups: dict[str, dict[str | None, list[_Row]]] = {}
    rows = _File.model_validate(document).benchmarks
    names = {row.name for row in rows}
    for index, row in enumerate(rows):
        name, aggregate = _place(row, names)
        if aggregate not in (None, "mean", "median", "stddev"):
            continue
        if not (row.error_occurred or row.skipped) and (row.real_time is None or not 0 <= row.real_time < 1e100):
            raise FormatError(f"has no usable real_time in benchmarks[{index}] ({row.name!r})")
        groups.setdefault(name, {}).setdefault(aggregate, []).append(row)
    if not groups:
        raise FormatError("holds no results, so no benchmarks ran. Check --benchmark_filter")
    context = document.get("context")
    return [
        Run(
            source="google-benchmark",
            time=moment(lookup(context, "date")),
            environment=Environment(cores=whole_number(lookup(context, "num_cpus"))),
            details=details({"context": context}),
            results=tuple(_result(name, group) for name, group in groups.items()),
        )
    ]


def _place(row: _Row, names: set[str]) -> tuple[str, str | None]:
    """The benchmark that a row belongs to, and which aggregate it is, if any."""
    suffixed = _OLD_AGGREGATE.fullmatch(row.name)
    if row.run_type == "aggregate":
        name, _, suffix = row.name.rpartition("_")
        return row.run_name or name or row.name, row.aggregate_name or suffix
    # Before `run_type`, only the suffix marked an aggregate, and aggregates never came alone.
    if row.run_type is None and suffixed and names & {f"{suffixed[1]}_stddev", f"{suffixed[1]}_RMS"}:
        return suffixed[1], suffixed[2]
    return row.run_name or row.name, None


def _result(name: str, group: dict[str | None, list[_Row]]) -> Result:
    repetitions = group.get(None, [])
    for row in repetitions:
        if row.error_occurred:
            return Result(name=name, status=Status.FAILED, note=label(lookup(row.model_extra, "error_message")))
        if row.skipped:
            return Result(name=name, status=Status.SKIPPED, note=label(lookup(row.model_extra, "skip_message")))
    extra = next(iter(group.values()))[0].model_extra or {}
    if repetitions:
        fields = summarise([row.seconds for row in repetitions])
        # One repetition is a mean over many iterations, so it is not a single round. Its spread is unknown.
        if len(repetitions) == 1 and extra.get("iterations") != 1:
            fields["rounds"] = None
    else:
        fields = {str(aggregate): rows[0].seconds for aggregate, rows in group.items()}
        fields["rounds"] = whole_number(extra.get("repetitions")) or None
        if not fields.keys() & {"mean", "median"}:
            raise FormatError(f"has neither repetitions, a mean nor a median for {name!r}")
    counted = [row.model_extra or {} for row in repetitions or group.get("median") or group["mean"]]
    metrics: dict[str, records.Reading] = {}
    for counter in dict.fromkeys(key for row in counted for key in row if key not in _BOOKKEEPING):
        metrics |= reading(counter, (row.get(counter) for row in counted), _unit_of(counter))
    return Result(name=name, details=details(extra), metrics=metrics, **fields)


def _unit_of(counter: str) -> Unit | None:
    what = counter.removesuffix("_per_second")
    return _MEMORY_COUNTERS.get(counter) if what == counter else Unit(f"{what}/s", higher_is_better=True)
