"""The text of the workflows and settings that set up another repository."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bench_core.errors import BenchError
from bench_core.github.installing import guess_install
from bench_core.project.pyproject import parse_pyproject, read_pyproject, table
from bench_core.text import EncodingError, decode

__all__ = ["Plan", "guess_install", "guess_python", "with_settings", "workflows"]

_WORKFLOWS = ("bench-pull-request.yml", "bench-comment.yml", "bench-default-branch.yml")
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")

# Jinja's usual braces belong to GitHub's own expressions.
_templates = Environment(
    loader=PackageLoader("bench_core.github"),
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# JSON's strings and lists of strings are also YAML's and TOML's.
_templates.filters["quoted"] = partial(json.dumps, ensure_ascii=False)


@dataclass(frozen=True)
class Plan:
    action: str
    default_branch: str
    python: str
    install: str
    folder: str = "."
    shards: int = 1
    isolate: bool = False
    archive: bool = False
    pages: bool = False
    """It needs `archive`."""

    @property
    def script(self) -> str:
        """The install step. The pip that comes with an older Python knows no groups."""
        needs_new_pip = (
            self.install.startswith("python -m pip install") and " --group " in self.install.partition("\n")[0]
        )
        return "python -m pip install --upgrade pip\n" * needs_new_pip + self.install


def workflows(plan: Plan) -> dict[str, str]:
    """Each workflow's text, by file name."""
    pattern = re.sub(r"[+!]", r"\\\g<0>", plan.default_branch)
    names = (*_WORKFLOWS, "bench-pages.yml") if plan.pages else _WORKFLOWS
    condition = "github.ref == 'refs/heads/{}'".format(plan.default_branch.replace("'", "''"))
    values = {"plan": plan, "branch_pattern": pattern, "on_default_branch": condition}
    return {name: _templates.get_template(name).render(values) for name in names}


def with_settings(
    content: bytes, pytest_args: Sequence[str], *, harness: str | None = None, isolate: bool = False
) -> bytes | None:
    """A `pyproject.toml` with `[tool.bench]` added in its own encoding and line ends. None if it has one."""
    if "bench" in table(parse_pyproject(content, "pyproject.toml"), "tool"):
        return None
    text = decode(content)
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    addition = gap + _templates.get_template("settings.toml").render(
        arguments=list(pytest_args), harness=harness, isolate=isolate
    )
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    # The codec that read the file may write another byte order, and a second mark.
    encoding = next(each for each in _ENCODINGS if content.decode(each, "replace").lstrip("\ufeff") == text)
    extended = content + addition.encode(encoding)
    try:
        parse_pyproject(extended, "With the table, it")
    except BenchError as error:
        raise BenchError(f"[tool.bench] cannot be appended to pyproject.toml; add it by hand. {error}") from error
    return extended


def guess_python(folder: Path, own: int) -> str:
    """The version in `.python-version`, or else the one nearest to 3.`own` that `requires-python` allows."""
    if pinned := _pinned_python(folder / ".python-version"):
        return pinned
    required = str(table(read_pyproject(folder), "project").get("requires-python", ""))
    problem = f"{folder / 'pyproject.toml'}: requires-python = {required!r}"
    try:
        allowed = SpecifierSet(required)
    except InvalidSpecifier as error:
        raise BenchError(f"{problem} is not a range of versions. Write it like '>=3.11,<3.15'") from error
    for minor in sorted(range(100), key=lambda minor: (abs(minor - own), -minor)):
        if any(f"3.{minor}.{patch}" in allowed for patch in range(40)):
            return f"3.{minor}"
    raise BenchError(f"{problem} allows no version of Python 3")


def _pinned_python(path: Path) -> str | None:
    try:
        pinned = re.search(r"^[^#\d]*(3\.\d+)", decode(path.read_bytes()), re.MULTILINE) if path.is_file() else None
    except EncodingError as error:
        raise BenchError(f"{path} {error}") from error
    return pinned[1] if pinned else None
