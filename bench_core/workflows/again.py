"""`bench compare --again`: a checkout's last comparison, kept so that its open questions can be asked again."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bench_core.errors import BenchError
from bench_core.measure.cache import replacing
from bench_core.project.context import Context
from bench_core.project.rules import Overrules
from bench_core.project.settings import Settings
from bench_core.records import Comparison, MetricVerdict, Row, Verdict
from bench_core.workflows.compare_request import CompareRequest
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.suite import SuiteOptions

_FILE = "last-comparison"
_OPEN = (Verdict.SLOWER, Verdict.FASTER, Verdict.FAILED, Verdict.UNSURE)


class _Last(BaseModel):
    """What was typed, and in which `folder` of the repository. `base` is a commit, since a name may have moved."""

    folder: Path
    base: str | None
    suite: SuiteOptions
    threshold: float | None
    fail_on: tuple[str, ...] | None
    base_python: str | None
    benchmarks: str | None
    pr: int | None
    names: tuple[str, ...]


def is_open(row: Row) -> bool:
    metrics = (*row.metrics.values(), *(row.trial.metrics.values() if row.trial else ()))
    return row.reported in _OPEN or any(metric.verdict is MetricVerdict.WORSE for metric in metrics)


def remember(context: Context, frontend: Frontend, request: CompareRequest, comparison: Comparison) -> None:
    """A result is worth more than this, so a failure is only told.

    A shard or an `--only` settles just its own rows, so the last comparison's other rows stay open.
    """
    fail_on = request.rules.fail_on
    try:
        last = _Last(
            folder=context.folder.relative_to(context.require_repository().root),
            base=request.base,
            suite=request.suite,
            threshold=request.rules.threshold,
            fail_on=None if fail_on is None else tuple(map(str, fail_on)),
            base_python=request.base_python,
            benchmarks=request.benchmarks,
            pr=request.pr,
            names=tuple(row.name for row in comparison.rows if is_open(row)),
        )
        path = context.local_folder() / _FILE
        if (request.shard or request.only) and not request.again:
            last.names += _left_open(path, last, comparison)
        with replacing(path) as file:
            file.write(last.model_dump_json().encode())
    except (BenchError, OSError, ValueError) as error:
        frontend.tell(f"This comparison could not be kept for --again: {error}")


def _left_open(path: Path, now: _Last, comparison: Comparison) -> tuple[str, ...]:
    try:
        before = _Last.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return ()
    alike = (before.folder, before.base, before.suite.pytest_args) == (now.folder, now.base, now.suite.pytest_args)
    measured = {row.name for row in comparison.rows}
    return tuple(name for name in before.names if alike and name not in measured)


def repeated(context: Context, typed: CompareRequest) -> tuple[Context, CompareRequest]:
    """The last comparison's folder and request, for its open rows. An option that is `typed` now beats the old one."""
    if typed.base or typed.only or typed.suite.pytest_args:
        raise BenchError("--again keeps the last comparison's base and benchmarks. Give no revision, --only or --")
    root = context.require_repository().root
    path = root / ".bench" / _FILE
    try:
        last = _Last.model_validate_json(path.read_bytes())
        fail_on = None if last.fail_on is None else Settings.model_validate({"fail-on": last.fail_on}).fail_on
    except FileNotFoundError:
        raise BenchError("this checkout has no comparison to repeat. Run `bench compare` without --again") from None
    except (OSError, ValidationError) as error:
        raise BenchError(f"{path} cannot be read. Run `bench compare` without --again") from error
    if not last.names:
        raise BenchError(
            "the last comparison left no benchmark flagged or unsure, so there is nothing to repeat. "
            "Run `bench compare` without --again to check the whole suite"
        )
    if not (root / last.folder).is_dir():
        raise BenchError(
            f"the last comparison ran in {last.folder}, which is gone. Run `bench compare` without --again"
        )
    return replace(context, folder=root / last.folder), replace(
        typed,
        base=last.base,
        suite=replace(last.suite, **typed.suite.given),
        rules=Overrules(
            last.threshold if typed.rules.threshold is None else typed.rules.threshold,
            fail_on if typed.rules.fail_on is None else typed.rules.fail_on,
        ),
        base_python=typed.base_python or last.base_python,
        benchmarks=typed.benchmarks or last.benchmarks,
        pr=typed.pr or last.pr,
        only=last.names,
    )
