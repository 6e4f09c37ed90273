"""What a person asks for, checked against the store and turned into edits. The commands and the pages share it."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import ValidationError

from bench_core import wording
from bench_core.analysis.accepted import same_commit
from bench_core.analysis.pulls import commit_of, kind_of
from bench_core.edits import Accept, Delete, Edit, Rename, Renames, in_force
from bench_core.errors import BenchError
from bench_core.formats.problems import explain
from bench_core.project.policy import matches
from bench_core.store import NotFoundError, Store

_ADDRESS = re.compile(r"(?:(run|comparison):)?([0-9]{1,10})")


@dataclass(frozen=True)
class Editor:
    """Makes one person's edits of one project. `reason` goes with each."""

    store: Store
    project: str
    who: str | None = None
    reason: str | None = None

    def accept(self, commit: str, benchmarks: Sequence[str] = (), testbed: str | None = None) -> tuple[Edit, bool]:
        """The edit, and whether it is new."""
        if not (self.reason or "").strip():
            raise BenchError(
                "accepting a shift needs a reason (--reason), which tells later readers why it is intended"
            )
        if testbed and testbed not in (labels := self.store.testbeds(self.project)):
            raise NotFoundError(f"{self.project} has no testbed {testbed!r}. It has {', '.join(labels)}")
        names = self._names()
        for pattern in benchmarks:
            if pattern not in names and not any(matches(name, [pattern]) for name in names):
                raise NotFoundError(f"{pattern!r} matches no benchmark of {self.project}.{_guess(pattern, names)}")
        whole = self._measured_commit(commit, testbed)
        return self._make(accept=Accept(commit=whole, benchmarks=tuple(sorted(set(benchmarks))), testbed=testbed))

    def rename(self, old: str, new: str) -> tuple[Edit, bool]:
        """`old` and `new` are whole names, or the part that changed in many, such as a file's or a function's."""
        if not old or not new or old == new:
            raise BenchError("a rename needs two different names")
        series = self.store.series(self.project)
        units: dict[str, set[str]] = {}
        for each in series:
            units.setdefault(each.name, set()).add(each.unit)
        renames = Renames(self.store.edits(self.project))
        pairs = {}
        for name in [old] if old in units else [name for name in units if old in name]:
            target = _replaced(name, old, new)
            # A name that is gone because it became this one may be taken back.
            if target != name and (target in units or renames.latest(target) == name):
                pairs[name] = target
        if not pairs:
            if made := self.renames_of(old, new):
                return made[-1], False
            raise NotFoundError(_no_rename(old, new, units, renames))
        for name, target in pairs.items():
            if units[name].isdisjoint(units.get(target, units[name])):
                raise BenchError(f"{name!r} and {target!r} are in different units, so they cannot be one series")
            if target in units and self._always_together(name, target, min(units[name] & units[target])):
                raise BenchError(f"every run that holds {name!r} also holds {target!r}, so they are two benchmarks")
        return self._store(rename=Rename(names=pairs)), True

    def delete(self, kind: Literal["run", "comparison"], number: int) -> tuple[Edit, bool]:
        item = next((i for i in self.store.contents(self.project) if (i.kind, i.id) == (kind, number)), None)
        if item is None:
            raise NotFoundError(f"{self.project} has no {kind} {number}")
        if made := self._deletions({item.key}):
            return made[-1], False
        if kind == "run":
            run = self.store.run(number)
            commit, testbed = run.commit, run.testbed
        else:
            comparison = self.store.comparison(number)
            commit, testbed = comparison.head.commit, comparison.testbed
        return self._make(delete=Delete(kind=kind, key=item.key, commit=commit, testbed=testbed))

    def undo(self, edits: Sequence[Edit]) -> None:
        """Two people may have deleted the same run, each in a store of their own, so the twins of each go too."""
        standing = self.standing()
        keys = {edit.key for edit in edits}
        keys |= {edit.key for edit in self._deletions({edit.delete.key for edit in edits if edit.delete})}
        keys |= {edit.key for edit in standing if edit.rename and any(edit.rename == each.rename for each in edits)}
        time = self._now()
        self.store.add([self._edit(time, undo=edit.key) for edit in standing if edit.key in keys])

    def standing(self) -> list[Edit]:
        return in_force(self.store.edits(self.project))

    def acceptances_of(self, commit: str, benchmarks: Sequence[str] = (), testbed: str | None = None) -> list[Edit]:
        """Those in force at a commit. Benchmarks and a testbed, if given, must be as they were accepted."""
        return [
            edit
            for edit in self.standing()
            if (accept := edit.accept) and same_commit(accept.commit, commit)
            if (not benchmarks or set(benchmarks) == set(accept.benchmarks)) and testbed in (None, accept.testbed)
        ]

    def renames_of(self, old: str, new: str) -> list[Edit]:
        """Those in force that `rename(old, new)` could have made."""
        return [
            edit
            for edit in self.standing()
            if edit.rename and all(_replaced(name, old, new) == target for name, target in edit.rename.names.items())
        ]

    def deletions_of(self, named: str, testbed: str | None = None) -> list[Edit]:
        """Those in force of a record, or of all at a commit."""
        keys = {item.key for item in self.store.contents(self.project) if _is_named(named, item.kind, item.id)}
        return [
            edit
            for edit in self.standing()
            if (delete := edit.delete) and testbed in (None, delete.testbed)
            if delete.key in keys or same_commit(delete.commit or "", named)
        ]

    def find(self, named: str, testbed: str | None = None) -> tuple[Literal["run", "comparison"], int]:
        """The one record that `run:12`, `comparison:3`, `12` or a commit means. Of a commit, runs come first."""
        items = [item for item in self.store.contents(self.project) if _is_named(named, item.kind, item.id)]
        found = {(item.kind, item.id): "by its number" for item in items}
        at_commit = self.store.runs(self.project, testbed=testbed, commits=[named]) or self.store.comparisons(
            self.project, testbed=testbed, commit=named
        )
        for stored in at_commit:
            commit = wording.short_commit(commit_of(stored) or "")
            found[kind_of(stored), stored.id] = f"{commit} on {stored.testbed}, measured {stored.time:%Y-%m-%d %H:%M}"
        if not found:
            where = f" on {testbed!r}" if testbed else ""
            raise NotFoundError(f"{self.project} has no run or comparison {named!r}{where}, or it is deleted already")
        if len(found) > 1:
            listing = "".join(f"\n  {kind}:{number}  {about}" for (kind, number), about in found.items())
            raise BenchError(f"{named!r} fits {len(found)} measurements. Name one of them:{listing}")
        return next(iter(found))

    def _names(self) -> set[str]:
        return {series.name for series in self.store.series(self.project)}

    def _measured_commit(self, commit: str, testbed: str | None) -> str:
        runs = self.store.runs(self.project, testbed=testbed, commits=[commit], mainline=True)
        commits = sorted({run.commit or "" for run in runs}, key=len)
        if not commits:
            raise NotFoundError(
                f"the default branch has no run of {commit!r}{f' on {testbed!r}' if testbed else ''}. "
                "Name the commit at which `bench shifts` shows the shift"
            )
        if commit not in commits and not all(same_commit(each, commits[-1]) for each in commits):
            raise BenchError(f"{commit} is the start of {len(commits)} commits. Give more of the id")
        return commit if commit in commits else commits[-1]

    def _always_together(self, old: str, new: str, unit: str) -> bool:
        """Whether the default branch has held both since it first held either."""
        newest = [self.store.history(self.project, name, unit, last=1) for name in (old, new)]
        if not all(newest) or newest[0][0].run.id != newest[1][0].run.id:
            return False
        of_old, of_new = ({p.run.id for p in self.store.history(self.project, name, unit)} for name in (old, new))
        return of_old <= of_new

    def _deletions(self, keys: set[str]) -> list[Edit]:
        return [edit for edit in self.standing() if edit.delete and edit.delete.key in keys]

    def _make(self, **action: Any) -> tuple[Edit, bool]:
        """A form that is sent twice, or a command that is repeated, makes one edit."""
        wanted = self._edit(self._now(), **action)
        for edit in self.standing():
            if edit.replace(time=wanted.time, who=wanted.who) == wanted:
                return edit, False
        self.store.add([wanted])
        return wanted, True

    def _store(self, **action: Any) -> Edit:
        edit = self._edit(self._now(), **action)
        self.store.add([edit])
        return edit

    def _edit(self, time: datetime, **action: Any) -> Edit:
        reason = (self.reason or "").strip() or None
        try:
            return Edit(project=self.project, time=time, who=self.who, reason=reason, **action)
        except ValidationError as error:
            raise BenchError(f"the edit was not stored: {explain(error, None)}") from error

    def _now(self) -> datetime:
        """Later than every edit so far, even if another's clock ran ahead."""
        after = [edit.time + timedelta(microseconds=1) for edit in self.store.edits(self.project)[-1:]]
        return max([datetime.now(UTC), *after])


def describe(edit: Edit) -> str:
    """What an edit does, in plain text."""
    if accept := edit.accept:
        which = f" of {_listed(accept.benchmarks)}" if accept.benchmarks else ""
        where = f" on {accept.testbed}" if accept.testbed else ""
        return f"Accepted the shifts{which} at {wording.short_commit(accept.commit)}{where}"
    if rename := edit.rename:
        return f"Renamed {_listed([f'{old} to {new}' for old, new in rename.names.items()])}"
    if delete := edit.delete:
        commit = f" of {wording.short_commit(delete.commit)}" if delete.commit else ""
        return f"Deleted a {delete.kind}{commit}{f' on {delete.testbed}' if delete.testbed else ''}"
    return "Undid an edit"


def _listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _is_named(named: str, kind: str, number: int) -> bool:
    found = _ADDRESS.fullmatch(named)
    return found is not None and (found[1] or "run", int(found[2])) == (kind, number)


def _replaced(name: str, old: str, new: str) -> str:
    """Whole words only: renaming `test_sort` leaves `test_sorted` alone. Of several places, the last one counts."""
    start, end = (r"\b" if re.match(r"\w", edge) else "" for edge in (old[:1], old[-1:]))
    places = list(re.finditer(f"{start}{re.escape(old)}{end}", name))
    return name[: places[-1].start()] + new + name[places[-1].end() :] if places else name


def _no_rename(old: str, new: str, names: Iterable[str], renames: Renames) -> str:
    for name in (old, new):
        if name not in names and renames.latest(name) != name:
            return f"{name!r} was renamed to {renames.latest(name)!r}. Use that name, or undo the rename"
    olds = [name for name in names if _replaced(name, old, new) != name]
    if not olds:
        return f"no stored benchmark has {old!r} in its name.{_guess(old, names)}"
    target = _replaced(old if old in names else olds[0], old, new)
    return f"no stored run has a benchmark {target!r}. Store a run with the new name first.{_guess(target, names)}"


def _guess(name: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(names), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
