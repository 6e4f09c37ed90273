"""The few things that are asked of GitHub about one repository."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from bench_core.errors import BenchError
from bench_core.github.transport import ApiError, NoAnswerError, Transport

__all__ = ["Client", "Comment", "PullRequest", "ReadOnlyError", "connect"]

ACTIONS_LOGIN = "github-actions[bot]"


class ReadOnlyError(BenchError):
    """The token may not do this."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    head: str
    merge_commit: str | None = None
    head_project: str | None = None
    head_branch: str | None = None
    base_branch: str | None = None
    labels: tuple[str, ...] = ()

    def has_label(self, label: str) -> bool:
        return label.casefold() in map(str.casefold, self.labels)


@dataclass(frozen=True)
class Comment:
    id: int
    author: str | None
    body: str


@dataclass(frozen=True)
class Client:
    transport: Transport
    repository: str

    def login(self) -> str | None:
        """Whose token this is, if GitHub will say. `/user` is closed to the tokens of Actions and of apps."""
        api_url = self.transport.api_url
        unanswered = (ApiError, NoAnswerError, KeyError, TypeError)
        with suppress(*unanswered):
            return str(self.transport.call("GET", f"{api_url}/user", repeatable=False)["login"])
        with suppress(*unanswered):
            url, query = f"{api_url.removesuffix('/v3')}/graphql", {"query": "{ viewer { login } }"}
            return str(self.transport.call("POST", url, query, repeatable=False)["data"]["viewer"]["login"])
        return None

    def pull_request(self, number: int) -> PullRequest:
        with self._explained(number):
            return _pull_request(number, self.transport.call("GET", self.url(f"pulls/{number}")))

    def merged_with(self, commit: str) -> list[PullRequest]:
        """The merged pull requests that brought a commit to the default branch."""
        with self.explained("the pull requests", needs="pull-requests: read"):
            try:
                listed = self.transport.call("GET", self.url(f"commits/{quote(commit, safe='')}/pulls"))
            except ApiError as error:
                # A stored run may be of a commit that was never pushed.
                if error.status not in (404, 422):
                    raise
                return []
            return [_pull_request(int(found["number"]), found) for found in listed if found.get("merged_at")]

    def comments(self, number: int) -> list[Comment]:
        """Oldest first."""
        with self._explained(number):
            pages = self.transport.pages(self.url(f"issues/{number}/comments?per_page=100"))
            return [_comment(found) for page in pages for found in page]

    def create_comment(self, number: int, body: str) -> Comment:
        """Sent once: after `NoAnswerError` the comment may or may not exist."""
        with self._explained(number):
            url = self.url(f"issues/{number}/comments")
            return _comment(self.transport.call("POST", url, {"body": body}, repeatable=False))

    def edit_comment(self, number: int, comment: Comment, body: str) -> bool:
        """False if the comment has been deleted meanwhile."""
        with self._explained(number):
            try:
                self.transport.call("PATCH", self.url(f"issues/comments/{comment.id}"), {"body": body})
            except ApiError as error:
                if error.status == 404:
                    return False
                raise
        return True

    def delete_comment(self, comment: Comment) -> None:
        self.transport.call("DELETE", self.url(f"issues/comments/{comment.id}"))

    def url(self, path: str) -> str:
        return f"{self.transport.api_url}/repos/{self.repository}/{path}"

    @contextmanager
    def explained(self, what: str, *, needs: str, verb: str = "use", hint: str = "") -> Iterator[None]:
        """Put GitHub's refusals about `what` into words. `needs` is the permission that the requests take."""
        what = f"{what} of {self.repository}"
        try:
            yield
        except (KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"the reply about {what} is not what GitHub sends. Check GITHUB_API_URL") from error
        except ApiError as error:
            if error.status == 401:
                raise BenchError(f"GITHUB_TOKEN is wrong or has expired. {error}") from error
            if error.status == 403 and "is locked" in str(error):
                raise ReadOnlyError(f"{what} is locked, so it takes no comments. {error}") from error
            if error.status == 403:
                problem = f"the token may not {verb} {what}. The job needs `{needs}`. {hint}{error}"
                raise ReadOnlyError(problem) from error
            if error.status == 404:
                raise BenchError(
                    f"{what} was not found: either it does not exist, or the repository is private and "
                    f"hidden from this token. {error}"
                ) from error
            raise

    def _explained(self, number: int) -> AbstractContextManager[None]:
        forks = (
            "Pull requests from forks get a read-only token whatever the job asks for; "
            "the trusted workflow from `bench init` comments on those. "
        )
        return self.explained(f"pull request {number}", needs="pull-requests: write", verb="comment on", hint=forks)


def _pull_request(number: int, found: Any) -> PullRequest:
    return PullRequest(
        number,
        head=found["head"]["sha"],
        merge_commit=found.get("merge_commit_sha"),
        head_project=(found["head"].get("repo") or {}).get("full_name"),
        head_branch=found["head"].get("ref"),
        base_branch=found.get("base", {}).get("ref"),
        labels=tuple(label["name"] for label in found.get("labels", ())),
    )


def _comment(found: Any) -> Comment:
    return Comment(int(found["id"]), (found.get("user") or {}).get("login"), found.get("body") or "")


@contextmanager
def connect(env: Mapping[str, str]) -> Iterator[Client]:
    """A client for `GITHUB_REPOSITORY` at `GITHUB_API_URL`, with `GITHUB_TOKEN`."""
    token, repository, api_url = (env.get(f"GITHUB_{key}", "").strip() for key in ("TOKEN", "REPOSITORY", "API_URL"))
    if not token:
        raise BenchError("GITHUB_TOKEN is not set. It needs write access to the repository's pull requests or issues")
    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repository, re.ASCII):
        raise BenchError(f"GITHUB_REPOSITORY must be set to OWNER/NAME, not {repository!r}")
    transport = Transport(api_url or "https://api.github.com", token)
    try:
        yield Client(transport, repository)
    finally:
        transport.close()
