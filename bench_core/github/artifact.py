"""A comparison that a pull request's own code wrote, as the trusted `workflow_run` job may use it.

Names and numbers are kept. What says where they go, and whose they are, comes from the event and from GitHub.
"""

import re
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from bench_core.errors import BenchError
from bench_core.github.client import PullRequest
from bench_core.project.event import Event, qualified_branch
from bench_core.records import Comparison

__all__ = ["read_artifact", "vouch"]

MAX_ARTIFACT_BYTES = 16 * 2**20


def read_artifact(path: Path) -> Comparison:
    """Plain JSON of bounded size and nothing else, unlike the files that users bring themselves."""
    if path.is_symlink() or not path.is_file():
        raise BenchError(f"the artifact {path} is missing, or is not a plain file")
    if (size := path.stat().st_size) > MAX_ARTIFACT_BYTES:
        raise BenchError(f"the artifact {path} has {size:,} bytes, and the limit is {MAX_ARTIFACT_BYTES:,}")
    try:
        return Comparison.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        # The place can hold the artifact's own keys, and the runner reads commands from a job's log.
        place = re.sub(r"[^\w.]", "?", ".".join(map(str, problem["loc"]))[:200]) or "top level"
        raise BenchError(f"the artifact {path} is not a comparison: {problem['type']} at {place}") from error


def vouch(claimed: Comparison, event: Event, pull: PullRequest) -> Comparison:
    """Check that the finished run really belongs to `pull`, and restate the comparison in trusted terms."""
    if event.trigger != "pull_request":
        raise BenchError(f"the finished workflow ran on {event.trigger}, not on a pull request")
    branch = qualified_branch(pull.head_project, pull.head_branch)
    if pull.head_project is None or (pull.head_project, branch) != (event.head_project, event.branch):
        raise BenchError(f"the artifact names pull request {pull.number}, which is not where the run came from")
    if claimed.head.commit != event.head:
        raise BenchError(f"the artifact is not about {event.head}, the commit that the run was for")
    for commit in (claimed.base.commit or "", claimed.head.measured):
        if commit is not None and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
            raise BenchError("the artifact's base or merge commit is not a commit id")
    # Dependabot's own run has commented. A name that it did not give would have the comment written again.
    base_branch = pull.base_branch if event.from_fork or claimed.base.branch else None
    return claimed.replace(
        pr=pull.number,
        base=claimed.base.replace(branch=base_branch, measured=None, file=None),
        head=claimed.head.replace(branch=branch if event.from_fork else pull.head_branch, file=None),
        # A time in the future would stay the newest comparison for ever.
        time=claimed.time if claimed.time and claimed.time <= datetime.now(UTC) else None,
    )
