"""A git repository of two commits, with a library and one benchmark for each of its modules."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evaluation import commands
from evaluation.accuracy import kinds
from evaluation.kept import Record

Files = Mapping[str, str]
"""The text of each file of one side, by its path."""

BASE, HEAD = "base", "head"

# These plugins are installed for our own tests only, and take longer to load than pytest itself.
_SETTINGS = """\
[tool.pytest.ini_options]
addopts = "-p no:schemathesis -p no:hypothesispytest -p no:anyio -p no:pytest_cov -p no:xdist"

[tool.bench]
"""
_BUILD = """\
import subprocess
import sysconfig
from pathlib import Path

for source in Path("library").glob("*.c"):
    target = source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))
    headers = sysconfig.get_path("include")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-I", headers, "-o", target, source], check=True)
"""


@dataclass(frozen=True)
class Edit:
    """One module of the library goes from `before` to `version`. `aim` is the size that `dose` was chosen for."""

    module: str
    kind: str
    version: kinds.Version
    dose: int
    aim: float = 0.0

    @property
    def benchmark(self) -> str:
        return benchmark(self.module)


def benchmark(module: str) -> str:
    return f"test_library.py::test_{module}"


def tests(modules: Iterable[str]) -> str:
    """A test file that times each module's `work`."""
    names = list(modules)
    imports = "".join(f"from library import {name}\n" for name in names)
    return imports + "".join(f"\n\ndef test_{name}(benchmark):\n    benchmark({name}.work)\n" for name in names)


def project(library: Files, timed: Iterable[str], settings: str = "") -> dict[str, str]:
    """One side, with the files of `library`, a benchmark for each `timed` module, and more lines for [tool.bench]."""
    native = any(name.endswith(".c") for name in library)
    return {
        "library/__init__.py": "",
        "library/arithmetic.py": kinds.SHARED.read_text(encoding="utf-8"),
        **{f"library/{name}": text for name, text in library.items()},
        "test_library.py": tests(timed),
        "build.py": _BUILD,
        "pyproject.toml": _SETTINGS + ('setup = "python build.py"\n' if native else "") + settings,
        ".gitignore": "__pycache__/\n*.so\n",
    }


def modules(sources: Mapping[str, str], settings: str = "") -> dict[str, str]:
    """One side in which every module is timed."""
    return project({f"{name}.py": text for name, text in sources.items()}, sources, settings)


def sides(edits: Sequence[Edit]) -> tuple[Files, Files]:
    def side(changed: bool) -> Files:
        library: dict[str, str] = {}
        for edit in edits:
            library |= kinds.sources(edit.kind, edit.version if changed else "before", edit.dose, edit.module)
        return project(library, [edit.module for edit in edits])

    return side(False), side(True)


def edited(text: str, old: str, new: str) -> str:
    if text.count(old) != 1:
        raise ValueError(f"{old!r} appears {text.count(old)} times in the text to be edited")
    return text.replace(old, new)


def write(folder: Path, files: Files) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def build(folder: Path) -> None:
    """What `setup` does."""
    commands.call(folder, sys.executable, "build.py")


@contextmanager
def committed(base: Files, head: Files) -> Iterator[Path]:
    """A checkout with both sides committed, each with its name as a tag. The folder above it is for scratch."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "repository")
        folder.mkdir()
        commands.call(folder, "git", "init", "--quiet", "--initial-branch=main")
        identity = ("-c", "user.name=accuracy", "-c", "user.email=accuracy@example.invalid")
        for side, files in ((BASE, base), (HEAD, head)):
            write(folder, files)
            commands.call(folder, "git", "add", ".")
            commands.call(folder, "git", *identity, "commit", "--quiet", f"--message=The {side}")
            commands.call(folder, "git", "tag", side)
        yield folder


def compare(
    checkout: Path, *options: str, arguments: tuple[str, ...] = (), python: str = sys.executable, samples: bool = False
) -> Record:
    """The `seconds` and the `comparison`, and the `samples` if asked. No earlier run has filled its cache."""
    saved, cache = checkout.with_name("samples.json"), checkout.with_name("cache")
    options += (f"--samples={saved}",) if samples else ()
    record = commands.compare(checkout, BASE, HEAD, commands.Suite(arguments, python), *options, BENCH_CACHE=str(cache))
    if "error" in record:
        raise SystemExit(f"bench compare gave no result:\n{record['error']}")
    return record | ({"samples": json.loads(saved.read_bytes())} if samples else {})


def rows(record: Record) -> dict[str, Record]:
    """The rows of a record's comparison, by benchmark."""
    return {row["name"]: row for row in record["comparison"]["rows"]}
