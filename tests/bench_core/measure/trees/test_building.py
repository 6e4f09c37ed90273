"""Which set-ups run, and what the copies get from those that do not."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench_core.measure.cache import DAY, replacing, trim
from bench_core.measure.progress import Progress
from bench_core.measure.trees import building, watch
from bench_core.measure.trees.caveats import caveats, changed_dependencies
from bench_core.measure.trees.copies import Suite, prepare
from bench_core.measure.trees.inputs import names_outside
from bench_core.measure.trees.products import NotReusable, check_movable
from bench_core.measure.workspace import Workspace
from bench_core.project.git import Repository
from bench_core.project.settings import Settings
from tests.projects import Project, environment

BUILD = 'tr a-z A-Z < source > product; echo >> "$TALLY"'
MAKE = f"if [ ! -e product ] || [ source -nt product ]; then {BUILD}; fi"


class Builder(Progress):
    def __init__(self, folder):
        self.project = Project(folder / "project", {"source": "one", "other": "a"})
        self.python = environment(folder / "venv", {"outer.pth": ""})
        (self.site,) = (folder / "venv").glob("lib/*/site-packages")
        self.tally, self.cache, self.said = folder / "tally", folder / "cache" / "setup", ""

    def say(self, message):
        self.said += f"{message}\n"

    def run(self, setup=BUILD, commits=("HEAD~1", "HEAD"), **settings):
        """Prepares both sides, and returns the number of builds. `made` has the text of each side's products."""
        self.tally.write_text("")
        self.said = ""
        given = Settings(setup=setup, python=str(self.python)).model_copy(update=settings)
        repository = Repository(self.project.folder)
        suite = Suite(repository, repository.root, given)
        with Workspace() as workspace:
            sides = zip(("base", "head"), commits, strict=True)
            copies = [prepare(workspace, suite, side, at and repository.resolve(at), self) for side, at in sides]
            self.base, self.head = copies
            self.made = [
                {name: (each.cwd / name).read_text(errors="replace") for name in each.built} for each in copies
            ]
            self.notes, self.dependencies = list(caveats(*copies)), changed_dependencies(*copies)
        return len(self.tally.read_text())

    def texts(self, name="product"):
        return [made[name].strip() for made in self.made]


@pytest.fixture
def builder(tmp_path, monkeypatch):
    if not watch.records_reads(tmp_path):
        pytest.skip("this file system keeps no access times")
    monkeypatch.setattr(building, "WORTH_KEEPING_SECONDS", 0)
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TALLY", str(tmp_path / "tally"))
    made = Builder(tmp_path)
    made.project.commit({"other": "b"})
    return made


def test_one_build_serves_both_sides_and_later_runs_until_an_input_changes(builder, monkeypatch):
    assert (builder.run(), builder.texts()) == (1, ["ONE", "ONE"])
    assert builder.base.built_from == builder.head.built_from
    assert builder.base.built == builder.head.built
    assert "from this run for head" in builder.said
    assert (builder.run(), builder.texts(), builder.notes) == (0, ["ONE", "ONE"], [])
    assert builder.run(reuse_setup=False) == 2

    builder.project.write({"source": "two"})
    assert (builder.run(commits=("HEAD", None)), builder.texts()) == (1, ["ONE", "TWO"])
    assert builder.base.built_from != builder.head.built_from
    assert "it depends on source, which differs" in builder.said
    assert "built at different times" in builder.notes[0]

    monkeypatch.setenv("CFLAGS", "-O0")
    assert builder.run() == 1
    (builder.site / "compiler.py").touch()
    assert builder.run() == 1


def test_a_file_that_is_only_looked_for_is_an_input(builder):
    builder.project.commit({"fast": ""})
    assert builder.run("if [ -e fast ]; then echo fast; else echo slow; fi > product") == 0
    assert builder.texts() == ["slow", "fast"]
    assert "it may look for fast, which was added" in builder.said


@pytest.mark.parametrize("use", ["cp source product", "ln source product", "mv source product"])
def test_a_file_is_an_input_however_its_content_travels(builder, use):
    builder.project.commit({"source": "two"})
    builder.run(use)
    assert builder.texts() == ["one", "two"]


def test_compiled_sources_are_inputs_even_if_no_read_is_seen(builder):
    builder.project.commit({"fast.c": "1"})
    builder.project.commit({"fast.c": "22"})
    builder.run("find fast.c -size 1c > product")
    assert builder.texts() == ["fast.c", ""]


def test_without_access_times_every_file_is_an_input(builder, monkeypatch):
    monkeypatch.setattr(watch, "records_reads", lambda _: False)
    assert builder.run() == 2


def test_products_name_their_own_copy(builder):
    assert builder.run(f'{BUILD}; printf "\\0%s\\0" "$PWD" > binary; ln -s "$PWD/other" link') == 1
    assert builder.texts("binary") == [f"\0{builder.base.cwd}\0", f"\0{builder.head.cwd}\0"]
    assert builder.texts("link") == ["a", "b"]
    assert builder.base.built == builder.head.built
    assert builder.run(f"{BUILD}; pwd | gzip > packed") == 2
    assert "packed is compressed" in builder.said


def test_a_path_that_a_compiler_cut_into_words_is_noticed():
    mark = "bench-k2j4h6g8/base0"
    for folder in ("/" + "t" * length for length in range(8)):
        path = f"{folder}/{mark}/tree/project".encode()
        check_movable("whole.so", path, mark)
        with pytest.raises(NotReusable):
            check_movable("cut.so", b"H\xb8".join(path[at : at + 8] for at in range(0, len(path), 8)), mark)


def test_each_side_gets_its_own_version_from_one_build(builder):
    setup, commits = f"git rev-parse HEAD > version; {MAKE}", builder.project.git("rev-parse", "HEAD~1", "HEAD").split()
    assert (builder.run(setup), builder.texts("version")) == (1, commits)
    assert builder.base.built_from == builder.head.built_from
    builder.project.commit({"other": "c"})
    assert (builder.run(setup), builder.texts()) == (0, ["ONE", "ONE"])
    builder.project.commit({"source": "two"})
    assert (builder.run(setup), builder.texts()) == (1, ["ONE", "TWO"])


@pytest.mark.parametrize("commits", [("HEAD", None), (None, "HEAD")])
def test_asking_git_whether_the_tree_is_dirty_makes_no_file_an_input(builder, commits):
    builder.project.write({"other": "c"})
    setup = f"git describe --always --dirty > version; {MAKE}"
    builder.run(setup, commits)
    assert [version.endswith("-dirty") for version in builder.texts("version")] == [at is None for at in commits]
    builder.project.commit({"lib.py": "", "README": "new"})
    builder.run(setup, commits)
    builder.project.commit({"README": "newer"})
    assert (builder.run(setup, commits), builder.texts()) == (0, ["ONE", "ONE"])


def test_dependencies_differ_by_what_is_declared_or_installed(builder):
    builder.project.commit({"requirements.txt": "shop==2"})
    folder = builder.site / "shop-2.dist-info"
    install = f"mkdir {folder} && printf 'Name: Shop\\nVersion: 2' > {folder}/METADATA"
    builder.run(f"if [ -e requirements.txt ]; then {install}; fi")
    assert builder.dependencies == ["requirements.txt", "shop"]
    builder.run(commits=("HEAD", "HEAD"))
    assert builder.dependencies == []


@pytest.mark.parametrize(
    "setup",
    [
        "git show HEAD:other > product",
        "git show HEAD:other >> product",
        "mkdir out && git show HEAD:other > product",
        "[ -e product ] || git show HEAD:other > product",
        "git show HEAD:other > taken; touch -t 202001010000 taken; [ product -nt taken ] || cat taken > product",
        "id=$(git rev-parse HEAD); [ -e product ] || { echo $id > version; git show HEAD:other > product; }",
    ],
)
def test_what_comes_out_of_git_is_never_stale(builder, setup):
    builder.run(setup)
    assert builder.texts() == ["a", "b"]
    assert builder.base.built_from != builder.head.built_from


def test_declared_inputs_replace_those_seen_but_for_compiled_sources(builder):
    setup = f"cat other *.h > /dev/null; {BUILD}"
    builder.project.commit({"a.h": "1"})
    builder.project.commit({"other": "c", "new": ""})
    assert builder.run(setup, setup_inputs=("sou*",)) == 1
    assert builder.run(setup, setup_inputs=("source", "misspelt")) == 2
    assert "misspelt matches no file" in builder.said
    for change in ({"a.h": "2"}, {"source": "two"}):
        builder.project.commit(change)
        assert builder.run(setup, setup_inputs=("sou*",)) == 1


def test_a_set_up_that_deals_with_the_outside_is_not_trusted_later(builder):
    setup = f'{BUILD}; cat "$BENCH_CHECKOUT/other" > data'
    assert [builder.run(setup), builder.run(setup)] == [1, 1]
    assert builder.run(f'{BUILD}; touch "{builder.site}/$$.pth"') == 2


@pytest.mark.parametrize(
    ("command", "outside"),
    [
        ("/opt/env/bin/python setup.py build 2>/dev/null >> /var/log/build", False),
        ("make -C src/fast > /tmp/make.log", False),
        ("./generate > /srv/table.csv", True),
        ("make -I/opt/lib/include", True),
        ("cp ../data ~/more .", True),
        ("/opt/other/build.sh", True),
        ("curl -O https://example.org/data", True),
    ],
)
def test_a_command_may_name_the_outside(command, outside):
    assert names_outside(command, {"PATH": "/opt/env/bin:/usr/bin"}) is outside


def test_a_generator_imports_its_own_side_of_an_editable_project(builder):
    (builder.site / "editable.pth").write_text(str(builder.project.folder / "src"))
    builder.project.commit({"src/shop.py": "SIZE = 1"})
    builder.project.commit({"src/shop.py": "SIZE = 2"})
    builder.run("python -c 'import shop; print(shop.SIZE)' > product")
    assert builder.texts() == ["1", "2"]


def test_a_damaged_or_unwritable_cache_costs_only_a_build(builder, monkeypatch):
    builder.run()
    (file,) = builder.cache.iterdir()
    for damage in (lambda data: data.replace(b"ONE", b"BAD"), lambda data: data[:50]):
        file.write_bytes(damage(file.read_bytes()))
        assert (builder.run(), builder.texts()) == (1, ["ONE", "ONE"])
    monkeypatch.setenv("BENCH_CACHE", str(file))
    assert builder.run() == 1
    assert "could not be kept" in builder.said


def test_workers_keep_their_bytecode(builder, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    builder.run()
    asked = [sys.executable, "-c", "import sys; sys.exit(sys.dont_write_bytecode)"]
    assert subprocess.run(asked, env=builder.head.env).returncode == 0


def test_the_cache_holds_only_whole_files_and_the_newest_that_fit(tmp_path):
    def write(letter):
        with replacing(tmp_path / "new.zip") as file:
            file.write(letter.encode() * 100)
        return (tmp_path / "new.zip").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert all(text == text[0] * 100 for text in pool.map(write, "abcdefgh"))
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "cut.zip"):
        raise KeyboardInterrupt
    for days in (1, 2, 9):
        (tmp_path / f"{days}.zip").write_bytes(b"x" * 100)
        os.utime(tmp_path / f"{days}.zip", (0, time.time() - days * DAY))
    trim(tmp_path, ".zip", size=1000, age=7 * DAY)
    assert {path.name for path in tmp_path.iterdir()} == {"new.zip", "1.zip", "2.zip"}
    trim(tmp_path, ".zip", size=250, age=7 * DAY)
    assert {path.name for path in tmp_path.iterdir()} == {"new.zip", "1.zip"}
