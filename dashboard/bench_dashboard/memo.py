"""Remembering what is slow to work out."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class Memo(Generic[T]):
    """Keeps the values used last, up to a total weight, each with the store's revision that it came from."""

    def __init__(self, capacity: int, weigh: Callable[[T], int] = lambda value: 1) -> None:
        # The cache refuses what is heavier than its capacity, and a page would wait for that value for ever.
        self._entries: LRUCache[Hashable, tuple[int, T]] = LRUCache(
            capacity, lambda entry: min(weigh(entry[1]), capacity)
        )
        self._lock = threading.Lock()

    def find(self, key: Hashable) -> tuple[int, T] | None:
        with self._lock:
            return self._entries.get(key)

    def get(self, key: Hashable, revision: int, compute: Callable[[], T]) -> T:
        """The value at this revision or a later one."""
        entry = self.find(key)
        if entry is None or entry[0] < revision:
            entry = revision, compute()
            self._keep(key, entry)
        return entry[1]

    def _keep(self, key: Hashable, entry: tuple[int, T]) -> None:
        with self._lock:
            if self._entries.get(key, entry)[0] <= entry[0]:
                self._entries[key] = entry


@dataclass(frozen=True)
class Later(Generic[T]):
    """A value that a page can do without for a moment, or show as it was before the last upload."""

    memo: Memo[T]
    key: Hashable
    revision: int
    compute: Callable[[], T]

    @property
    def value(self) -> T | None:
        """The last one worked out, if any was."""
        entry = self.memo.find(self.key)
        return entry[1] if entry else None

    @property
    def fresh(self) -> bool:
        entry = self.memo.find(self.key)
        return entry is not None and entry[0] >= self.revision

    def now(self) -> T:
        return self.memo.get(self.key, self.revision, self.compute)
