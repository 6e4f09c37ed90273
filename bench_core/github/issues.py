"""The issues that alerts opened. Each is known by its author, and by a hidden stamp on its first line."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urlencode

from pydantic import ValidationError

from bench_core.analysis.alert_issues import Issue, Stamp
from bench_core.errors import BenchError
from bench_core.github.client import ACTIONS_LOGIN, Client
from bench_core.github.transport import ApiError

_STAMP = re.compile(r"<!-- rlcore-bench alert=(\S+) -->\s*")


@dataclass(frozen=True)
class Issues:
    client: Client

    def raised(self) -> list[Issue]:
        """Open and closed. Anyone can paste a stamp, so only this token's issues and the workflows' count."""
        with self._explained():
            return [issue for found in self._listed() if (issue := _issue(found))]

    def create(self, stamp: Stamp, title: str, text: str) -> int:
        """Sent once: after `NoAnswerError` the issue may or may not exist."""
        asked = {"title": title, "body": _body(stamp, text)}
        with self._explained():
            try:
                return int(self.client.transport.call("POST", self._url, asked, repeatable=False)["number"])
            except ApiError as error:
                if error.status != 410:
                    raise
                raise BenchError(
                    f"{self.client.repository} has issues turned off, so this is not reported there: {title}. "
                    "Turn them on, or remove the job `alert`"
                ) from error

    def edit(self, number: int, stamp: Stamp | None, text: str, **fields: str) -> None:
        """Without a stamp, the issue is no alert's any more."""
        with self._explained():
            body = _body(stamp, text) if stamp else text
            self.client.transport.call("PATCH", f"{self._url}/{number}", {"body": body, **fields})

    def _listed(self) -> Iterator[Any]:
        # The search API would be shorter, but it can take hours to learn of a new issue.
        for author in dict.fromkeys([self._login, ACTIONS_LOGIN]) if self._login else [None]:
            query = urlencode({"state": "all", "per_page": 100, **({"creator": author} if author else {})})
            for page in self.client.transport.pages(f"{self._url}?{query}"):
                # GitHub always names a person's token, so one without a name is some app's.
                yield from (found for found in page if author or (found.get("user") or {}).get("type") == "Bot")

    @cached_property
    def _login(self) -> str | None:
        return self.client.login()

    @property
    def _url(self) -> str:
        return self.client.url("issues")

    def _explained(self) -> AbstractContextManager[None]:
        return self.client.explained("the issues", needs="issues: write")


def _body(stamp: Stamp, text: str) -> str:
    hidden = quote(stamp.model_dump_json(), safe='{}[]",:/').replace("-", "%2D")
    return f"<!-- rlcore-bench alert={hidden} -->\n\n{text}"


def _issue(found: Any) -> Issue | None:
    body = found.get("body") or ""
    hidden = None if "pull_request" in found else _STAMP.match(body)
    if hidden is None:
        return None
    try:
        stamp = Stamp.model_validate_json(unquote(hidden[1]))
    except ValidationError:
        return None
    return Issue(int(found["number"]), found["state"] == "open", stamp, body[hidden.end() :])
