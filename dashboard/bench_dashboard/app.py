"""Putting the API and the pages together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.middleware.gzip import GZipMiddleware

from bench_core.api import PREFIX
from bench_core.errors import BenchError
from bench_core.store import NotFoundError
from bench_dashboard import api, assets, pages
from bench_dashboard.envelope import Envelope
from bench_dashboard.render import compile_templates
from bench_dashboard.site import Options, Site
from bench_db import Database, UnavailableError

_PREPARED_PROJECTS = 4


def create_app(database: Database, options: Options | None = None) -> FastAPI:
    site = Site(database, options or Options())
    compile_templates()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        site.findings.prepare_soon(*site.store.projects()[:_PREPARED_PROJECTS])
        yield
        site.findings.close()

    app = FastAPI(
        lifespan=lifespan,
        title="rlcore-bench",
        version="1",
        openapi_url=f"{PREFIX}/openapi.json",
        # Both load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        separate_input_output_schemas=False,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, BenchError), _refuse),
    )
    app.state.site = site
    app.include_router(api.router)
    for router in (assets.router, *pages.ROUTERS):
        app.include_router(router, include_in_schema=False)
    # The app's own is outside the envelope, so its page would lack the sub-path and the headers.
    app.add_middleware(ServerErrorMiddleware, handler=pages.server_error)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Envelope, prefix=site.options.prefix, private=site.options.private)
    return app


def _problem(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"][1:]) or first["loc"][0]
        return HTTPException(422, f"{where}: {first['msg']}".encode(errors="replace").decode())
    if isinstance(error, UnavailableError):
        # The cause names the database's host and user, which are not for every reader.
        logging.getLogger("uvicorn.error").error("%s", error)
        return HTTPException(503, "the database cannot be used just now", {"Retry-After": "1"})
    return HTTPException(404 if isinstance(error, NotFoundError) else 422, str(error))


async def _refuse(request: Request, error: Exception) -> Response:
    problem = _problem(error)
    if not request.scope["path"].startswith(f"{request.scope['root_path']}/api/"):
        wrong = pages.bad_address(error) if isinstance(error, RequestValidationError) else problem
        return pages.refusal(request, wrong)
    return JSONResponse({"detail": problem.detail}, problem.status_code, problem.headers)
