"""What a set-up depends on, in its copy and outside it."""

import fnmatch
import hashlib
import json
import os
import platform
import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from bench_core.measure.trees.interpreter import Facts, cpu_model, installed, stamps
from bench_core.measure.trees.watch import FOLDER, Activity, Watch

COMPILED_SOURCES = (
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh"),
    *(".pyx", ".pxd", ".rs", ".f", ".f90", ".zig"),
)
# These differ from one copy, shell or window to the next, and mean nothing to a build.
_PASSING = re.compile(
    r"_|(OLD)?PWD|TMPDIR|SHLVL|COLUMNS|LINES|WINDOWID|TMUX(_PANE)?|STY|GPG_TTY|(SSH|VSCODE)_.*|.*_SESSION_ID"
)
_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include", "/usr/local/lib", "/opt/homebrew/opt")
_PACKAGE_LISTS = ("/var/lib/dpkg", "/var/lib/rpm", "/var/lib/pacman", "/lib/apk/db")
_OUTSIDE_PATH = re.compile(r"""(^|[\s=:'"<>(]|\s-[A-Za-z])(/(?!dev/null)\w|~|\.\./)|\$\{?HOME\b|://""")
_LOGGING = re.compile(r">>\s*[^\s;&|]+|>\s*[^\s;&|]+\.log\b")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _program_folders(env: Mapping[str, str]) -> list[str]:
    return [folder for folder in env.get("PATH", "").split(os.pathsep) if folder.startswith(os.sep)]


def surroundings(env: Mapping[str, str], mark: str, facts: Facts | None) -> str:
    """A digest of the environment, the machine, its programs and libraries, and the interpreter with its packages.

    `mark` is the part of a path that differs from copy to copy.
    """
    return digest(
        {name: value.replace(mark, "") for name, value in env.items() if not _PASSING.fullmatch(name)},
        (platform.system(), platform.release(), platform.machine(), cpu_model()),
        [stamps(Path(folder)) for folder in (*_program_folders(env), *_SYSTEM_FOLDERS, *_PACKAGE_LISTS)],
        facts and (facts.version, facts.packages, installed(facts)),
    )


def matching(watch: Watch, folder: str, pattern: str) -> set[str]:
    """The files that a pattern from `folder` names, or that lie in a folder which it names. `*` also matches `/`."""
    start = re.sub(r"([*?\[])", r"[\1]", folder)
    whole = posixpath.normpath(posixpath.join(start, pattern.replace("**/", "*")))
    wanted = re.compile(f"{fnmatch.translate(whole)}|{fnmatch.translate(whole + '/*')}")
    return {name for name, content in watch.contents.items() if content != FOLDER and wanted.match(name)}


def _is_gits(name: str, watch: Watch) -> bool:
    """Whether it lies in the `.git` of the tree or of a submodule."""
    repository, folder, _ = name.partition("/.git/")
    return bool(folder) and f"{repository}/.git" in watch.contents


def visible(watch: Watch) -> list[str]:
    """All that a set-up could look for. What git keeps is reached by asking git."""
    return [name for name in watch.contents if not _is_gits(name, watch)]


def asks_git(watch: Watch, done: Activity) -> bool:
    """Git can give any file of any commit without a trace, so the inputs of such a set-up are not all known."""
    return any(_is_gits(name, watch) for name in done.read)


def without_by_products(watch: Watch, done: Activity) -> Activity:
    """Git's files belong to their copy. So does its modules' bytecode, which Python trusts by size and time alone."""

    def is_product(name: str) -> bool:
        cached = re.fullmatch(r"(.*)/__pycache__(?:/([^./]*)\..*)?", name)
        return f"{cached[1]}/{cached[2]}.py" in done.written if cached else not _is_gits(name, watch)

    return replace(done, written={name: status for name, status in done.written.items() if is_product(name)})


def depended_on(watch: Watch, done: Activity, declared: Collection[str] | None) -> dict[str, str]:
    """What each file must hold for the set-up to do the same again."""
    sources = {name for name in watch.contents if name.endswith(COMPILED_SOURCES)}
    # A compiler's cache or a container with a read-only mount can use a source and leave no trace.
    read = done.read | sources if declared is None else done.read & sources
    # Whatever was declared, old products must not take the place of a file that has changed.
    names = {*read, *done.copied, *done.removed, *(name for name in done.written if name in watch.contents)}
    names = {name for name in names if not _is_gits(name, watch)}.union(declared or ())
    return {name: watch.contents[name] for name in sorted(names)}


def names_outside(command: str, env: Mapping[str, str]) -> bool:
    """Whether a shell command names a path outside its folder, other than a log or a program on PATH."""
    for folder in _program_folders(env):
        command = re.sub(rf"(?<![\w./-]){re.escape(folder)}/(?=[\w+-][\w.+-]*(\s|$))", "", command)
    return bool(_OUTSIDE_PATH.search(_LOGGING.sub("", command))) or "BENCH_CHECKOUT" in command


def may_reach_outside(command: str, env: Mapping[str, str], watch: Watch, done: Activity) -> bool:
    """Whether there is a sign that it used what may be different in a later run, unseen by `surroundings`."""
    if names_outside(command, env):
        return True
    if any(name.endswith(("/pyvenv.cfg", ".dist-info", "/conda-meta")) for name in done.written):
        return True  # It installs what an index offers that day.
    for name, content in watch.contents.items():
        if content.startswith("link to ") and not Path(os.path.realpath(watch.root / name)).is_relative_to(watch.root):
            return True
    return any(_mentions(watch.root / name, b"BENCH_CHECKOUT") for name in done.read)


def _mentions(path: Path, word: bytes) -> bool:
    return path.is_file() and path.stat().st_size < 2**20 and word in path.read_bytes()
