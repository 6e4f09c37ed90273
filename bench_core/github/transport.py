"""Requests to GitHub's API: where the token may go, redirects, pages, rate limits and retries."""

import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from bench_core.errors import BenchError

__all__ = ["ApiError", "NoAnswerError", "Transport"]

ATTEMPTS = 4
_MAX_REDIRECTS = 5
_MAX_PAGES = 1000
_MAX_WAIT = 300.0


class ApiError(BenchError):
    """GitHub refused a request, for a reason that repeating it will not cure."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NoAnswerError(BenchError):
    """A timeout, a broken connection or a server error. A write may have happened all the same."""


class _RateLimitError(BenchError):
    def __init__(self, description: str, wait: float) -> None:
        minutes = math.ceil(wait / 60) or 1
        super().__init__(f"GitHub's rate limit is used up; try again in {minutes} min. {description}")
        self.wait = wait


class Transport:
    def __init__(
        self, api_url: str, token: str, *, timeout: float = 30.0, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        # The HTTP library's own complaint about a bad header would quote the token.
        if not re.fullmatch(r"[!-~]+", token):
            raise BenchError("GITHUB_TOKEN holds a space or another character that no token has")
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", api_url):
            raise BenchError("GITHUB_API_URL must be an address such as https://HOST/api/v3")
        self.api_url = api_url.rstrip("/")
        self._origin = _origin(self.api_url)
        self._token = token
        self._sleep = sleep
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {token}",
            "User-Agent": "rlcore-bench",
        }
        self._http = httpx2.Client(headers=headers, timeout=timeout, follow_redirects=False)

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, url: str, body: Any = None, *, repeatable: bool = True) -> Any:
        """The reply's JSON. Only a `repeatable` request is sent again when it got no answer."""
        return _json(self._request(method, url, body, repeatable))

    def pages(self, url: str) -> Iterator[Any]:
        """The JSON of each page of a listing."""
        for _ in range(_MAX_PAGES):
            response = self._request("GET", url, None, repeatable=True)
            yield _json(response)
            if "next" not in response.links:
                return
            url = str(response.url.join(response.links["next"]["url"]))
        raise BenchError(f"GitHub's listing did not end after {_MAX_PAGES} pages")

    def back_off(self, attempt: int) -> None:
        self._sleep(_back_off(attempt))

    def _request(self, method: str, url: str, body: Any, repeatable: bool) -> httpx2.Response:
        def may_pass(error: BaseException) -> bool:
            if isinstance(error, _RateLimitError):
                return error.wait <= _MAX_WAIT
            return repeatable and isinstance(error, NoAnswerError)

        def attempt() -> httpx2.Response:
            response = self._send(method, url, body)
            if response.is_success:
                return response
            wait = _rate_limit_wait(response, retrying.statistics["attempt_number"])
            if wait is None:
                raise ApiError(self._describe(response), response.status_code)
            raise _RateLimitError(self._describe(response), wait)

        retrying = Retrying(
            retry=retry_if_exception(may_pass),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_pause,
            sleep=self._sleep,
            reraise=True,
        )
        return retrying(attempt)

    def _send(self, method: str, url: str, body: Any) -> httpx2.Response:
        """Follow redirects here, because the library would turn a redirected POST into a GET."""
        for _ in range(_MAX_REDIRECTS + 1):
            if _origin(url) != self._origin:
                raise BenchError(
                    self._scrub(f"GitHub pointed to {url}, but the token is sent only to {self.api_url}. ")
                    + "If the API has moved, set GITHUB_API_URL"
                )
            try:
                response = self._http.request(method, url, json=body)
            except httpx2.RequestError as error:
                cause = str(error) or type(error).__name__
                raise NoAnswerError(self._scrub(f"no answer from {self.api_url}: {cause}")) from None
            if response.is_server_error:
                raise NoAnswerError(self._describe(response))
            if not response.has_redirect_location:
                return response
            url = str(response.url.join(response.headers["location"]))
        raise BenchError(f"GitHub redirected a request more than {_MAX_REDIRECTS} times")

    def _describe(self, response: httpx2.Response) -> str:
        request = response.request
        return self._scrub(f"{request.method} {request.url.path} got {response.status_code}: {_reason(response)}")

    def _scrub(self, text: str) -> str:
        return re.sub(rf"(?<![A-Za-z0-9]){re.escape(self._token)}(?![A-Za-z0-9])", "***", text)


def _back_off(attempt: int) -> float:
    return 2.0 ** (attempt - 1)


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.wait if isinstance(error, _RateLimitError) else _back_off(state.attempt_number)


def _origin(url: str) -> tuple[str, str, int | None]:
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise BenchError(f"the address of GitHub's API is not valid: {error}") from error
    return parsed.scheme, parsed.host, parsed.port


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError as error:
        raise BenchError(f"{response.url.path} did not answer with JSON. Check GITHUB_API_URL") from error


def _reason(response: httpx2.Response) -> str:
    try:
        reply = response.json()
        details = [e.get("message") if isinstance(e, dict) else e for e in reply.get("errors") or ()]
        return " ".join("; ".join(filter(None, [reply["message"], *details])).split())
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _rate_limit_wait(response: httpx2.Response, attempt: int) -> float | None:
    """Seconds to wait before trying again, or None if the refusal is no rate limit."""
    if response.status_code not in (403, 429):
        return None
    after, remaining, reset = (
        response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-remaining", "x-ratelimit-reset")
    )
    if after.isdecimal():
        return float(after)
    if remaining == "0" and reset.isdecimal():
        return max(float(reset) - time.time(), 0.0) + 1
    if after or remaining == "0" or response.status_code == 429 or "rate limit" in _reason(response).lower():
        return 60.0 * attempt
    return None
