"""github-action-benchmark's `data.js`, and the same JSON without the script around it.

Each entry is a run. Its suite is the testbed, because teams put the system or the device in the suite's name.
"""

import itertools
import re
import statistics
from collections import Counter
from typing import Any, NamedTuple

from bench_core.formats.fields import BenchmarkName, Number, Shape, details, label, lookup, moment
from bench_core.formats.problems import FormatError
from bench_core.formats.readings import reading
from bench_core.formats.summary import summarise
from bench_core.formats.units import Unit, parse_unit
from bench_core.records import Protocol, Reading, Result, Run, Status, shortened

SOURCE = "github-action-benchmark"

_BIGGER_IS_BETTER = ("pytest", "benchmarkjs", "customBiggerIsBetter")
_ROUNDS = re.compile(r"^rounds: ([0-9]{1,18})\s*$|^([0-9]{1,18}) samples\s*$", re.MULTILINE)
_GO_METRIC = re.compile(r"\t *(\S+) +(\S+)")
_PROCESSORS = re.compile(r"^([0-9]{1,9}) procs$", re.MULTILINE)
# Each metric of a Go line is listed after it, as `NAME - UNIT`.
_GO_SUFFIXES = r"(?: - \S+)?(?:-[0-9]+)?$"
_SPREAD = re.compile(r".+_(stddev|cv|RMS)")
_DEVIATION = re.compile(r"stddev: ([0-9]{1,30}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?)")


class _Bench(Shape):
    name: BenchmarkName
    value: Number | None = None
    unit: str

    @property
    def written(self) -> str:
        """Its own unit. A Go line with several metrics leaves the rest of the line after it."""
        return label(self.unit.partition("\t")[0]) or ""


class _Key(NamedTuple):
    """A latency is no repeat of a throughput, nor a peak of the bytes per operation."""

    name: str
    unit: str
    inverted: bool
    is_rate: bool


class _Commit(Shape):
    id: str


class _Entry(Shape):
    commit: _Commit
    date: Number
    tool: str = ""
    benches: list[_Bench]


class _File(Shape):
    entries: dict[str, list[_Entry]]


def recognises(document: dict[str, Any]) -> bool:
    return "entries" in document


def read(document: dict[str, Any]) -> list[Run]:
    repository = re.search(r"([^/]+/[^/]+?)(?:\.git)?/?$", label(document.get("repoUrl")) or "")
    entries = [
        (suite, entry)
        for suite, listed in _File.model_validate(document).entries.items()
        for entry in listed
        if _benches(entry)
    ]
    if not entries:
        raise FormatError("holds no results, so no benchmarks ran")
    entries.sort(key=lambda pair: pair[1].date)
    return [_run(repository[1] if repository else "default", suite, entry) for suite, entry in entries]


def _run(project: str, suite: str, entry: _Entry) -> Run:
    commit = entry.commit.model_extra
    pull = re.search(r"/pull/([1-9][0-9]{0,8})(?:/|$)", label(lookup(commit, "url")) or "")
    message = lookup(commit, "message")
    bigger, names = entry.tool in _BIGGER_IS_BETTER, {bench.name for bench in entry.benches}
    repeats: dict[tuple[str, str], list[tuple[_Bench, Unit]]] = {}
    for bench, name in zip(benches := _benches(entry), _names(benches, entry.tool), strict=True):
        unit = parse_unit(bench.written, bigger)
        repeats.setdefault((name, unit.name), []).append((bench, unit))
    return Run(
        source=SOURCE,
        project=project,
        testbed=label(suite) or "cpu",
        commit=label(entry.commit.id),
        message=label(message.strip().partition("\n")[0]) if isinstance(message, str) else None,
        # A pull request's entry gives the time of its repository's last update.
        commit_time=None if pull else moment(lookup(commit, "timestamp")),
        pr=int(pull[1]) if pull else None,
        time=moment(entry.date),
        protocol=Protocol(statistic="mean"),
        details=details({"tool": entry.tool}),
        results=tuple(_result(name, each, names, bigger=bigger) for (name, _), each in repeats.items()),
    )


def _benches(entry: _Entry) -> list[_Bench]:
    """Without the rows in which Google Benchmark gives a spread. They would pass for times."""
    return [bench for bench in entry.benches if not (entry.tool == "googlecpp" and _SPREAD.fullmatch(bench.name))]


def _names(benches: list[_Bench], tool: str) -> list[str]:
    """A name for each, which only the repeats of one benchmark share. Google Benchmark's are unique, and shuffled."""
    if tool == "googlecpp":
        return [bench.name for bench in benches]
    keys = [_Key(name, *_kind(bench)) for name, bench in zip(_with_processors(benches), benches, strict=True)]
    owners = _owners(keys, _GO_SUFFIXES if tool == "go" else "$")
    found: dict[_Key, dict[object, int]] = {}
    for key, owner in zip(keys, owners, strict=True):
        found.setdefault(key, {}).setdefault(owner, len(found[key]) + 1)
    # With the count in the name, no row is paired with another once one of them comes or goes.
    return [
        shortened(f"{key.name} ({found[key][owner]} of {len(found[key])})") if len(found[key]) > 1 else key.name
        for key, owner in zip(keys, owners, strict=True)
    ]


def _with_processors(benches: list[_Bench]) -> list[str]:
    """`go test -cpu 1,4` runs a benchmark twice, and the action leaves the number out of its name."""
    counts = [found[1] if (found := _PROCESSORS.search(str(lookup(b.model_extra, "extra")))) else "1" for b in benches]
    pairs = list(zip((bench.name for bench in benches), counts, strict=True))
    variants = Counter(name for name, _ in set(pairs))
    return [shortened(f"{name}-{count}") if variants[name] > 1 else name for name, count in pairs]


def _kind(bench: _Bench) -> tuple[str, bool, bool]:
    unit = parse_unit(bench.written)
    return unit.name, unit.inverted, "/" in bench.written


def _owners(keys: list[_Key], suffixes: str) -> list[tuple[int, int]]:
    """A label that the repeats of one benchmark share. They stand together, and are as many as most others'."""
    stretches = [list(each) for _, each in itertools.groupby(keys, lambda key: re.sub(suffixes, "", key.name))]
    usual = max(statistics.multimode(count for stretch in stretches for count in Counter(stretch).values()))
    owners = []
    for position, stretch in enumerate(stretches):
        counts, seen = Counter(stretch), Counter[_Key]()
        for key in stretch:
            owners.append((position, 0 if counts[key] % usual else seen[key] // usual))
            seen[key] += 1
    return owners


def _result(name: str, benches: list[tuple[_Bench, Unit]], names: set[str], *, bigger: bool) -> Result:
    """From the benches of one name whose units are stored alike. The first says which is the benchmark's own."""
    bench, unit = benches[0]
    repeats = []
    others: dict[str, list[Any]] = {}
    for each, own in benches:
        if _kind(each) == _kind(bench):
            repeats.append((each, own))
        else:
            others.setdefault(each.written, []).append(each.value)
        for value, written in _GO_METRIC.findall(each.unit):
            # Newer versions of the action list each of them again, as a benchmark.
            if f"{each.name} - {written}" not in names:
                others.setdefault(written, []).append(value)
    metrics: dict[str, Reading] = {}
    for written, given in others.items():
        parsed = parse_unit(written, bigger)
        metrics |= reading(written, given, Unit(written, higher_is_better=True) if parsed.inverted else parsed)
    values = [own.convert(repeat.value) for repeat, own in repeats if repeat.value is not None]
    fields: dict[str, Any] = {"status": Status.SKIPPED, "note": "the file gives no value."}
    if len(values) > 1:
        fields = summarise(values) | {"median": None}
    elif values:
        deviation = _DEVIATION.fullmatch(str(lookup(bench.model_extra, "range")))
        rounds = _ROUNDS.search(str(lookup(bench.model_extra, "extra")))
        fields = {
            "mean": values[0],
            # Only pytest's entries have this form of range. It is in seconds, although the value is a rate.
            "stddev": float(deviation[1]) if deviation and unit.inverted else None,
            "rounds": int(rounds[1] or rounds[2]) if rounds else None,
        }
    return Result(name=name, unit=unit.name, higher_is_better=unit.higher_is_better, metrics=metrics, **fields)
