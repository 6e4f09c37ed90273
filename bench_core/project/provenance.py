"""Where a file's records belong: what the user says, then the file, then the CI job and git."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bench_core.errors import BenchError
from bench_core.project.event import Event, base_commit
from bench_core.project.git import Repository
from bench_core.project.revisions import identified
from bench_core.project.settings import Settings
from bench_core.records import DETACHED, Comparison, Run, Side

__all__ = ["Overrides", "Provenance"]

_MOVING = re.compile(r"^(\w+_)?HEAD$|^@$|^origin/|[~^]|@\{")


@dataclass(frozen=True)
class Overrides:
    commit: str | None = None
    branch: str | None = None
    pr: int | None = None
    base: str | None = None
    testbed: str | None = None
    project: str | None = None


@dataclass(frozen=True)
class Provenance:
    overrides: Overrides
    settings: Settings
    repository: Repository | None = None
    event: Event | None = None

    def complete(self, records: Sequence[Run | Comparison]) -> list[Run | Comparison]:
        """The records of one file, ready to be stored."""
        runs = [record for record in records if isinstance(record, Run)]
        commits = {run.commit for run in runs}
        if len(commits) > 1 and (self.overrides.commit or self.overrides.base):
            raise BenchError(f"it holds {len(commits)} commits, so --commit and --base cannot apply to it")
        several = len({run.testbed for run in runs}) > 1
        return [
            self._run(record, several) if isinstance(record, Run) else self._comparison(record) for record in records
        ]

    def _run(self, run: Run, several_testbeds: bool) -> Run:
        given = self.overrides
        commit = self._resolve(given.commit) or run.commit
        event = self._job_of(commit)
        commit = commit or (event.checkout if event else None)
        known = self.repository.lookup(commit) if self.repository and commit else None
        testbed = self._testbed(run)
        facts: dict[str, Any] = {
            "project": self._project(run, own=bool(event or known)),
            # Suites repeat each other's names, so they must stay apart.
            "testbed": f"{testbed}/{run.testbed}" if several_testbeds and given.testbed else testbed,
            "commit": known or commit,
            "default_branch": self.settings.default_branch or run.default_branch,
        }
        if self._resolve(given.commit) and run.commit not in (None, facts["commit"]):
            facts |= {"message": None, "commit_time": None, "ancestors": (), "base": None}
        run = run.replace(**facts)
        if event:
            run = self._from_event(run, event)
        stated = {"branch": given.branch, "pr": given.pr, "base": self._resolve(given.base)}
        run = run.replace(**{name: value for name, value in stated.items() if value is not None})
        if self.repository and known:
            run = self._from_git(run, self.repository, known)
        side = identified(Side(), commit, self.repository, event) if event and not given.commit else Side()
        if side.measured:
            run = run.replace(commit=side.commit, message=side.message, details={**run.details, "measured": commit})
        return run

    def _job_of(self, commit: str | None) -> Event | None:
        """The job, if the run was measured for it. Whatever a fork's file says, it is the fork's."""
        event = self.event
        return event if event and (event.from_fork or commit in (None, event.checkout, event.head)) else None

    def _from_event(self, run: Run, event: Event) -> Run:
        base = run.base
        checked_out = self.repository is not None and self.repository.lookup("HEAD") == run.commit
        if self.repository and checked_out and event.pr is not None and not self.overrides.base:
            base = base_commit(self.repository, event)
        return run.replace(
            pr=run.pr or event.pr,
            branch=event.branch or run.branch,
            default_branch=run.default_branch or event.default_branch,
            base=base,
        )

    def _from_git(self, run: Run, repository: Repository, commit: str) -> Run:
        run = run.replace(
            message=run.message or repository.subject(commit),
            commit_time=repository.commit_time(commit),
            ancestors=repository.ancestors(commit) or run.ancestors,
            default_branch=run.default_branch or self._default_branch,
        )
        fork = None
        with suppress(BenchError):
            fork = repository.fork_point(commit, run.default_branch)
        if fork and run.branch in (None, DETACHED) and run.pr is None:
            current = repository.branch() if repository.lookup("HEAD") == commit else None
            run = run.replace(branch=run.default_branch if fork == commit else current or DETACHED)
        # A commit that the default branch holds already needs no base: its ancestors say enough.
        if fork != commit and run.base is None and not run.mainline:
            run = run.replace(base=fork)
        return run

    def _comparison(self, comparison: Comparison) -> Comparison:
        if comparison.shard and comparison.shard.count > 1:
            raise BenchError("it is one shard of a comparison. Join the shards with `bench merge` first")
        given, head, base = self.overrides, comparison.head, comparison.base
        own = bool(self.repository and head.commit and self.repository.lookup(head.commit))
        return comparison.replace(
            project=self._project(comparison, own=own and comparison.project == "default"),
            testbed=self._testbed(comparison),
            pr=given.pr or comparison.pr,
            head=head.replace(commit=self._resolve(given.commit) or head.commit, branch=given.branch or head.branch),
            base=base.replace(commit=self._resolve(given.base) or base.commit),
        )

    def _project(self, record: Run | Comparison, *, own: bool) -> str:
        """A file's own project stands, unless the file is evidently from this repository."""
        if named := self.overrides.project or self.settings.project:
            return named
        here = self._own_project
        if here and (own or record.project in ("default", here.rpartition("/")[2])):
            return here
        return record.project

    def _testbed(self, record: Run | Comparison) -> str:
        named = record.testbed if "testbed" in record.model_fields_set else None
        return self.overrides.testbed or named or self.settings.testbed or record.testbed

    def _resolve(self, revision: str | None) -> str | None:
        """An id or a tag that git does not know is kept as it is, since the store needs no git."""
        known = self.repository.lookup(revision) if self.repository and revision else None
        if revision and not known and _MOVING.search(revision):
            cause = "this repository has no such commit" if self.repository else "this is no git repository"
            raise BenchError(f"only git can tell what {revision!r} is, and {cause}. Give the commit's id")
        return known or revision

    @cached_property
    def _own_project(self) -> str | None:
        from_job = self.event.project if self.event else None
        return from_job or (self.repository.project() if self.repository else None)

    @cached_property
    def _default_branch(self) -> str | None:
        return self.repository.default_branch() if self.repository else None
