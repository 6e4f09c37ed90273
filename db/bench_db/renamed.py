"""Reading a project's runs through its renames and deletions. Nothing stored is rewritten, so both can be undone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from sqlalchemy import Table, select

from bench_core.edits import Edit, Renames
from bench_core.store import Series, identity
from bench_db import schema
from bench_db.database import Database
from bench_db.packed import Floats
from bench_db.queries import in_chunks, in_project, is_shown, read_series

_RESULTS = {False: schema.results, True: schema.readings}


class Edited:
    """One project under one set of edits. What it works out is kept for as long as they stand."""

    def __init__(self, database: Database, project: str, edits: Sequence[Edit]) -> None:
        self.edits = edits
        self.renames = Renames(edits)
        self._database = database
        self._project = project
        self._changes: dict[int, Mapping[str, str]] = {}
        self._series: dict[bool, tuple[int, dict[int, Series]]] = {}

    def changes(self, run_ids: Sequence[int]) -> list[Mapping[str, str]]:
        """For each run, the stored names that are read as others."""
        if unknown := {run_id for run_id in run_ids if run_id not in self._changes}:
            involved = self._involved(self._stored(metrics=False))
            held: dict[int, list[str]] = {run_id: [] for run_id in unknown}
            for run_id, series_id in self._held(schema.results, unknown, involved):
                held[run_id].append(involved[series_id].name)
            kinds = {run_id: frozenset(names) for run_id, names in held.items()}
            within = {kind: self.renames.within(kind) for kind in set(kinds.values())}
            self._changes.update({run_id: within[kind] for run_id, kind in kinds.items()})
        return [self._changes[run_id] for run_id in run_ids]

    def joined(self, table: Mapping[Series, Floats], run_ids: Sequence[int], metrics: bool) -> dict[Series, Floats]:
        """Arrays with the runs on their first axis, with each number moved to the name that it is read under."""
        changes, stored = self.changes(run_ids), {identity(each): each for each in self._stored(metrics).values()}
        found = {series: numbers for series, numbers in table.items() if series.name not in self.renames.names}
        for series in (series for series in table if series.name in self.renames.names):
            numbers, names = table[series], np.array([each.get(series.name, series.name) for each in changes], object)
            present = ~np.isnan(numbers).reshape(len(numbers), -1).all(axis=1)
            for name in set(names[present]):
                renamed = series.replace(name=name)
                target = found.setdefault(stored.get(identity(renamed), renamed), np.full_like(numbers, np.nan))
                moved = present & (names == name)
                target[moved] = numbers[moved]
        return {series: found[series] for series in sorted(found, key=identity)}

    def series(self, metrics: bool, revision: int) -> dict[int, Series]:
        """By id, those that a run which is shown holds. One that only a former name had goes by that one's id."""
        if self._series.get(metrics, (None,))[0] != revision:
            self._series[metrics] = revision, self._shown_series(metrics)
        return self._series[metrics][1]

    def _shown_series(self, metrics: bool) -> dict[int, Series]:
        stored, results, runs = self._stored(metrics), _RESULTS[metrics], schema.runs
        own = select(runs.c.id).where(in_project(runs, self._project))
        with self._database.reading() as connection:
            shown = list(connection.scalars(own.where(is_shown(runs)).order_by(runs.c.id.desc())))
            of_hidden = select(results.c.series_id).where(results.c.run_id.in_(own.where(~is_shown(runs))))
            gone = set(connection.scalars(of_hidden.distinct()))
        # The newest few runs hold nearly all of them.
        for some in (shown[:5], shown[5:]):
            gone -= {series_id for _, series_id in self._held(results, some, gone)}
        involved, changes = self._involved(stored), dict(zip(shown, self.changes(shown), strict=True))
        found = {key: series for key, series in stored.items() if key not in gone and key not in involved}
        ids = {identity(series): key for key, series in involved.items()}
        held = ((key, changes[run].get(stored[key].name)) for run, key in self._held(results, shown, involved))
        borrowed = {}
        for key, name in dict.fromkeys(held):
            series = stored[key].replace(name=name) if name else stored[key]
            if own_id := ids.get(identity(series)):
                found[own_id] = stored[own_id]
            else:
                borrowed[identity(series)] = key, series
        for key, series in borrowed.values():
            found[schema.MAX_ID - key if key in found else key] = series
        return dict(sorted(found.items(), key=lambda item: identity(item[1])))

    def _stored(self, metrics: bool) -> dict[int, Series]:
        return read_series(self._database, metrics, in_project(schema.SERIES[metrics], self._project))

    def _involved(self, stored: Mapping[int, Series]) -> dict[int, Series]:
        return {key: series for key, series in stored.items() if series.name in self.renames.names}

    def _held(self, table: Table, run_ids: Collection[int], series_ids: Collection[int]) -> Iterator[tuple[int, int]]:
        """The pairs of one of the runs and one of the series that it holds."""
        pairs = select(table.c.run_id, table.c.series_id)
        with self._database.reading() as connection:
            found = [
                connection.execute(pairs.where(table.c.run_id.in_(runs), table.c.series_id.in_(series))).tuples().all()
                for series in in_chunks(series_ids)
                for runs in in_chunks(run_ids)
            ]
        return chain.from_iterable(found)
