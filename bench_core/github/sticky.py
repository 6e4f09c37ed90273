"""One comment per pull request and testbed, edited in place.

GitHub has no upsert, so the comment is known by its author and by a hidden marker on its first line.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from urllib.parse import quote

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from bench_core.analysis.headlines import FLAGS
from bench_core.analysis.trials import as_reported
from bench_core.errors import BenchError
from bench_core.github.client import ACTIONS_LOGIN, Client, Comment, PullRequest
from bench_core.github.transport import ATTEMPTS, ApiError, NoAnswerError
from bench_core.project.policy import failing_rows, has_answer
from bench_core.records import Comparison
from bench_core.report.markdown import render_markdown

__all__ = ["Draft", "Outcome", "is_current", "post"]

# GitHub's limit is 65,536 characters by its own error message and 262,144 bytes as measured. This meets both.
MAX_COMMENT_BYTES = 65_000
_MIN_COMMENT_BYTES = 4_000
_SIGNATURE_BYTES = 200
_PARTIAL = "<!-- partial -->"


class _LostError(NoAnswerError):
    """The comment got no answer and did not appear, so it is safe to send it again."""


class Outcome(Enum):
    CREATED = auto()
    UPDATED = auto()
    UNCHANGED = auto()
    SILENT = auto()
    OUTDATED = auto()
    PARTIAL = auto()


@dataclass(frozen=True)
class Draft:
    comparison: Comparison
    links: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    limit: int = MAX_COMMENT_BYTES

    @property
    def marker(self) -> str:
        return _hidden("rlcore-bench testbed", self.comparison.testbed)

    @property
    def stamp(self) -> str:
        return _hidden("head", self.comparison.head.commit or "")

    def body(self, author: str | None = None) -> str:
        hidden = [self.marker, self.stamp, _signature(author or ACTIONS_LOGIN), *[_PARTIAL] * self.comparison.partial]
        return "\n".join([*hidden, "", self._report])

    @cached_property
    def _report(self) -> str:
        room = self.limit - len(self.marker) - len(self.stamp) - _SIGNATURE_BYTES
        return render_markdown(self.comparison, limit=room, links=self.links, notes=self.notes)


def _signature(author: str) -> str:
    return _hidden("author", author)


def _states(comment: Comment, line: str) -> bool:
    return line in comment.body.splitlines()[:4]


def _hidden(key: str, value: str) -> str:
    return f"<!-- {key}={quote(value, safe='').replace('--', '-%2D')} -->"


def is_current(comparison: Comparison, pull: PullRequest) -> bool:
    """Whether the comparison is of the pull request's present head. One that names no commit counts."""
    commit = (comparison.head.commit or "").lower()
    return any(known.startswith(commit) for known in (pull.head, pull.merge_commit) if known)


def post(client: Client, pull: PullRequest, draft: Draft, *, only_changes: bool = False) -> Outcome:
    """Create or edit the comment. With `only_changes`, none is created while there is nothing to report."""
    login = client.login()
    while True:
        try:
            return _post(client, pull, draft, login, only_changes)
        except ApiError as error:
            too_long = error.status == 413 or (error.status == 422 and "too long" in str(error).lower())
            if not too_long or draft.limit // 2 < _MIN_COMMENT_BYTES:
                raise
            draft = replace(draft, limit=draft.limit // 2)


def _post(client: Client, pull: PullRequest, draft: Draft, login: str | None, only_changes: bool) -> Outcome:
    before = client.comments(pull.number)
    if outcome := _update(client, pull, draft, _own(before, draft, login)):
        return outcome
    changed = failing_rows(as_reported(draft.comparison), FLAGS)
    if only_changes and not changed and has_answer(draft.comparison) and not draft.comparison.partial:
        return Outcome.SILENT
    created = _create(client, pull, draft.body(login), before)
    # The new comment shows who the token really is. An older one by the same author comes from a rival job,
    # or from a write that landed late.
    own = _own(client.comments(pull.number), draft, created.author)
    outcome = _update(client, pull, draft, own)
    return outcome if outcome and len(own) > 1 else Outcome.CREATED


def _own(comments: Sequence[Comment], draft: Draft, login: str | None) -> list[Comment]:
    """A marker anywhere but at the very start is a quotation, or part of a benchmark's name.

    With no login to go by, a bot's comment counts if it is signed with that bot's name, which a copy is not.
    """
    marked = [comment for comment in comments if comment.body.startswith(draft.marker)]
    if login:
        return [comment for comment in marked if comment.author == login]
    bots = [c for c in marked if c.author and c.author.endswith("[bot]") and _states(c, _signature(c.author))]
    return [comment for comment in bots if comment.author == bots[0].author]


def _update(client: Client, pull: PullRequest, draft: Draft, own: Sequence[Comment]) -> Outcome | None:
    """Edit the oldest comment that is still there and delete the rest. None if there is none."""
    if not is_current(draft.comparison, pull):
        newer = [comment for comment in own if not _states(comment, draft.stamp)]
        if newer:
            _delete(client, [comment for comment in own if comment not in newer])
            return Outcome.OUTDATED
    if draft.comparison.partial and any(_states(c, draft.stamp) and not _states(c, _PARTIAL) for c in own):
        return Outcome.PARTIAL
    for position, comment in enumerate(own):
        body = draft.body(comment.author)
        if comment.body == body or client.edit_comment(pull.number, comment, body):
            _delete(client, own[position + 1 :])
            return Outcome.UNCHANGED if comment.body == body else Outcome.UPDATED
    return None


def _delete(client: Client, duplicates: Sequence[Comment]) -> None:
    for comment in duplicates:
        # The report is delivered, and the next run will try again.
        with suppress(BenchError):
            client.delete_comment(comment)


def _create(client: Client, pull: PullRequest, body: str, before: Sequence[Comment]) -> Comment:
    known = {comment.id for comment in before}

    def attempt() -> Comment:
        try:
            return client.create_comment(pull.number, body)
        except NoAnswerError as error:
            # The pause comes before the look, since the write may land late.
            client.transport.back_off(retrying.statistics["attempt_number"])
            for comment in client.comments(pull.number):
                if comment.id not in known and comment.body.strip() == body.strip():
                    return comment
            raise _LostError(str(error)) from error

    retrying = Retrying(retry=retry_if_exception_type(_LostError), stop=stop_after_attempt(ATTEMPTS), reraise=True)
    return retrying(attempt)
