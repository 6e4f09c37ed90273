import shutil

import pytest

from bench_core.errors import BenchError
from bench_core.measure.trees.export import export, is_dirty
from bench_core.project.git import Repository
from tests.projects import Project


def files(tree):
    return {p.relative_to(tree).as_posix(): p.read_text() for p in tree.rglob("*.txt") if ".git" not in p.parts}


def test_the_working_tree_is_copied_as_it_stands(tmp_path):
    project = Project(
        tmp_path / "project",
        {"kept.txt": "1", "edited.txt": "1", "gone.txt": "1", ".gitignore": "ignored.txt"},
    )
    project.write({"edited.txt": "2", "gone.txt": None, "new é/a b.txt": "3", "ignored.txt": "4"})
    project.write({"env/pyvenv.cfg": "", "env/package.txt": "5"})
    (project.folder / "link.txt").symlink_to("kept.txt")
    export(Repository(project.folder), None, tmp_path / "tree")
    assert files(tmp_path / "tree") == {
        "kept.txt": "1",
        "edited.txt": "2",
        "new é/a b.txt": "3",
        "link.txt": "1",
    }
    assert (tmp_path / "tree" / "link.txt").is_symlink()


def test_the_working_tree_is_copied_in_the_order_in_which_git_writes_a_commit(tmp_path, monkeypatch):
    project = Project(tmp_path / "project", {f"data/{name}.txt": "" for name in ("b", "a", "Z", "a-b", "a/c", "é")})
    copied = []
    monkeypatch.setattr(shutil, "copy", lambda source, *_, **__: copied.append(source))
    repository = Repository(project.folder)
    export(repository, None, tmp_path / "tree")
    assert copied == [project.folder / name for name in repository.paths("ls-files")]


def test_a_sparse_checkout_is_exported_whole(tmp_path):
    project = Project(tmp_path / "project", {"in/a.txt": "1", "out/b.txt": "2"})
    project.git("sparse-checkout", "set", "in")
    export(Repository(project.folder), project.first, tmp_path / "tree")
    assert files(tmp_path / "tree") == {"in/a.txt": "1", "out/b.txt": "2"}


def test_a_sparse_working_tree_keeps_its_edits_and_gains_what_is_left_out(tmp_path):
    project = Project(tmp_path / "project", {"in/a.txt": "1", "in/gone.txt": "1", "out/b.txt": "2"})
    project.git("sparse-checkout", "set", "in")
    project.write({"in/a.txt": "3", "in/gone.txt": None})
    export(Repository(project.folder), None, tmp_path / "tree")
    assert files(tmp_path / "tree") == {"in/a.txt": "3", "out/b.txt": "2"}


@pytest.mark.parametrize(
    ("written", "dirty"),
    [
        ({"conftest.py": "x = 1"}, True),
        ({"package/__init__.py": ""}, True),
        ({"data.json": '{"size": 3}'}, True),
        ({"lib.py": None}, True),
        ({"1.json": '{\n  "schema": 1,\n  "method": "paired"', "redirected.json": ""}, False),
        ({"run.json": '{\n  "project": "a/b",\n  "testbed": "cpu"'}, False),
        ({"__pycache__/lib.pyc": "x", "env/pyvenv.cfg": "x", "env/lib/a.py": "x"}, False),
    ],
)
def test_only_what_may_change_a_measurement_is_dirty_whatever_git_status_hides(tmp_path, written, dirty):
    project = Project(tmp_path)
    project.git("config", "status.showUntrackedFiles", "no")
    project.write(written)
    assert is_dirty(Repository(tmp_path)) is dirty


def test_a_tag_of_the_same_name_does_not_rename_the_branch(tmp_path):
    Project(tmp_path).git("tag", "main")
    assert Repository(tmp_path).branch() == "main"


@pytest.fixture
def outer(tmp_path):
    inner = Project(tmp_path / "inner", {"version.txt": "1"})
    project = Project(tmp_path / "outer")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.folder), "vendor/inner")
    project.commit({})
    return project


def test_a_submodule_is_exported_at_the_commit_that_each_side_pins(outer, tmp_path):
    outer.write({"vendor/inner/version.txt": "2"})
    outer.git("-C", "vendor/inner", "commit", "--all", "--message=Two")
    repository = Repository(outer.folder)
    assert export(repository, repository.resolve("HEAD"), tmp_path / "base") == []
    assert export(repository, None, tmp_path / "head") == []
    assert files(tmp_path / "base") == {"vendor/inner/version.txt": "1"}
    assert files(tmp_path / "head") == {"vendor/inner/version.txt": "2"}


def test_a_submodule_that_is_not_initialised_is_named(outer, tmp_path):
    outer.git("submodule", "deinit", "--all")
    repository = Repository(outer.folder)
    assert export(repository, repository.resolve("HEAD"), tmp_path / "base") == ["vendor/inner"]
    assert export(repository, None, tmp_path / "head") == ["vendor/inner"]


def test_a_submodule_commit_that_was_never_fetched_is_named(outer, tmp_path):
    outer.git("update-index", "--cacheinfo", f"160000,{'a' * 40},vendor/inner")
    outer.git("commit", "--message=Move it")
    with pytest.raises(BenchError, match="vendor/inner lacks commit aaaaaaaa"):
        export(Repository(outer.folder), outer.git("rev-parse", "HEAD"), tmp_path / "base")


def test_a_shallow_clone_exports_what_it_has_and_explains_the_rest(tmp_path):
    origin = Project(tmp_path / "origin", {"a.txt": "1"})
    head = origin.commit({"a.txt": "2"})
    origin.git("clone", "--depth=1", origin.folder.as_uri(), str(tmp_path / "clone"))
    clone = Repository(tmp_path / "clone")
    export(clone, head, tmp_path / "tree")
    assert files(tmp_path / "tree") == {"a.txt": "2"}
    assert Repository(tmp_path / "tree").git("log", "--format=%H") == head
    with pytest.raises(BenchError, match="shallow clone"):
        clone.resolve("HEAD~1")
