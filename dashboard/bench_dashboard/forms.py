"""Forms that write: who may send one, and the proof that it came from one of our own pages."""

import hmac
import secrets
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import QueryParams

from bench_dashboard.access import WRITING_COOKIE, cookie_secrets
from bench_dashboard.site import Site
from bench_db import Token

_NONCE_LENGTH = 32


@dataclass(frozen=True)
class SignedIn:
    """A browser's token that may write. Another site can make the browser send it, but cannot read it."""

    token: Token
    secret: str

    @property
    def who(self) -> str:
        return self.token.name or f"token {self.token.id}"

    def proof(self, nonce: str | None = None) -> str:
        """For a form to carry. It differs each time, so that a compressed page's length tells nothing of it."""
        nonce = secrets.token_hex(_NONCE_LENGTH // 2) if nonce is None else nonce
        return nonce + hmac.new(self.secret.encode(), nonce.encode(), "sha256").hexdigest()

    def proves(self, proof: str) -> bool:
        return hmac.compare_digest(proof.encode(), self.proof(proof[:_NONCE_LENGTH]).encode())


def signed_in(request: Request, site: Site, project: str) -> SignedIn | None:
    for secret in cookie_secrets(request, WRITING_COOKIE):
        token = site.tokens.check(secret)
        if token and token.can_write and token.project == project:
            return SignedIn(token, secret)
    return None


async def _form(request: Request) -> QueryParams:
    if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
        raise HTTPException(400, "the form was sent from another site, so nothing was done")
    return QueryParams((await request.body()).decode(errors="replace"))


FormDep = Annotated[QueryParams, Depends(_form)]
