"""Reading a project's runs through its renames and deletions. Nothing stored is rewritten, so both can be undone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Table, select

from bench_core.edits import Edit, Renames, deleted_keys
from bench_core.store import Series, identity
from bench_db import schema
from bench_db.database import Database
from bench_db.packed import Floats, pack_values, unpack_ids
from bench_db.queries import in_chunks, in_project, is_shown, read_series


@dataclass(frozen=True, eq=False)
class Layout:
    """The ids of the series that a run holds, and its names that are read as others. Most runs share one."""

    ids: list[int]
    changes: Mapping[str, str]


class Edited:
    """One project under one set of edits. What it works out is kept for as long as they stand."""

    def __init__(self, database: Database, project: str, edits: Sequence[Edit]) -> None:
        self.edits = edits
        self.renames = Renames(edits)
        self.changes_series = bool(self.renames.pairs or deleted_keys(edits))
        self._database = database
        self._project = project
        self._by_run: dict[int, Layout] = {}
        self._by_ids: dict[bytes, Layout] = {}
        self._series: dict[bool, tuple[int, dict[int, Series]]] = {}

    def layouts(self, run_ids: Sequence[int]) -> list[Layout]:
        if unknown := {run_id for run_id in run_ids if run_id not in self._by_run}:
            held = self._packed_ids(schema.run_values, unknown)
            for run_id, ids in self._unmeasured(unknown).items():
                held[run_id] += pack_values(ids, ())["series_ids"]
            new = set(held.values()) - set(self._by_ids)
            stored = self._stored(metrics=False) if new else {}
            for packed in new:
                ids = unpack_ids(packed)
                self._by_ids[packed] = Layout(ids, self.renames.within(stored[i].name for i in ids if i in stored))
            self._by_run.update({run_id: self._by_ids[packed] for run_id, packed in held.items()})
        return [self._by_run[run_id] for run_id in run_ids]

    def joined(self, table: Mapping[Series, Floats], run_ids: Sequence[int], metrics: bool) -> dict[Series, Floats]:
        """Arrays with the runs on their first axis, with each number moved to the name that it is read under."""
        places: dict[Layout, list[int]] = {}
        for place, layout in enumerate(self.layouts(run_ids)):
            places.setdefault(layout, []).append(place)
        stored = {identity(series): series for series in self._stored(metrics).values()}
        found = {series: numbers for series, numbers in table.items() if series.name not in self.renames.names}
        for layout, own in places.items():
            runs = np.array(own)
            for series, numbers in table.items():
                if series.name in self.renames.names and not np.isnan(part := numbers[runs]).all():
                    name = layout.changes.get(series.name, series.name)
                    target = stored.get((name, *identity(series)[1:])) or series.replace(name=name)
                    if target not in found:
                        found[target] = np.full_like(numbers, np.nan)
                    found[target][runs] = part
        return {series: found[series] for series in sorted(found, key=identity)}

    def series(self, metrics: bool, revision: int) -> dict[int, Series]:
        """By id, those that a run which is not deleted holds."""
        if self._series.get(metrics, (None,))[0] != revision:
            self._series[metrics] = revision, self._shown_series(metrics)
        return self._series[metrics][1]

    def _shown_series(self, metrics: bool) -> dict[int, Series]:
        query = select(schema.runs.c.id).where(in_project(schema.runs, self._project), is_shown(schema.runs))
        with self._database.reading() as connection:
            shown = connection.scalars(query).all()
        layouts = dict(zip(shown, self.layouts(shown), strict=True))
        if metrics:
            kinds = {(layouts[run], packed) for run, packed in self._packed_ids(schema.run_readings, shown).items()}
            held = [(layout, unpack_ids(packed)) for layout, packed in kinds]
        else:
            held = [(layout, layout.ids) for layout in set(layouts.values())]
        stored, found = self._stored(metrics), {}
        own_ids = {identity(series): key for key, series in stored.items()}
        read_as = {(key, layout.changes.get(stored[key].name, "")) for layout, ids in held for key in ids}
        for key, name in sorted(read_as):
            series = stored[key].replace(name=name) if name else stored[key]
            # One that was never stored under its new name needs an id too, and counts down from the top.
            own_id = own_ids.setdefault(identity(series), schema.MAX_ID - len(own_ids))
            found[own_id] = stored.get(own_id, series)
        return dict(sorted(found.items(), key=lambda item: identity(item[1])))

    def _stored(self, metrics: bool) -> dict[int, Series]:
        return read_series(self._database, metrics, in_project(schema.SERIES[metrics], self._project))

    def _packed_ids(self, table: Table, run_ids: Collection[int]) -> dict[int, bytes]:
        query = select(table.c.run_id, table.c.series_ids)
        with self._database.reading() as connection:
            parts = (connection.execute(query.where(table.c.run_id.in_(some))) for some in in_chunks(run_ids))
            return {run_id: packed for part in parts for run_id, packed in part}

    def _unmeasured(self, run_ids: Collection[int]) -> dict[int, list[int]]:
        """The series that failed or were skipped, which the packed values lack."""
        results, found = schema.results.c, dict[int, list[int]]()
        query = select(results.run_id, results.series_id).where(schema.UNMEASURED)
        with self._database.reading() as connection:
            for some in in_chunks(run_ids):
                for run_id, series_id in connection.execute(query.where(results.run_id.in_(some))):
                    found.setdefault(run_id, []).append(series_id)
        return found
