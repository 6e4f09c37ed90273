"""The step summary of an Actions job, and the pages that a report links to."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from bench_core.errors import BenchError
from bench_core.records import Comparison
from bench_core.report.markdown import render_markdown

__all__ = ["report_links", "write_summary"]

# GitHub drops the whole of a step's summary if it is any larger.
MAX_SUMMARY_BYTES = 2**20
_PUBLIC_API = "https://api.github.com"


def report_links(
    comparison: Comparison, server: str | None, env: Mapping[str, str], *, site: str | None = None
) -> dict[str, str]:
    """Addresses by title: the pull request's page on the dashboard or else the site, and the job with its summary."""
    links = {}
    if server and comparison.pr:
        query = urlencode({"project": comparison.project, "testbed": comparison.testbed})
        links["Charts and history on the dashboard"] = f"{public_root(server)}/pulls/{comparison.pr}?{query}"
    elif site and comparison.pr and not comparison.partial:
        query = urlencode({"testbed": comparison.testbed})
        links["Charts and history on the site"] = f"{public_root(site)}/pulls/{comparison.pr}/?{query}"
    host, repository, run = (env.get(f"GITHUB_{key}") for key in ("SERVER_URL", "REPOSITORY", "RUN_ID"))
    if host and repository and run:
        links["Job summary"] = f"{host}/{repository}/actions/runs/{run}"
    return links


def public_root(address: str) -> str:
    """A dashboard's or a site's address as anyone may read it: it may have held a proxy's password."""
    parts = urlsplit(address.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise BenchError("the dashboard's address (--server, BENCH_SERVER, --site) must begin with http:// or https://")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def repository_address(env: Mapping[str, str]) -> str | None:
    """Such as `https://github.com/owner/name`."""
    host, name = env.get("GITHUB_SERVER_URL"), env.get("GITHUB_REPOSITORY")
    if not host and env.get("GITHUB_API_URL", _PUBLIC_API).rstrip("/") == _PUBLIC_API:
        host = "https://github.com"
    return f"{host}/{name}" if host and name else None


def write_summary(comparison: Comparison, links: Mapping[str, str], env: Mapping[str, str]) -> bool:
    """Append the report to the step summary. False outside a job."""
    name = env.get("GITHUB_STEP_SUMMARY")
    if not name:
        return False
    try:
        with Path(name).open("ab") as summary:
            room = MAX_SUMMARY_BYTES - summary.tell() - 2
            summary.write(f"\n{render_markdown(comparison, limit=room, links=links)}\n".encode())
    except OSError as error:
        raise BenchError(f"cannot write to GITHUB_STEP_SUMMARY: {error}") from error
    return True
