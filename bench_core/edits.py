"""Corrections to a project's history. They are records like any other, so nothing stored is ever changed or lost.

An edit names what it is about by content, never by a store's id, and edits apply in the order of their own times.
So they mean the same in every store, in whatever order they arrive.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bench_core.records import MAX_BENCHMARKS, Label, Name, Record, Text, Time

MAX_REASON_LENGTH = 2000

Key = Annotated[str, Field(pattern="^[0-9a-f]{64}$", description="Names a record by its content, in any store.")]
Action = Literal["accept", "rename", "delete", "undo"]
ACTIONS: tuple[Action, ...] = ("accept", "rename", "delete", "undo")


class Accept(Record):
    """The shifts at a commit are intended."""

    commit: Label
    benchmarks: tuple[Name, ...] = Field(default=(), max_length=MAX_BENCHMARKS, description="Patterns. Empty for all.")
    testbed: Label | None = None


class Rename(Record):
    """Each old name is read as its new one, in every run and comparison that lacks the new one."""

    names: dict[Name, Name] = Field(min_length=1, max_length=MAX_BENCHMARKS)


class Delete(Record):
    """A run or a comparison is left out of every listing. `commit` and `testbed` only describe it."""

    kind: Literal["run", "comparison"]
    key: Key
    commit: Label | None = None
    testbed: Label | None = None


class Edit(Record):
    """Exactly one of `accept`, `rename`, `delete` and `undo`. An undoing is final: make the edit anew to redo it."""

    project: Label = "default"
    time: Time
    who: Label | None = None
    reason: Annotated[Text, Field(max_length=MAX_REASON_LENGTH)] | None = None
    accept: Accept | None = None
    rename: Rename | None = None
    delete: Delete | None = None
    undo: Key | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(getattr(self, action) is not None for action in ACTIONS) != 1:
            raise ValueError(f"an edit needs exactly one of {', '.join(ACTIONS)}")
        if self.accept and not (self.reason or "").strip():
            raise ValueError("accepting a shift needs a reason")
        return self

    @property
    def action(self) -> Action:
        return next(action for action in ACTIONS if getattr(self, action) is not None)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    return sorted(edits, key=lambda edit: (edit.time, edit.key))


def in_force(edits: Sequence[Edit]) -> list[Edit]:
    """Those that were not undone, oldest first, without the undoings."""
    undone = {edit.undo for edit in edits}
    return [edit for edit in in_order(edits) if not edit.undo and edit.key not in undone]


def deleted_keys(edits: Sequence[Edit]) -> set[str]:
    return {edit.delete.key for edit in in_force(edits) if edit.delete}


class Renames:
    """The renames in force, which apply one after the other."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self.pairs = [pair for edit in in_force(edits) if edit.rename for pair in edit.rename.names.items()]
        self.names = frozenset(name for pair in self.pairs for name in pair)

    def within(self, held: Iterable[str]) -> dict[str, str]:
        """The names that change in a record which holds these. Two that stand side by side are two benchmarks."""
        origin = {name: name for name in held if name in self.names}
        for old, new in self.pairs:
            if old in origin and new not in origin:
                origin[new] = origin.pop(old)
        return {stored: name for name, stored in origin.items() if stored != name}

    def latest(self, name: str) -> str:
        """What a benchmark is called now."""
        return self.within([name]).get(name, name)

    def former(self, name: str) -> set[str]:
        """Every name that may be read as this one, itself included."""
        names = {name}
        for old, new in reversed(self.pairs if name in self.names else ()):
            if new in names:
                names.add(old)
        return names
