"""Where a report leads: to lines of the measured code, and to a row's own page."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote, urlencode

from bench_core.records import OPS, Comparison, Row


@dataclass(frozen=True)
class Source:
    """The files of a comparison's two sides. `repository` is such as `https://github.com/owner/name`."""

    comparison: Comparison
    repository: str | None

    def address(
        self, file: str | None, first: int | None, last: int | None = None, side: Literal["base", "head"] = "head"
    ) -> str | None:
        """None if the measured code was never committed, or the path could lead out of the repository."""
        which = self.comparison.base if side == "base" else self.comparison.head
        commit = which.measured or which.commit or ""
        if not self.repository or which.dirty or not re.fullmatch(r"[0-9a-f]{7,64}", commit):
            return None
        if not file or file.startswith("<") or {"", ".", ".."} & set(file.split("/")):
            return None
        lines = "" if not first else f"#L{first}" if last in (None, first) else f"#L{first}-L{last}"
        return f"{self.repository}/blob/{commit}/{quote(file)}{lines}"


@dataclass(frozen=True)
class Links(Mapping[str, str]):
    """Addresses by title, which also know the `repository` and the `pull` request's page on the dashboard."""

    titled: Mapping[str, str] = field(default_factory=dict)
    repository: str | None = None
    pull: str | None = None

    def __getitem__(self, title: str) -> str:
        return self.titled[title]

    def __iter__(self) -> Iterator[str]:
        return iter(self.titled)

    def __len__(self) -> int:
        return len(self.titled)

    def row(self, comparison: Comparison, row: Row) -> str | None:
        """The page of its evidence. A partial comparison has none, since no store takes it."""
        if self.pull is None or comparison.partial or not (row.times or row.profile or row.metrics):
            return None
        path, _, query = self.pull.partition("?")
        asked = {"commit": comparison.head.commit, "name": row.name, "unit": None if row.unit == OPS else row.unit}
        return f"{path}/row?{query}&{urlencode({key: value for key, value in asked.items() if value})}"
