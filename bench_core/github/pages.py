"""The repository's GitHub Pages site: where it is, whether it is ours to replace, and deploying it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2

from bench_core.errors import BenchError
from bench_core.github.client import Client
from bench_core.github.transport import ApiError

_MARKER = "bench-site.json"
_DEPLOYS = re.compile(
    r"^[^#\n]*(actions/deploy-pages|actions-gh-pages|github-pages-deploy-action|ghaction-github-pages|gh-deploy)",
    re.MULTILINE,
)
_FAILED = ("deployment_failed", "deployment_content_failed", "deployment_cancelled", "deployment_lost")
_POLLS = 120
_INSTEAD = "`bench site FOLDER` can write the pages into a folder of that site instead"


@dataclass(frozen=True)
class Site:
    address: str
    from_workflow: bool
    public: bool


def refuse_rivals(root: Path) -> None:
    """A repository has one site, so two workflows that publish it would overwrite each other."""
    for path in sorted((root / ".github" / "workflows").glob("*.y*ml")):
        if path.is_file() and _DEPLOYS.search(path.read_bytes().decode(errors="replace").replace("\0", "")):
            raise BenchError(
                f"{path.relative_to(root)} publishes to GitHub Pages, and a repository has only one site. "
                f"`bench init --archive` keeps the history without Pages, and {_INSTEAD}"
            )


def find_site(client: Client) -> Site:
    with client.explained("the Pages site", needs="pages: read"):
        try:
            found = client.transport.call("GET", client.url("pages"))
        except ApiError as error:
            if error.status != 404:
                raise
            raise BenchError(
                "GitHub Pages is off. Under Settings → Pages, set Source to GitHub Actions, and run this again"
            ) from error
        address = found["html_url"].rstrip("/") + "/"
        return Site(address, found.get("build_type") == "workflow", bool(found.get("public", True)))


def require_ours(site: Site, *, private: bool = False) -> None:
    """Raise unless the site is empty or `bench site` wrote it. With `private`, the user vouches for a private one."""
    if not site.from_workflow:
        raise BenchError(f"{site.address} is published from a branch, and is left as it is. {_INSTEAD}")
    if not site.public:
        if private:
            return
        raise BenchError(
            f"{site.address} is private, so this job cannot see whether it holds another site. "
            "If it does not, give the action `private-site: true`"
        )
    with suppress(ValueError, KeyError, TypeError):
        if _visit(site.address + _MARKER).json()["generator"] == "rlcore-bench":
            return
    if (status := _visit(site.address).status_code) == 200:
        raise BenchError(
            f"{site.address} holds another site, and is left as it is. "
            f"Unpublish it under Settings → Pages if it may go. {_INSTEAD}"
        )
    if status != 404:
        raise BenchError(f"{site.address} answers {status}, so it is not known whether it holds another site")


def is_deployed(client: Client, version: str) -> bool:
    with suppress(ApiError):
        return _status(client, version) == "succeed"
    return False


def deploy(client: Client, artifact: int, version: str, env: Mapping[str, str]) -> None:
    """Publish an uploaded artifact, and wait until it is live. `version` is a commit of the repository.

    GitHub keeps serving the old files if the version is that of the last deployment. Its own deploy-pages action always
    gives the default branch's commit, so a pull request's new result would never show.
    """
    with client.explained("the Pages site", needs="pages: write"):
        asked = {"artifact_id": artifact, "pages_build_version": version, "oidc_token": _identity(env)}
        made = client.transport.call("POST", client.url("pages/deployments"), asked)
        for _ in range(_POLLS):
            status = _status(client, made.get("id") or version)
            if status == "succeed":
                return
            if status in _FAILED:
                raise BenchError(f"GitHub did not publish the site: {status}. Run this job again")
            client.transport.back_off(3)
    raise BenchError(f"GitHub has not published the site after {_POLLS} looks. Its last status was {status}")


def _status(client: Client, deployment: str) -> str:
    return str(client.transport.call("GET", client.url(f"pages/deployments/{deployment}")).get("status"))


def _visit(address: str) -> httpx2.Response:
    """As any reader would, with no token."""
    try:
        return httpx2.get(address, follow_redirects=True, timeout=30)
    except httpx2.HTTPError as error:
        raise BenchError(f"{address} cannot be read, so it is not known whether it holds another site") from error


def _identity(env: Mapping[str, str]) -> str:
    """The token with which a job proves to Pages which branch it runs on."""
    address, token = (env.get(f"ACTIONS_ID_TOKEN_REQUEST_{key}") for key in ("URL", "TOKEN"))
    if not (address and token):
        raise BenchError("the job needs `id-token: write` to publish to GitHub Pages")
    try:
        reply = httpx2.get(address, headers={"Authorization": f"Bearer {token}"}, timeout=30)
        return str(reply.raise_for_status().json()["value"])
    except (httpx2.HTTPError, ValueError, KeyError) as error:
        raise BenchError(f"GitHub gave this job no identity token ({type(error).__name__}). Run it again") from error
