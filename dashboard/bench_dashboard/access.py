"""Who may read and write what."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from bench_dashboard.site import SiteDep
from bench_db import Token

COOKIE = "bench_tokens"
WRITING_COOKIE = "bench_writing"
"""The tokens that were typed into a page which can write. One that is only in `COOKIE` never writes."""
MAX_COOKIE_TOKENS = 20

_bearer = HTTPBearer(auto_error=False, description="A token from `bench token create`.")


class OtherProjectError(HTTPException):
    def __init__(self, held: frozenset[str]) -> None:
        super().__init__(403, "the token is for another project")
        self.held = held


def unauthorised(reason: str) -> HTTPException:
    return HTTPException(401, reason, headers={"WWW-Authenticate": "Bearer"})


def bearer_token(
    site: SiteDep, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Token | None:
    """The request's token. A wrong one is refused even where none is needed, so that it is noticed."""
    if credentials is None:
        return None
    token = site.tokens.check(credentials.credentials)
    if token is None:
        raise unauthorised("the token is unknown or has been revoked")
    return token


BearerDep = Annotated[Token | None, Depends(bearer_token)]


def cookie_secrets(request: Request, cookie: str = COOKIE) -> list[str]:
    """A browser holds one token for each project that it signed in to."""
    return [secret for secret in request.cookies.get(cookie, "").split(".") if secret][:MAX_COOKIE_TOKENS]


@dataclass(frozen=True)
class Reader:
    """`projects` is None on a public server, where anyone reads everything."""

    projects: frozenset[str] | None

    def sees(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def require(self, project: str) -> None:
        if not self.sees(project):
            raise OtherProjectError(self.projects or frozenset())


def _reader(request: Request, site: SiteDep, bearer: BearerDep) -> Reader:
    if not site.options.private:
        return Reader(None)
    tokens = [bearer, *map(site.tokens.check, cookie_secrets(request))]
    projects = frozenset(token.project for token in tokens if token)
    if not projects:
        raise unauthorised("this server is private, and reading needs a token")
    return Reader(projects)


def _writer(bearer: BearerDep) -> Token:
    """Cookies never count, so another site cannot make a signed-in browser write."""
    if bearer is None:
        raise unauthorised("writing needs a token. Make one on the server with `bench token create`")
    if not bearer.can_write:
        raise HTTPException(403, "the token is read-only")
    return bearer


ReaderDep = Annotated[Reader, Depends(_reader)]
WriterDep = Annotated[Token, Depends(_writer)]
