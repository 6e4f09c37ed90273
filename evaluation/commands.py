"""Runs and times `bench compare` and plain pytest-benchmark, as their users would."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from evaluation.kept import Record

# Settings for the allocator, for bench, for git or for pytest would each make a run something other than the default.
_NOT_INHERITED = ("MALLOC_", "GLIBC_TUNABLES", "BENCH_", "GITHUB_", "GIT_", "PYTEST_", "PYTHONDONTWRITEBYTECODE")
# Without -P, a checkout of this project would be measured by its own old code.
_BENCH = (sys.executable, "-P", "-m", "bench_cli")
_ERROR_LENGTH = 3000


@dataclass(frozen=True)
class Suite:
    """How a repository's benchmarks are run. `python` is an absolute path, and `setup` a shell command."""

    arguments: tuple[str, ...] = ()
    python: str = sys.executable
    setup: str | None = None


def environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    return {**inherited, "GIT_CONFIG_GLOBAL": os.devnull}


def call(folder: Path, *command: str | Path) -> str:
    """Run a program that must succeed, and give its output."""
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _timed(folder: Path, *command: str | Path, **variables: str) -> tuple[float, int, str]:
    """The wall seconds, the exit status and the end of all that was printed."""
    start = time.monotonic()
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment() | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return time.monotonic() - start, done.returncode, done.stdout.decode(errors="replace").strip()[-_ERROR_LENGTH:]


def compare(checkout: Path, base: str, head: str, suite: Suite, *options: str, **variables: str) -> Record:
    """`seconds`, and the `comparison` whatever the exit status that came with it, or else the `error`."""
    call(checkout, "git", "checkout", "--quiet", "--force", "--detach", head)  # The settings are read from here.
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "comparison.json")
        command = [*_BENCH, "compare", base, head, f"--output={output}", f"--db={Path(scratch, 'bench.db')}"]
        command += [f"--python={suite.python}", *([f"--setup={suite.setup}"] if suite.setup else []), *options]
        command += ["--", *suite.arguments] if suite.arguments else []
        seconds, _, printed = _timed(checkout, *command, **variables)
        comparison = json.loads(output.read_bytes()) if output.exists() else None
    if comparison is None or comparison["partial"]:
        return {"seconds": seconds, "error": printed}
    return {"seconds": seconds, "comparison": comparison}


def plain(checkout: Path, revision: str, suite: Suite, *options: str) -> Record:
    """One plain run: the seconds of its `setup` and of `pytest`, and an `error` unless some benchmark passed."""
    call(checkout, "git", "checkout", "--quiet", "--force", "--detach", revision)
    variables = {
        "PATH": os.pathsep.join([str(Path(suite.python).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(map(str, (checkout / "src", checkout))),
    }
    setup, status, printed = _timed(checkout, "sh", "-c", suite.setup, **variables) if suite.setup else (0.0, 0, "")
    if status:
        return {"error": f"The set-up failed.\n{printed}"}
    # --benchmark-enable overrules a --benchmark-disable in the project's own settings.
    command = (suite.python, "-m", "pytest", "--benchmark-only", "--benchmark-enable", "--color=no")
    seconds, status, printed = _timed(checkout, *command, *suite.arguments, *options, **variables)
    ran = status == 0 or (status == 1 and " passed" in printed)
    return {"setup": setup, "pytest": seconds} | ({} if ran else {"error": printed})


def two_plain_runs(checkout: Path, base: str, head: str, suite: Suite) -> Record:
    """The sum of both sides' plain runs, after a short run that leaves the build and caches that a developer has."""
    plain(checkout, base, suite, "--benchmark-max-time=0", "--benchmark-min-rounds=1")
    runs = [plain(checkout, revision, suite) for revision in (base, head)]
    failed = [run for run in runs if "error" in run]
    return failed[0] if failed else {key: sum(run[key] for run in runs) for key in ("setup", "pytest")}
