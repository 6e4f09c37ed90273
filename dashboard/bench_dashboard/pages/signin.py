"""Signing in and out, and the page for a request that is refused."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from bench_dashboard.access import COOKIE, MAX_COOKIE_TOKENS, WRITING_COOKIE, OtherProjectError, cookie_secrets
from bench_dashboard.forms import FormDep
from bench_dashboard.site import SiteDep
from bench_dashboard.view import NoProjectError, View

router = APIRouter()

_COOKIE_DAYS = 90


def refusal(request: Request, problem: HTTPException) -> Response:
    view = View(request, request.app.state.site, None)
    if problem.status_code in (401, 403):
        held = sorted(problem.held) if isinstance(problem, OtherProjectError) else []
        why = f"your token is for {', '.join(held)}, and this page is of another project" if held else problem.detail
        # A form's address may take no GET.
        target = view.here() if request.method == "GET" else view.root("/edits", project=view.asked("project"))
        response = _form(view, target, problem.status_code, why if problem.status_code == 403 else None, held)
    else:
        # Where the page had got as far as knowing its reader, the way on to other pages stays.
        view = getattr(request.state, "view", view)
        choices = view.projects if isinstance(problem, NoProjectError) else []
        response = view.render("error.html", status=problem.status_code, problem=problem, choices=choices)
    response.headers.update(problem.headers or {})
    return response


@router.get("/signin")
def sign_in_form(request: Request, site: SiteDep, target: Annotated[str, Query(alias="next")] = "") -> Response:
    return _form(View(request, site, None), target)


@router.post("/signin")
def sign_in(request: Request, site: SiteDep, form: FormDep) -> Response:
    view = View(request, site, None)
    secret, target = form.get("token", "").strip(), form.get("next", "")
    # A browser reads `//host` and `/\host` as another site, and skips tabs and line ends.
    if not target.startswith(view.root()) or target[1:2] in ("/", "\\") or not target.isprintable():
        target = view.root()
    token = site.tokens.check(secret)
    if token is None:
        return _form(view, target, 401, "that token is unknown, or has been revoked")
    response = RedirectResponse(target, 303)
    for cookie in (COOKIE, WRITING_COOKIE) if token.can_write else (COOKIE,):
        response.set_cookie(
            cookie,
            ".".join(list(dict.fromkeys([secret, *cookie_secrets(request, cookie)]))[:MAX_COOKIE_TOKENS]),
            max_age=_COOKIE_DAYS * 86400,
            path=site.options.prefix or "/",
            secure="https" in (request.url.scheme, request.headers.get("X-Forwarded-Proto")),
            httponly=True,
            samesite="lax",
        )
    return response


@router.post("/signout")
def sign_out(site: SiteDep, _: FormDep) -> Response:
    response = RedirectResponse(f"{site.options.prefix}/", 303)
    for cookie in (COOKIE, WRITING_COOKIE):
        response.delete_cookie(cookie, path=site.options.prefix or "/")
    return response


def _form(
    view: View, target: str, status: int = 200, problem: str | None = None, held: list[str] | None = None
) -> Response:
    return view.render("signin.html", status=status, next=target, problem=problem, held=held)
