"""`bench alert`: one GitHub issue for each commit that made the default branch slower or broke a benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

from bench_core.analysis.alert_issues import Act, Issue, Step, decide, duplicates, stamp
from bench_core.analysis.alerts import Alert, Watch, read_watch
from bench_core.analysis.policies import project_policy
from bench_core.edits import Accept, Edit
from bench_core.errors import BenchError
from bench_core.github.client import Client, connect
from bench_core.github.issues import Issues
from bench_core.github.job import public_root, repository_address
from bench_core.github.transport import ATTEMPTS, NoAnswerError
from bench_core.project.context import Context
from bench_core.project.policy import offences
from bench_core.records import Verdict
from bench_core.report.alert import VANISHED, History, render_alert, title
from bench_core.report.links import Links
from bench_core.store import Store
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.reading import pick_project

_MAX_SUSPECTS = 30


@dataclass(frozen=True)
class AlertRequest:
    project: str | None
    testbed: str | None
    accept_label: str
    server: str | None
    site: str | None
    dry_run: bool
    history: History = History.STORE


def alert(context: Context, frontend: Frontend, request: AlertRequest) -> Iterator[str]:
    """Gives a line for each thing that was done or, in a dry run, each issue that would be opened."""
    with frontend.store() as store:
        named = request.project or context.settings.project or (context.event and context.event.project)
        project = pick_project(context, store, named or None)
        testbeds = store.testbeds(project)
        if request.testbed and request.testbed not in testbeds:
            raise BenchError(f"{project} has no testbed {request.testbed!r}. It has {', '.join(testbeds)}")
        for testbed in [request.testbed] if request.testbed else testbeds:
            watcher = _Watcher(context, store, project, testbed, request)
            if request.dry_run:
                yield from watcher.preview()
            else:
                with connect(context.env) as client:
                    yield from watcher.report(client)


@dataclass(frozen=True)
class _Watcher:
    context: Context
    store: Store
    project: str
    testbed: str
    request: AlertRequest

    def preview(self) -> Iterator[str]:
        watch = self._read([])
        for step in decide(watch, []) if watch else ():
            assert step.alert is not None
            yield f"### {title(step.alert)}\n\n{self._text(step.alert)}\n"

    def report(self, client: Client) -> Iterator[str]:
        issues = Issues(client)
        raised = self._raised(issues)
        watch = self._read(raised)
        if watch is None:
            return
        alerts = [step.alert for step in decide(watch, raised) if step.alert]
        if edits := [edit for each in alerts for edit in self._accepted_by_label(client, each)]:
            self.store.add(edits)
            yield from dict.fromkeys(f"Accepted a slowdown. {edit.reason}" for edit in edits)
            watch = self._read(raised) or watch
        for attempt in range(1, ATTEMPTS + 1):
            try:
                for step in decide(watch, self._raised(issues)):
                    yield from self._take(issues, step, watch)
                break
            except NoAnswerError:
                # The issue may have been opened all the same, so the next attempt looks before it writes.
                if attempt == ATTEMPTS:
                    raise
                client.transport.back_off(attempt)
        for issue, original in duplicates(self._raised(issues)):
            text = f"Duplicate of #{original.number}"
            issues.edit(issue.number, None, text, state="closed", state_reason="not_planned")
            yield f"Closed issue {issue.number}, which repeats issue {original.number}."

    def _raised(self, issues: Issues) -> list[Issue]:
        own = (self.project, self.testbed)
        return [issue for issue in issues.raised() if (issue.stamp.project, issue.stamp.testbed) == own]

    def _read(self, raised: Sequence[Issue]) -> Watch | None:
        settings = self.context.settings
        policy = project_policy(self.store, self.project, settings.policy())
        metrics = [word for word in settings.fail_on if word not in set(Verdict)]
        followed = [(issue.stamp.commit, issue.stamp.rows) for issue in raised if issue.is_open]
        return read_watch(self.store, self.project, self.testbed, policy, metrics, followed)

    def _take(self, issues: Issues, step: Step, watch: Watch) -> Iterator[str]:
        found, issue = step.alert, step.issue
        if found is None:
            assert issue is not None
            settled = issue.stamp.replace(settled=True, seen=watch.seen, text="")
            issues.edit(issue.number, settled, f"{VANISHED}\n\n{issue.body}", state="closed")
            yield f"Closed issue {issue.number}: the history no longer shows it."
            return
        heading, text = title(found), self._text(found)
        stamped = stamp(found, watch, heading + text)
        if issue is None:
            yield f"Opened issue {issues.create(stamped, heading, text)}: {heading}"
        elif step.act is not Act.UPDATE or stamped.text != issue.stamp.text:
            state = {Act.CLOSE: {"state": "closed"}, Act.REOPEN: {"state": "open"}}.get(step.act, {})
            issues.edit(issue.number, stamped, text, title=heading, **state)
            done = {Act.CLOSE: "Closed", Act.REOPEN: "Reopened", Act.UPDATE: "Updated"}[step.act]
            yield f"{done} issue {issue.number}: {heading}"

    def _accepted_by_label(self, client: Client, found: Alert) -> Iterator[Edit]:
        """A label accepts all that its pull request caused. Among other commits, that is what its comparison showed."""
        label, slowed = self.request.accept_label, [finding for finding in found.open if finding.shift]
        if not (label and slowed):
            return
        commits = [found.commit, *self.store.run(found.run.id).ancestors]
        for since in dict.fromkeys(finding.since for finding in slowed):
            suspects = commits[: commits.index(since)] if since in commits else commits[:1]
            merges = [client.merged_with(commit) for commit in suspects[:_MAX_SUSPECTS]]
            labelled = [{pull.number for pull in pulls if pull.has_label(label)} for pulls in merges]
            for number in sorted(set().union(*labelled)):
                names = {finding.name for finding in slowed if finding.since == since}
                if not all(labelled) or len(suspects) > _MAX_SUSPECTS:
                    names &= self._worse_in(number)
                if names:
                    yield Edit(
                        project=self.project,
                        time=datetime.now(UTC),
                        who="bench alert",
                        reason=f"Pull request {number} has the label {label}.",
                        accept=Accept(commit=found.commit, benchmarks=tuple(sorted(names)), testbed=self.testbed),
                    )

    def _worse_in(self, number: int) -> set[str]:
        last = self.store.comparisons(self.project, testbed=self.testbed, pr=number, last=1)
        rows = [row for summary in last for row in self.store.comparison(summary.id).rows]
        harmless = set(Verdict) - {Verdict.SLOWER}
        return {row.name for row in rows if offences(row) - harmless}

    def _text(self, found: Alert) -> str:
        server = self.request.server and public_root(self.request.server)
        return render_alert(found, self._links(), self.request.history, server)

    def _links(self) -> Links:
        titled, server, site = {}, self.request.server, self.request.site
        if server:
            query = urlencode({"project": self.project, "testbed": self.testbed})
            titled["Shifts on the dashboard"] = f"{public_root(server)}/shifts?{query}"
        elif site:
            titled["Shifts on the site"] = f"{public_root(site)}/shifts/"
        return Links(titled, repository_address(self.context.env))
