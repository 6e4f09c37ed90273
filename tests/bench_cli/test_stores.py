import socket
import subprocess
from contextlib import closing

import pytest

from bench_cli.main import main
from bench_cli.stores import open_store
from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.workflows.reading import pick_project
from bench_dashboard import server
from bench_db import Database, SqlStore, Tokens
from tests.stored import make_run


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    root = tmp_path / "widgets"
    (root / "src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.chdir(root / "src")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return root


@pytest.fixture
def command(capsys):
    def run(*args, expect=0):
        with pytest.raises(SystemExit) as done:
            main([str(arg) for arg in args])
        output = capsys.readouterr()
        assert done.value.code == expect, output
        return output

    return run


def test_the_default_store_is_at_the_root_and_git_does_not_see_it(repository):
    with open_store(None, None) as store:
        store.add([make_run()])
    assert (repository / ".bench" / "bench.db").is_file()
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_an_option_beats_the_environment_and_two_options_are_refused(monkeypatch):
    with pytest.raises(BenchError, match="Give only one"), open_store("a.db", "http://127.0.0.1"):
        pass
    monkeypatch.setenv("BENCH_SERVER", "http://127.0.0.1")
    with open_store("a.db", "http://127.0.0.1") as store:
        assert isinstance(store, SqlStore)


def test_the_project_is_the_named_one_then_the_repositorys_then_the_only_one(repository):
    with open_store(None, None) as store:
        with pytest.raises(BenchError, match="store is empty"):
            pick_project(Context(), store, None)
        store.add([make_run(project="a")])
        assert pick_project(Context(), store, None) == "a"
        with pytest.raises(BenchError, match=r"no project 'typo'\. It has a"):
            pick_project(Context(), store, "typo")
        store.add([make_run(project="b")])
        with pytest.raises(BenchError, match="choose one with --project"):
            pick_project(Context(), store, None)
        store.add([make_run(project="widgets")])
        assert pick_project(Context(), store, None) == "widgets"
        (repository / "pyproject.toml").write_text('[tool.bench]\nproject = "b"\n')
        assert (pick_project(Context(), store, None), pick_project(Context(), store, "a")) == ("b", "a")


def test_tokens_are_created_listed_and_revoked(command, repository):
    secret = command("token", "create", "--name", "ci").out.strip()
    command("token", "create", "--project", "other", "--read-only")
    with closing(Database(str(repository / ".bench" / "bench.db"))) as database:
        assert Tokens(database).check(secret).project == "widgets"
        command("token", "revoke", 1)
        assert Tokens(database).check(secret) is None
    first, second = (line.split() for line in command("token", "list").out.splitlines()[1:])
    assert (first[:4], first[5]) == (["1", "widgets", "ci", "write"], "revoked")
    assert (second[:3], second[4]) == (["2", "other", "read"], "active")
    assert "no token 9" in command("token", "revoke", 9, expect=2).err


def test_token_commands_name_their_store_and_make_nothing_of_a_misspelt_one(command, repository):
    assert str(repository / "src" / "real.db") in command("token", "create", "--db", "real.db").err
    assert "real.db has no tokens for other" in command("token", "list", "--db", "real.db", "--project", "other").err
    assert "no store at" in command("token", "list", "--db", "rael.db", expect=2).err
    assert "no store at" in command("token", "revoke", 1, "--db", "rael.db", expect=2).err
    assert [path.name for path in (repository / "src").iterdir()] == ["real.db"]


def test_a_failed_copy_leaves_no_file_that_could_pass_for_a_backup(command, repository, monkeypatch):
    for name in ("old.db", "kept.db"):
        with open_store(name, None) as store:
            store.add([make_run()])
    assert "already holds data" in command("db", "copy", "old.db", "kept.db", expect=2).err

    def fail(*_):
        raise BenchError("the disk is full")

    monkeypatch.setattr("bench_db.copy.insert_many", fail)
    assert "the disk is full" in command("db", "copy", "old.db", "backup.db", expect=2).err
    assert sorted(path.name for path in (repository / "src").iterdir()) == ["kept.db", "old.db"]


def test_db_copy_copies_and_makes_nothing_of_a_misspelt_source(command, repository):
    with open_store("old.db", None) as store:
        store.add([make_run()])
    assert "no store at" in command("db", "copy", "odl.db", "new.db", expect=2).err
    assert [path.name for path in (repository / "src").iterdir()] == ["old.db"]
    assert "both the source and the target" in command("db", "copy", "old.db", "old.db", expect=2).err
    assert "Copied 1 run, 1 result" in command("db", "copy", "old.db", "sqlite:///new.db").out
    with open_store("new.db", None) as store:
        assert store.run(1) == make_run()


def test_serve_names_a_taken_port_and_steps_aside_when_none_was_asked_for(command, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1, port {port}" in command("serve", "--port", port, expect=2).err
        monkeypatch.setattr(server, "_USUAL_PORT", port)
        with server.listen("127.0.0.1", None) as listener:
            assert listener.getsockname()[1] != port
    assert "--root-path needs" in command("serve", "--root-path", "/a b", expect=2).err
