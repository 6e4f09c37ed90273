"""The interpreter that runs a side, and the machine under it."""

import contextlib
import functools
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from pydantic import ValidationError

from bench_core.errors import BenchError
from bench_core.measure.workspace import Workspace
from bench_core.project.pyproject import read_pyproject, table
from bench_core.records import Environment, Record


class Facts(Record):
    """What `probe.py` prints. `own` is where the project's installed packages are imported from.

    `own_names` are the distributions that hold them.
    """

    version: str
    glibc: tuple[int, ...]
    packages: dict[str, str]
    path: tuple[Path, ...]
    libraries: tuple[Path, ...]
    own: tuple[Path, ...]
    own_names: tuple[str, ...]


Stamps = list[tuple[str, int, int]]
_answers: WeakKeyDictionary[Workspace, dict[object, tuple[Facts, list[Stamps]]]] = WeakKeyDictionary()


def find_interpreter(given: str | None, folders: Sequence[Path]) -> Path:
    """A command on PATH, or a path from the first of `folders` that has it. By default, our own interpreter."""
    if given is None:
        return Path(sys.executable)
    given = os.path.expanduser(given)  # noqa: PTH111
    candidates = [str(folder / given) for folder in folders] if os.sep in given else [given]
    for candidate in candidates:
        if found := shutil.which(candidate):
            # Following the link would leave a virtual environment.
            return Path(found).absolute()
    raise BenchError(f"the interpreter {given} does not exist, or cannot be run")


def probe(workspace: Workspace, python: Path, tree: Path, checkouts: Sequence[Path], scratch: Path) -> Facts:
    """An interpreter is asked once in a workspace, and again only after something was installed in it."""
    known, question = _answers.setdefault(workspace, {}), (python, _distribution_name(tree), *checkouts)
    # One that lives in a copy goes when the copy is replaced.
    if question in known and not python.is_relative_to(workspace.folder):
        facts, then = known[question]
        if installed(facts) == then:
            return facts
    facts = _ask(python, list(map(str, question[1:])), scratch)
    known[question] = facts, installed(facts)
    return facts


def installed(facts: Facts) -> list[Stamps]:
    """Changes when a package is installed or removed, also at the same version."""
    endings = ("-info", ".pth", ".egg", ".egg-link", ".py", ".so")
    return [[each for each in stamps(folder) if each[0].endswith(endings)] for folder in facts.path]


def stamps(folder: Path) -> Stamps:
    """The name, size and time of everything in a folder, if there is one."""
    found = []
    with contextlib.suppress(OSError):
        for entry in os.scandir(folder):
            with contextlib.suppress(OSError):
                found.append((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns))
    return sorted(found)


def _ask(python: Path, arguments: Sequence[str], scratch: Path) -> Facts:
    source = Path(__file__).with_name("probe.py").read_text(encoding="utf-8")
    command = [str(python), "-c", source, *arguments]
    try:
        done = subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise BenchError(f"the interpreter {python} cannot be run: {error.strerror}") from error
    try:
        facts = Facts.model_validate_json(done.stdout.rstrip().rpartition(b"\n")[2])
    except ValidationError as error:
        output = done.stderr.decode(errors="replace")[-1000:]
        raise BenchError(f"{python} is not Python 3.8 or later.\n{output}".rstrip()) from error
    return facts


def environment(facts: Facts) -> Environment:
    return Environment(
        cpu=cpu_model(),
        cores=os.cpu_count(),
        gpu=_gpu(os.environ.get("CUDA_VISIBLE_DEVICES", "0")),
        system=platform.system(),
        architecture=platform.machine(),
        python=facts.version,
        packages=facts.packages,
    )


def _distribution_name(tree: Path) -> str:
    with contextlib.suppress(BenchError):
        return str(table(read_pyproject(tree), "project").get("name", ""))
    return ""


@functools.cache
def _gpu(visible: str) -> str | None:
    """The first that CUDA may use. nvidia-smi itself lists them all."""
    first = visible.partition(",")[0].strip()
    query = ("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
    return _first_line(*query, f"--id={first}") if first and not first.startswith("-") else None


@functools.cache
def cpu_model() -> str | None:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return _first_line("sysctl", "-n", "machdep.cpu.brand_string") or platform.processor() or None


def _first_line(*command: str) -> str | None:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout
        return output.partition("\n")[0].strip() or None
    return None
