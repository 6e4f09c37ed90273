"""Which of the dashboard's addresses become files, and under which names.

The server can show any run and any pair of runs. A site has to choose, so its limits are counted in rows and points:
a small suite gets all of its history, and a large one the newest part.
"""

import hashlib
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from starlette.datastructures import QueryParams

from bench_core.analysis import pulls
from bench_core.analysis.headlines import by_urgency, is_flagged
from bench_core.analysis.trends import WINDOW
from bench_core.analysis.trials import as_reported
from bench_core.records import OPS
from bench_core.store import metric_of
from bench_dashboard.findings import key_of
from bench_dashboard.pages.shifts import MAX_WINDOW
from bench_dashboard.site import Site
from bench_dashboard.view import slug

_HISTORY_POINTS, _FEWEST_RUNS, _METRICS_SHARE = 300_000, 50, 0.25
_PULL_ROWS, _FEWEST_PULLS, _MOST_PULLS = 100_000, 20, 2000
_RECENT_ROWS, _FEWEST_RECENT = 10_000, 5
_EVIDENCE_ROWS = 50

# The lists, each with the parameters that make another file of it. The server gives those that take `before` a part
# at a time, so their CSV is a file too.
_LISTS = {
    "/": (),
    "/benchmarks": ("testbed",),
    "/shifts": ("testbed", "verdict"),
    "/shift": ("since", "run"),
    "/edits": (),
    "/pulls": ("before",),
    "/runs": ("testbed", "branch", "before"),
    "/comparisons": ("testbed", "before"),
}


class Page(NamedTuple):
    """An address of the dashboard, and its file in the site."""

    path: str
    parameters: tuple[tuple[str, str], ...]
    file: str


HOME = Page("/", (), "index.html")


class Plan:
    """`last` is how many runs each history shows. Without it, the size of the store decides."""

    def __init__(self, site: Site, project: str, last: int | None) -> None:
        self._site, self._store, self._project, self._last = site, site.store, project, last
        self._testbeds = site.store.testbeds(project)
        self._evidence = lru_cache(maxsize=None)(self._read_evidence)

    def page(self, path: str, query: QueryParams) -> Page | None:
        """The page that stands for an address, if the site has one."""
        if path in _LISTS:
            # A shift that only one benchmark's long history shows is told on that benchmark's page.
            return None if path == "/shift" and query.get("name") else self._list(path, query)
        if path == "/benchmark":
            return self._history(query)
        found = re.fullmatch(r"/(pulls|runs|comparisons)/([0-9]+)(/row|/profile)?", path)
        if found is None:
            return None
        kind, number, part = found[1], int(found[2]), found[3]
        if kind == "pulls":
            return None if part else self._pull(number, query)
        if part:
            return self._row(path, number, query)
        key = f"{kind.removesuffix('s')}:{number}"
        if key in self._recent:
            return _page(path, _picked(query, "show"))
        # An older measurement may still have a page as its pull request's standing.
        return self._pull(self._standing[key], QueryParams(push=key)) if key in self._standing else None

    def starts(self) -> list[Page]:
        """The pages that must exist whether or not a link leads there: comments lead to those of pull requests."""
        return [HOME, *(_page(f"/pulls/{number}", []) for number in self._pushes)]

    @cached_property
    def last(self) -> int:
        """How many runs the history of a benchmark's own result shows."""
        lines = sum(_METRICS_SHARE if metric else 1 for *_, metric in self._series) * len(self._measured)
        return self._last or _rounded(_HISTORY_POINTS / max(lines, 1))

    def _window(self, name: str, metric: str) -> int:
        """A history reaches back far enough to show what the list of shifts says of it."""
        runs = _rounded(self.last * _METRICS_SHARE) if metric else self.last
        if runs < min(WINDOW, self.runs) and (name, metric) in self._shifted:
            runs = WINDOW
        return min(self._last or runs, max(self.runs, 1))

    @cached_property
    def runs(self) -> int:
        """Of the default branch on the testbed that has most. Past what any history can show, they are not counted."""
        read = partial(self._store.runs, self._project, mainline=True, last=MAX_WINDOW + 1)
        return max((len(read(testbed=testbed)) for testbed in self._measured), default=0)

    def _list(self, path: str, query: QueryParams) -> Page:
        names = _LISTS[path]
        if query.get("csv") and "before" in names:
            return _page(path, _picked(query, *names[:-1], "csv"), ".csv")
        return _page(path, _picked(query, *names))

    def _history(self, query: QueryParams) -> Page | None:
        name, unit, metric = query.get("name", ""), query.get("unit", ""), query.get("metric", "")
        if metric or not unit:
            unit = OPS if (name, OPS, "") in self._series else self._units.get(name, OPS)
        if (name, "" if metric else unit, metric) not in self._series:
            return None
        named = [("name", name), ("unit", unit), ("metric", metric)]
        # Without the form that chooses among them, every testbed is drawn.
        every = [("testbed", label) for label in self._testbeds if len(self._testbeds) > 1]
        file = _file("/benchmarks", [(key, value) for key, value in named if value not in ("", OPS)], ".html")
        return Page("/benchmark", (*named, *every, ("last", str(self._window(name, metric)))), file)

    def _pull(self, number: int, query: QueryParams) -> Page | None:
        if number not in self._pushes:
            return None
        standing = {push.stored.testbed: key_of(push.stored) for push in pulls.standing(self._pushes[number])}
        first = next(iter(standing.values()))
        key = query.get("push") or standing.get(query.get("testbed", ""), first)
        against = _picked(query, "against")
        if key not in self._recent and (against or key not in self._standing):
            return None
        return _page(f"/pulls/{number}", against if key == first else [("push", key), *against])

    def _row(self, path: str, comparison_id: int, query: QueryParams) -> Page | None:
        if (query.get("name"), query.get("unit") or OPS) not in self._evidence(comparison_id):
            return None
        return _page(path, _picked(query, "name", "unit"), ".speedscope.json" if path.endswith("/profile") else ".html")

    def _read_evidence(self, comparison_id: int) -> set[tuple[str, str]]:
        """The rows that have a page of their own."""
        key = f"comparison:{comparison_id}"
        if key not in self._recent and key not in self._standing:
            return set()
        rows = by_urgency(as_reported(self._site.findings.comparison(comparison_id)).rows)[:_EVIDENCE_ROWS]
        return {(row.name, row.unit) for row in rows if key in self._recent or is_flagged(row)}

    @cached_property
    def _series(self) -> set[tuple[str, str, str]]:
        """By name, unit and metric. A metric has one page, whatever its unit."""
        own = {(each.name, metric_of(each).shown_unit, "") for each in self._store.series(self._project)}
        return own | {(each.name, "", each.metric or "") for each in self._store.series(self._project, metrics=True)}

    @cached_property
    def _shifted(self) -> set[tuple[str, str]]:
        trends = [self._site.findings.trend(self._project, testbed).now() for testbed in self._measured]
        return {(shift.name, shift.metric or "") for trend in trends for each in trend.groups for shift in each.shifts}

    @cached_property
    def _units(self) -> dict[str, str]:
        return {name: unit for name, unit, metric in sorted(self._series, reverse=True) if not metric}

    @cached_property
    def _measured(self) -> list[str]:
        return [name for name in self._testbeds if self._store.runs(self._project, testbed=name, mainline=True, last=1)]

    @cached_property
    def _rows(self) -> int:
        """How many rows a page of the newest measurements has."""
        runs = [run.benchmarks for run in self._store.runs(self._project, last=_FEWEST_PULLS)]
        compared = [sum(one.counts.values()) for one in self._store.comparisons(self._project, last=_FEWEST_PULLS)]
        return max([1, *runs, *compared])

    @cached_property
    def _pushes(self) -> dict[int, list[pulls.Push]]:
        """Of the pull requests that have a page."""
        most = max(_PULL_ROWS // (self._rows * max(len(self._testbeds), 1)), _FEWEST_PULLS)
        numbers = self._store.pulls(self._project, last=min(most, _MOST_PULLS))
        found: dict[int, list[pulls.Stored]] = {}
        for stored in self._store.of_pulls(self._project, numbers):
            found.setdefault(stored.pr or 0, []).append(stored)
        return {number: pulls.as_pushes(own) for number, own in found.items()}

    @cached_property
    def _standing(self) -> dict[str, int]:
        """The measurements that speak for pull requests, each with its number."""
        return {key_of(push.stored): pr for pr, pushes in self._pushes.items() for push in pulls.standing(pushes)}

    @cached_property
    def _recent(self) -> set[str]:
        """The measurements that have all of their pages."""
        most = min(max(_RECENT_ROWS // self._rows, _FEWEST_RECENT), WINDOW)
        found: list[pulls.Stored] = [
            *self._store.runs(self._project, last=most),
            *self._store.comparisons(self._project, last=most),
        ]
        for testbed in self._testbeds:
            found += self._store.runs(self._project, testbed=testbed, mainline=True, last=1)
        numbers = {stored.pr for stored in found}
        return {*map(key_of, found), *(key for key, number in self._standing.items() if number in numbers)}


def _rounded(runs: float) -> int:
    return min(max(int(runs) // _FEWEST_RUNS, 1) * _FEWEST_RUNS, MAX_WINDOW)


def _picked(query: QueryParams, *names: str) -> list[tuple[str, str]]:
    return [(name, query[name]) for name in names if query.get(name)]


def _page(path: str, parameters: Iterable[tuple[str, str]], suffix: str = ".html") -> Page:
    given = tuple(parameters)
    return Page(path, given, _file(path, given, suffix))


def _file(path: str, parameters: Iterable[tuple[str, str]], suffix: str) -> str:
    """A name is only a hint of what the file holds. Its digest tells files apart, also where case does not."""
    given = list(parameters)
    digest = hashlib.sha256(repr(given).encode()).hexdigest()[:12]
    hint = slug(" ".join(value.rpartition("::")[2] for _, value in given)).lower()
    name = f"{hint}-{digest}".lstrip("-") if given else "index"
    return f"{path}/{name}{suffix}".lstrip("/")
