"""A copy: one revision made ready to run, with its tree, interpreter and environment."""

import contextlib
import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.measure.janitor import remove
from bench_core.measure.progress import Progress
from bench_core.measure.trees import export
from bench_core.measure.trees.building import Built, SetUp, SetUpFailed, Spoilt
from bench_core.measure.trees.interpreter import environment, find_interpreter, probe
from bench_core.measure.trees.isolate.environment import Isolated, isolate
from bench_core.measure.trees.isolate.uv import Uv
from bench_core.measure.trees.layout import Layout
from bench_core.measure.workspace import Workspace
from bench_core.project.asv import AsvConfig, find_asv_config, read_asv_config
from bench_core.project.git import Repository, plain_environment
from bench_core.project.requirements import project_folder
from bench_core.project.settings import Settings
from bench_core.project.suites import find_harness
from bench_core.records import Environment, Protocol

BASE, HEAD = "base", "head"


class DoesNotRun(BenchError):
    """A revision cannot be set up, or its harness gives up on it before any benchmark starts."""


@dataclass(frozen=True)
class Suite:
    """What to measure. It runs in each tree's twin of `folder`. Without a repository it runs in place.

    Paths in the settings start at `anchor`, the folder of the file that holds them. `base_settings` are
    given where the base is set up and selected differently from the head. `asv` is the path of asv's
    configuration from the root, and `codspeed` says that the project's files name that. Unless the base's settings
    or the user chose it, which `names_harness` says, the base goes by the kind of suite that its own tree has.
    """

    repository: Repository | None
    folder: Path
    settings: Settings
    base_python: str | None = None
    anchor: Path | None = None
    base_settings: Settings | None = None
    asv: str | None = None
    codspeed: bool = False
    names_harness: bool = True

    @property
    def root(self) -> Path:
        return self.repository.root if self.repository else self.anchor or self.folder

    @property
    def checkouts(self) -> tuple[Path, ...]:
        return export.checkouts(self.repository) if self.repository else ()

    def asv_config(self, tree: Path) -> AsvConfig:
        """The tree's own. A revision from before the suite goes by the checkout's."""
        if self.asv is None or self.settings.harness != "asv":
            return AsvConfig()
        return read_asv_config(tree / self.asv if (tree / self.asv).exists() else self.root / self.asv)


@dataclass(frozen=True)
class Copy:
    """`home` is its own folder in the workspace, and `label` names it in messages. `project` holds the settings.

    `allocator` is what `env` needs to hold the allocator still, if that is wanted and can be done. `built` has a
    digest of each file that the set-up created or changed, by its path from the tree's root. `built_from` is a digest
    of the set-up's inputs: where two copies agree in it, they have the same products, but for their own path
    and commit id. With `built_earlier`, they were kept from an earlier run. With `built_outside`, it also left
    code outside the tree.
    """

    suite: Suite
    side: str
    label: str
    home: Path
    cwd: Path
    project: Path
    python: Path
    env: Mapping[str, str]
    allocator: Mapping[str, str]
    layout: Layout
    missing_submodules: Sequence[str]
    missing_builds: Sequence[str]
    set_up: bool
    environment: Environment
    protocol: Protocol
    built: Mapping[str, str] = field(default_factory=dict)
    built_from: str | None = None
    built_earlier: bool = False
    built_outside: bool = False
    isolated: Isolated | None = None

    @property
    def roots(self) -> list[str]:
        """The folders that its code is imported from."""
        return self.env["PYTHONPATH"].split(os.pathsep)

    @property
    def asv(self) -> AsvConfig:
        return self.suite.asv_config(self.layout.tree)

    @property
    def runtime(self) -> Path:
        """Two copies that agree in this run on the same interpreter and dependencies."""
        return self.isolated.shared if self.isolated else self.python

    @property
    def dependencies(self) -> dict[str, str]:
        """The installed versions of all but the project."""
        own = {*self.layout.facts.own_names, *(self.isolated.names if self.isolated else ())}
        return {name: version for name, version in self.layout.facts.packages.items() if name not in own}


def prepare(
    workspace: Workspace, suite: Suite, side: str, commit: str | None, progress: Progress, *, slot: int = 0
) -> Copy:
    """Lay out `commit`, or the working tree, in place of whatever was in that side's `slot` before."""
    attempt = partial(_prepare, workspace, suite, side, commit, progress, slot)
    try:
        return attempt(afresh=False)
    except Spoilt as error:
        progress.say(f"The {side}'s set-up starts afresh, without the products of an earlier one: {error}.")
        return attempt(afresh=True)


def _prepare(
    workspace: Workspace, suite: Suite, side: str, commit: str | None, progress: Progress, slot: int, *, afresh: bool
) -> Copy:
    settings, repository = suite.settings, suite.repository
    label = f"{side} ({commit[:8] if commit else 'the working tree'})"
    # "base" and "head" are equally long, so paths and environments take the same room on both sides.
    home = workspace.folder / f"{side}{slot}"
    remove(home)
    (home / "tmp").mkdir(parents=True)

    root = suite.root
    tree = home / "tree" / root.name if repository else root
    try:
        missing = export.export(repository, commit, tree) if repository else []
    except BenchError as error:
        raise DoesNotRun(f"{label} cannot be copied: {error}") from error
    cwd = tree / suite.folder.relative_to(root)
    if side == BASE and not os.path.lexists(cwd):
        cwd.mkdir(parents=True)  # The change may be what adds the suite's folder.
    if not cwd.is_dir():
        raise DoesNotRun(f"{label} has no folder {suite.folder.relative_to(root)}")
    project = tree / (suite.anchor or root).relative_to(root)

    if side == BASE and not suite.names_harness:
        suite = _with_its_own_harness(suite, tree, cwd)
        settings = suite.settings

    # Compile caches live in the tree or under TMPDIR, so each side keeps its own from pair to pair.
    env = {**plain_environment(), "TMPDIR": str(workspace.short(home / "tmp")), "PWD": str(cwd)}
    if not env.get("PYTHONHASHSEED", "").isdecimal():
        env.pop("PYTHONHASHSEED", None)  # With `random`, the two sides of a pair would hash differently.
    wanted = suite.base_python if side == BASE and suite.base_python else settings.python
    checkouts = suite.checkouts
    if repository:
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # Each worker would compile the whole project again.

    isolated = None
    if settings.isolate:
        start_from = find_interpreter(wanted, [suite.folder, suite.anchor or root]) if wanted else None
        uv = Uv(workspace, label, home, project_folder(cwd, tree), env, progress)
        isolated = _isolate(suite, uv, tree, commit, start_from)
        wanted = str(isolated.python)
        env = {name: value for name, value in env.items() if name not in ("PYTHONPATH", "CONDA_PREFIX")}
        env |= {
            **_put_first(env, "PATH", isolated.programs, os.defpath),
            "VIRTUAL_ENV": str(isolated.python.parents[1]),
        }

    def lay_out(python: Path) -> Layout:
        facts = probe(workspace, python, tree, checkouts, home / "tmp")
        installed_for_both = () if suite.base_python or not repository else facts.own
        return Layout(home, tree, checkouts, facts, foreign=(workspace.folder, *installed_for_both))

    built = Built()
    if settings.setup:
        start = project if suite.anchor else cwd
        its_env, describe = {**env, "PWD": str(start), "BENCH_CHECKOUT": str(root)}, None
        with contextlib.suppress(BenchError):  # The command may be what creates the interpreter.
            early = find_interpreter(wanted, [suite.folder, suite.anchor or root])
            its_env |= _put_first(env, "PATH", [early.parent], os.defpath)
            # With an editable install, a generator that imports the project would run the checkout's on both sides.
            its_env |= _put_first(env, "PYTHONPATH", lay_out(early).twins)
            describe = partial(probe, workspace, early, tree, checkouts, home / "tmp")
        head = commit or (repository.lookup("HEAD") if repository else None)
        set_up = SetUp(workspace, settings, label, head, home, tree, project, start, its_env, describe, progress)
        try:
            if repository:
                built = set_up.reuse_or_run(afresh=afresh)
            else:
                set_up.run()
        except SetUpFailed as error:
            raise DoesNotRun(str(error)) from error

    python = find_interpreter(wanted, [cwd, project, suite.folder, suite.anchor or root])
    layout = lay_out(python)
    inherited = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    roots = [
        *(isolated.roots if isolated else ()),
        *layout.import_roots(project, settings.import_roots),
        *(layout.mirror(path) or path for path in (Path(entry).resolve() for entry in inherited)),
    ]
    env["PYTHONPATH"] = os.pathsep.join(map(str, dict.fromkeys(roots)))
    allocator = _fixed_allocator(layout.facts.glibc) if settings.fixed_allocator and layout.facts.glibc else {}
    return Copy(
        suite=suite,
        side=side,
        label=label,
        home=home,
        cwd=cwd,
        project=project,
        python=python,
        env=env,
        allocator=allocator,
        layout=layout,
        missing_submodules=missing,
        missing_builds=_missing_builds(repository, tree) if repository else [],
        set_up=bool(settings.setup),
        environment=environment(layout.facts),
        protocol=Protocol(timing="blocks", fixed_allocator=bool(allocator)),
        built=built.files,
        built_from=built.inputs,
        built_earlier=built.earlier,
        built_outside=built.outside,
        isolated=isolated,
    )


def _with_its_own_harness(suite: Suite, tree: Path, cwd: Path) -> Suite:
    """So that a change which adds or removes another kind of suite does not leave the base's benchmarks out."""
    config, found = find_asv_config(cwd, tree), suite.settings.harness or "pytest"
    project = tree / suite.anchor.relative_to(suite.root) if suite.anchor else project_folder(cwd, tree)
    harness = find_harness(project if project.is_dir() else tree, suite.settings, has_asv=bool(config), otherwise=found)
    asv = config.relative_to(tree).as_posix() if config else suite.asv
    return replace(suite, settings=suite.settings.model_copy(update={"harness": harness}), asv=asv)


def _isolate(suite: Suite, uv: Uv, tree: Path, commit: str | None, python: Path | None) -> Isolated:
    if suite.repository is None:
        raise BenchError("--isolate builds the project in a copy, which takes a git repository")
    for_asv = suite.asv_config(tree).packages
    try:
        return isolate(uv, tree, suite.settings, commit=commit, python=python, for_asv=for_asv, codspeed=suite.codspeed)
    except SetUpFailed as error:
        raise DoesNotRun(str(error)) from error


def _missing_builds(repository: Repository, tree: Path) -> list[str]:
    """A build for another Python version has another suffix, and still counts as there."""
    return [
        name
        for name in export.ignored_builds(repository)
        if not any((tree / name).parent.glob(f"{glob.escape(Path(name).name.partition('.')[0])}*{Path(name).suffix}"))
    ]


def _fixed_allocator(glibc: tuple[int, ...]) -> dict[str, str]:
    """glibc moves these thresholds as a process runs, which leaves two equal processes up to 50% apart for life."""
    # Up to 2.34 it ignores a threshold over 32 MiB, and would then map and unmap everything over 128 KiB.
    largest = 2**30 if glibc >= (2, 35) else 2**25
    return {"MALLOC_MMAP_THRESHOLD_": str(largest), "MALLOC_TRIM_THRESHOLD_": str(2**31)}


def _put_first(env: Mapping[str, str], name: str, folders: Sequence[Path], default: str = "") -> dict[str, str]:
    return {name: os.pathsep.join(filter(None, [*map(str, folders), env.get(name, default)]))} if folders else {}
