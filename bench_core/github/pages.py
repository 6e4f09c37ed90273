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
# Any other action needs this permission, and the caller of a reusable workflow has to grant it.
_MAY_DEPLOY = re.compile(r"""^[^#\n]*\bpages["']?:\s*["']?write""", re.MULTILINE)
_OUR_STAGE = re.compile(r"""^[^#\n]*\bstage:\s*["']?publish""", re.MULTILINE)
_FAILED = ("deployment_failed", "deployment_content_failed", "deployment_cancelled", "deployment_lost")
_POLLS = 120
_INSTEAD = "`bench site FOLDER` can write the pages into a folder of that site instead"
_IF_IT_MAY_GO = "If it may go, start the workflow Benchmark site by hand once, with `replace-site` ticked"


@dataclass(frozen=True)
class Site:
    address: str
    from_workflow: bool
    public: bool


def refuse_rivals(root: Path) -> None:
    """A repository has one site, so two workflows that publish it would overwrite each other."""
    for path in sorted((root / ".github" / "workflows").glob("*.y*ml")):
        text = path.read_bytes().decode(errors="replace").replace("\0", "") if path.is_file() else ""
        if _DEPLOYS.search(text) or (_MAY_DEPLOY.search(text) and not _OUR_STAGE.search(text)):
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


def may_be_ours(site: Site) -> bool:
    """Whether to link to it. A comment comes before the first deployment, so a site with no front page counts."""
    return site.from_workflow and (not site.public or _is_marked(site) or _visit(site.address).status_code == 404)


def require_ours(client: Client, *, private: bool = False, replace: bool = False) -> None:
    """Raise unless `bench site` wrote the site, or nothing was ever published.

    With `private`, the user vouches for a private site. With `replace`, the user gives up what the site holds.
    """
    site = find_site(client)
    if not site.from_workflow:
        raise BenchError(f"{site.address} is published from a branch, and is left as it is. {_INSTEAD}")
    if not site.public and not private:
        raise BenchError(
            f"{site.address} is private, so this job cannot see whether it holds another site. "
            "If it does not, give the action `private-site: true`"
        )
    if replace or not site.public or _is_marked(site):
        return
    if (status := _visit(site.address).status_code) == 200:
        raise BenchError(f"{site.address} holds another site, and is left as it is. {_IF_IT_MAY_GO}. {_INSTEAD}")
    if status != 404:
        raise BenchError(f"{site.address} answers {status}, so it is not known whether it holds another site")
    if _was_published(client):
        raise BenchError(
            f"{site.address} has no front page, but GitHub lists an earlier deployment to it. "
            f"So it may hold another site, and is left as it is. {_IF_IT_MAY_GO}. {_INSTEAD}"
        )


def is_deployed(client: Client, version: str) -> bool:
    with client.explained("the Pages site", needs="pages: read"):
        try:
            return _status(client, version) == "succeed"
        except ApiError as error:
            if error.status != 404:
                raise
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


def _is_marked(site: Site) -> bool:
    with suppress(ValueError, KeyError, TypeError):
        return bool(_visit(site.address + _MARKER).json()["generator"] == "rlcore-bench")
    return False


def _was_published(client: Client) -> bool:
    """GitHub also lists this job's own deployment, and those that failed. One that was replaced is `inactive`."""
    with client.explained("the deployments", needs="deployments: read"):
        for page in client.transport.pages(client.url("deployments?environment=github-pages&per_page=100")):
            for deployment in page:
                statuses = client.transport.call("GET", client.url(f"deployments/{deployment['id']}/statuses"))
                if any(status["state"] in ("success", "inactive") for status in statuses):
                    return True
    return False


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
