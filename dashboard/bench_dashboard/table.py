"""A table's data, apart from its looks: what is searched, sorted, paged and downloaded."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Generic, Self, TypeVar

from bench_core.report.csv import Cell, csv_lines
from bench_dashboard.names import natural

T = TypeVar("T")


@dataclass(frozen=True)
class Table(Generic[T]):
    """`columns` gives each column's plain value. `name` is what `?csv=` asks for, and `text` is what a search reads.

    A column in `ranks` is sorted by that instead. `about` goes into the name of a download. A `whole`
    table is shown on one page, for a script to divide.
    """

    name: str
    items: Sequence[T]
    columns: Mapping[str, Callable[[T], Cell]]
    sort: str = ""
    page: int = 1
    page_size: int = 200
    text: Callable[[T], str] | None = None
    ranks: Mapping[str, Callable[[T], Cell]] = field(default_factory=dict)
    about: str = ""
    whole: bool = False

    def searched(self, query: str, text: Callable[[T], str]) -> Self:
        """The items whose text holds every word, in any case."""
        words = query.casefold().split()
        items = [i for i in self.items if all(w in text(i).casefold() for w in words)] if words else self.items
        return replace(self, items=items, text=text)

    def sorted(self, sort: str) -> Self:
        """By a column's name, with `-` before it for descending. Empty cells come last either way."""
        column = self._sorts.get(sort.removeprefix("-"))
        if column is None:
            return self
        filled = [item for item in self.items if column(item) is not None]
        filled.sort(key=lambda item: _order(column(item)), reverse=sort[0] == "-")
        return replace(self, items=[*filled, *(i for i in self.items if column(i) is None)], sort=sort)

    def places(self, column: str) -> list[int | None]:
        """For each item, a number that sorts as its cell does. None for an empty cell."""
        cells = list(map(self._sorts[column], self.items))
        ties = groupby(sorted(set(cells) - {None}, key=_order), _order)
        rank = {cell: place for place, (_, equal) in enumerate(ties) for cell in equal}
        return [rank.get(cell) for cell in cells]

    @property
    def _sorts(self) -> Mapping[str, Callable[[T], Cell]]:
        return {**self.columns, **self.ranks}

    def at_page(self, page: int) -> Self:
        return replace(self, page=max(1, min(page, self.pages)))

    @property
    def pages(self) -> int:
        return 1 if self.whole else math.ceil(len(self.items) / self.page_size)

    @property
    def start(self) -> int:
        return (self.page - 1) * self.page_size

    @property
    def shown(self) -> Sequence[T]:
        return self.items if self.whole else self.items[self.start : self.start + self.page_size]

    def csv(self) -> Iterator[str]:
        """Every page of it."""
        columns = self.columns.values()
        return csv_lines(list(self.columns), ([column(item) for column in columns] for item in self.items))


def _order(cell: Cell) -> Any:
    return natural(cell) if isinstance(cell, str) else cell


def fields(*names: str, of: Callable[[Any], Any] = lambda item: item) -> dict[str, Callable[[Any], Cell]]:
    """Columns that are attributes of each item, or of a part of it."""

    def column(name: str) -> Callable[[Any], Cell]:
        return lambda item: getattr(of(item), name)

    return {name: column(name) for name in names}
