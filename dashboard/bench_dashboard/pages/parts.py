"""Tables and blocks that several pages show."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode

from fastapi import Path, Query

from bench_core import wording
from bench_core.analysis.headlines import by_urgency, cannot_tell, gist, headline, outcome, stands_out, urgency
from bench_core.analysis.moves import Kind, all_moves, moves
from bench_core.analysis.reach import is_folded, labels
from bench_core.analysis.repeats import repeat_commands
from bench_core.analysis.trials import as_reported
from bench_core.metrics import Metric
from bench_core.records import Comparison, Result, Row, Verdict
from bench_core.report import answers
from bench_core.report.csv import Cell
from bench_core.report.export import metric_columns
from bench_core.report.links import Source
from bench_core.store import ComparisonSummary
from bench_dashboard import names, plot
from bench_dashboard.change_chart import change_chart
from bench_dashboard.facts import facts_table, unrecorded
from bench_dashboard.findings import Counted, Counts
from bench_dashboard.scale import ChangeScale
from bench_dashboard.table import Table, fields
from bench_dashboard.view import BenchmarkLinks, View

IdPath = Annotated[int, Path(ge=1, lt=2**31)]
IdQuery = Annotated[int | None, Query(ge=1, lt=2**31)]
LIST_LENGTH = 50

_STATE = ("against", "verdict", "q", "sort", "page")

_ROW_COLUMNS = {
    **fields("name", "unit", "max", "mean", "head", "base", "change", "low", "high", "verdict", "muted"),
    "notes": lambda row: " ".join(row.notes),
    "functions": lambda row: "; ".join(f"{wording.place(s)} {wording.growth(s)}" for s in row.hotspots),
    **fields("watched", "reached", "untouched"),
    "causes": lambda row: "; ".join(map(wording.cause, row.causes)),
    "hotspots": lambda row: "; ".join(map(wording.hotspot, row.hotspots)),
    "metrics": lambda row: "; ".join(wording.metric_change(move.name, move.metric) for move in moves(row)),
}


@dataclass(frozen=True)
class Judged:
    """What `judged.html` shows of a comparison. `families` is empty when the order keeps none together.

    `folded` counts the untouched rows that the table leaves out. `id` is that of a comparison shown as it was stored.
    `counts` has every label of the comparison, and counts the rows that the search `found`.
    """

    comparison: Comparison
    lead: Verdict | Kind
    answer: str
    reach: str | None
    counts: Counter[str]
    found: int
    folded: int
    id: int | None
    commands: dict[str, str]
    source: Source
    scale: ChangeScale
    chart: plot.Figure | None
    families: dict[str, str]
    link: BenchmarkLinks
    back: str
    unrecorded: str | None
    tables: tuple[Table[Any], ...]


def judged(view: View, comparison: Comparison, /, *, as_stored: bool = True, **visitor: int | None) -> Judged:
    """`visitor` names the run or comparison whose point a benchmark's page is to draw."""
    lead, answer, comparison = _tone(comparison), answers.sentence(comparison), as_reported(comparison)
    families = names.families(row.name for row in comparison.rows)
    labelled = {id(row): labels(row) for row in comparison.rows}
    every = Table("rows", _by_family(comparison.rows, families), _ROW_COLUMNS, ranks={"verdict": urgency})
    found = every.searched(view.asked("q"), lambda row: row.name)
    counts = Counter(dict.fromkeys(set().union(*labelled.values()), 0))
    counts.update(word for row in found.items for word in labelled[id(row)])
    wanted = view.asked("verdict")
    rows = [row for row in found.items if wanted in ("", "all", *labelled[id(row)])]
    folded = 0 if wanted or view.asked("q") or view.asked("csv") else sum(map(is_folded, rows))
    rows = list(filterfalse(is_folded, rows)) if folded else rows
    table = view.arranged(replace(found, items=rows))
    if table.sort.removeprefix("-") not in ("", "name") or len(set(families.values())) < 2:
        families = {}
    measured = [row for row in table.items if not row.untouched]
    scale = ChangeScale.of(measured, comparison.threshold)
    back = urlencode({name: view.asked(name) for name in _STATE if view.asked(name)})
    link = histories(view, comparison.testbed, back=back, **visitor)
    drawn = () if view.asked("csv") else measured
    chart = change_chart(drawn, scale, comparison.threshold, lambda row: link(row.name, row.unit))
    facts = facts_table(comparison.base, comparison.head)
    return Judged(
        comparison=comparison,
        lead=lead,
        answer=answer,
        reach=answers.reach(comparison),
        counts=counts,
        found=len(found.items),
        folded=folded,
        id=visitor.get("comparison") if as_stored else None,
        commands=repeat_commands(comparison, table.shown),
        source=source_of(view, comparison),
        scale=scale,
        chart=chart,
        families=families,
        link=link,
        back=back,
        unrecorded=unrecorded(comparison.base, comparison.head),
        tables=(table, facts, Table("uncovered", comparison.uncovered, fields("function", "file", "line"))),
    )


def histories(view: View, testbed: str, **parameters: Any) -> BenchmarkLinks:
    """Links from a run or a comparison. Its testbed is gone if that was deleted and was the only one there."""
    return view.benchmarks(testbed=testbed if testbed in view.testbeds else None, **parameters)


def way_back(view: View, pr: int | None, kind: Literal["run", "comparison"], number: int) -> str:
    """The page of the run or comparison that the reader came from, as it was left. `back=` carries that state."""
    state = {name: value for name, value in parse_qsl(view.asked("back")) if name in _STATE}
    if pr and not view.store.is_deleted(kind, number):
        return view.url(f"/pulls/{pr}", push=f"{kind}:{number}", **state)
    return view.root(f"/{kind}s/{number}", **state)


def _tone(comparison: Comparison) -> Verdict | Kind:
    """A few unsure rows among many that are the same give no cause for a warning's colour."""
    lead = headline(comparison)
    calm = lead is Verdict.UNSURE and not (cannot_tell(comparison) or comparison.partial or all_moves(comparison.rows))
    return Verdict.SAME if calm else lead


def source_of(view: View, comparison: Comparison) -> Source:
    return Source(comparison, view.forge())


def _by_family(rows: Sequence[Row], families: dict[str, str]) -> list[Row]:
    """The rows that stand out, by verdict and worst family first; then all the others, in the suite's order."""
    groups: dict[tuple[str | None, str], list[Row]] = {}
    for row in by_urgency(filter(stands_out, rows)):
        groups.setdefault((gist(row), families[row.name]), []).append(row)
    for row in filterfalse(stands_out, rows):
        groups.setdefault((None, families[row.name]), []).append(row)
    return [row for group in groups.values() for row in group]


def results_table(view: View, results: Sequence[Result]) -> Table[Result]:
    statistics = fields("median", "mean", "min", "max", "stddev", "q1", "q3", "rounds", "note")
    others = metric_columns((name, each.unit) for result in results for name, each in result.metrics.items())
    table = Table("results", results, fields("name", "unit", "status") | {"rate": _rate} | statistics | others)
    return view.arranged(table.searched(view.asked("q"), lambda result: result.name))


def _rate(result: Result) -> float | None:
    return Metric.of(result).shown(result.value)


def _count_columns(counts: Callable[[Any], Counts | None]) -> dict[str, Callable[[Any], Cell]]:
    def column(verdict: str) -> Callable[[Any], Cell]:
        return lambda item: (counts(item) or {}).get(verdict)

    return {verdict.value: column(verdict) for verdict in (*Verdict, Kind.WORSE, Kind.BETTER)}


def pushes_table(name: str, pushes: Sequence[Counted]) -> Table[Counted]:
    described = fields("pr", "testbed", "time", "branch", "message", of=lambda push: push.stored)
    return Table(name, pushes, described | fields("commit") | _count_columns(lambda push: push.counts.now()))


def comparisons_table(summaries: Sequence[ComparisonSummary]) -> Table[ComparisonSummary]:
    described = fields("id", "time", "testbed", "pr", "method", "base", "head", "dirty", "branch", "message")
    return Table("comparisons", summaries, described | _count_columns(outcome))
