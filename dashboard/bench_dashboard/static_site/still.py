"""A store that is taken not to change while the site is written, so that thousands of pages can share its answers."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache
from typing import Any

from bench_core.store import Series
from bench_db import Database, SqlStore
from bench_db.packed import Floats

_REMEMBERED = ("projects", "testbeds", "runs", "edits", "policy", "revision", "positions")


class StillStore(SqlStore):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        for name in _REMEMBERED:
            setattr(self, name, _remembering(getattr(self, name)))
        self._ratios = lru_cache(maxsize=32)(self._ratios_by_name)

    def ratios(self, run_ids: Sequence[int], *, metrics: bool = False, name: str | None = None) -> dict[Series, Floats]:
        """One benchmark's take nearly as long to read as all of them."""
        if name is None:
            return super().ratios(run_ids, metrics=metrics)
        return dict(self._ratios(tuple(run_ids), metrics).get(name, {}))

    def _ratios_by_name(self, run_ids: tuple[int, ...], metrics: bool) -> dict[str, dict[Series, Floats]]:
        found: dict[str, dict[Series, Floats]] = {}
        for series, numbers in self.ratios(run_ids, metrics=metrics).items():
            found.setdefault(series.name, {})[series] = numbers
        return found


def _remembering(read: Callable[..., Any]) -> Callable[..., Any]:
    cached = lru_cache(maxsize=128)(read)

    def hashable(value: Any) -> Any:
        return tuple(value) if isinstance(value, list) else value

    def remembered(*arguments: Any, **options: Any) -> Any:
        return copy(cached(*map(hashable, arguments), **{name: hashable(value) for name, value in options.items()}))

    return remembered
