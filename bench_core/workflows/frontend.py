"""What a workflow needs of whoever runs it."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from bench_core.records import Comparison, Run
from bench_core.store import Store

if TYPE_CHECKING:
    from bench_core.measure.session import Progress


class Frontend(Protocol):
    def show(self, record: Run | Comparison) -> None:
        """Present a result, or raise `BenchError`."""

    def tell(self, message: str) -> None:
        """Say something that is no part of the result."""

    def progress(self) -> "AbstractContextManager[Progress]":
        """A display that lasts while measuring does."""

    def store(self, writes: str | None = None) -> AbstractContextManager[Store]:
        """The store. A bad address is refused here, as is a token that cannot write to the project `writes`."""

    @property
    def store_options(self) -> list[str]:
        """The options with which another command would reach the same store."""
