"""The numbers that a file gives beside a benchmark's own result, as readings of its other metrics."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bench_core.formats import asv
from bench_core.formats.fields import Number, lookup
from bench_core.formats.units import Unit
from bench_core.metrics import Metric
from bench_core.records import MAX_LABEL_LENGTH, Reading, Result, Run, Status, shortened

UNDESCRIBED = "The file does not say which way is better, so lower is assumed. [tool.bench.metrics] can say."

_NUMBER: TypeAdapter[float] = TypeAdapter(Number)


def number(value: Any) -> float | None:
    """A finite number, or None: an odd value here must not cost a file its times."""
    try:
        return _NUMBER.validate_python(value)
    except ValidationError:
        return None


def reading(name: str, values: Iterable[Any], unit: Unit | None) -> dict[str, Reading]:
    """The median of those values that are numbers, by its name. Empty if none is. `unit` is None if it is unknown."""
    known = unit or Unit("unit")
    samples = [known.convert(found) for value in values if (found := number(value)) is not None]
    if not samples or not name:
        return {}
    summary = Reading(
        unit=shortened(known.name, MAX_LABEL_LENGTH),
        value=statistics.median(samples),
        higher_is_better=known.higher_is_better,
        samples=tuple(samples) if len(samples) > 1 else (),
        note=None if unit else UNDESCRIBED,
    )
    return {shortened(name, MAX_LABEL_LENGTH): summary}


def with_declared(run: Run, declared: Sequence[Metric]) -> Run:
    """Another tool's run with the declared numbers of `extra_info` as readings, and its counters as declared."""
    if not declared or run.source == Run.model_fields["source"].default:
        return run
    results = [_with_declared(result, declared) for result in run.results]
    if run.source == "asv":
        results = [each.replace(higher_is_better=_is_higher_better(each, declared)) for each in results]
    return run.replace(results=results)


def _is_higher_better(result: Result, declared: Sequence[Metric]) -> bool:
    directions = {metric.name: metric.higher_is_better for metric in declared}
    return asv.unit_of(result.name, result.unit, directions).higher_is_better


def _with_declared(result: Result, declared: Sequence[Metric]) -> Result:
    found = {}
    for metric in declared if result.status is Status.MEASURED else ():
        name = metric.name
        meaning: dict[str, Any] = {"higher_is_better": metric.higher_is_better, "exact": metric.exact}
        if own := result.metrics.get(name):
            # A unit that the file states is the one that its number is in.
            described = {"unit": metric.unit, "note": None} if own.note == UNDESCRIBED else {}
            found[name] = own.replace(**meaning, **described)
        elif (value := number(lookup(result.details, "extra_info", name))) is not None:
            found[name] = Reading(unit=metric.unit, value=value, **meaning)
    return result.replace(metrics=result.metrics | found) if found else result


def unread(run: Run, declared: Iterable[str]) -> list[str]:
    """The declared names that some benchmark's `extra_info` gives something other than a finite number."""
    return [
        name
        for name in declared
        if any(
            name not in result.metrics and lookup(result.details, "extra_info", name) is not None
            for result in run.results
        )
    ]
