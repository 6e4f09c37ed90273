"""Checks the commands of a page's shell blocks.

Bash expands each block while stand-ins note every command. Each command is then run in the small project if it can
be, and otherwise given to its program's own parser. Addresses and secrets are replaced by those of local servers.
"""

import argparse
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack, chdir
from functools import cached_property
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

import pytest
import typer

from bench_cli.main import app
from evaluation.postgres import FOLDERS
from tests.cli import bench
from tests.docs.blocks import ROOT
from tests.docs.conftest import NAME
from tests.github_server import github_server
from tests.postgres import cluster
from tests.programs import require, require_module
from tests.projects import QUICK
from tests.server import live_server

# A program that is not listed here fails its block, until `Shell` has a method of that name.
PROGRAMS = ("bench", "make", "python", "pytest", "torchrun", "pip", "curl", "createdb", "git")
_STAND_IN = r"""#!/bin/sh
{ printf '%s\0' "${0##*/}" "$@"; printf '\1'; /usr/bin/env -0; printf '\2'; } >> "$NOTES"
"""
_ADDRESS = re.compile(r"^(http://(127\.0\.0\.1|localhost):8000|https://bench\.example\.com)(?=/)")


def commands_of(text, scratch):
    """The words and the variables of each command that Bash would start."""
    programs, notes = scratch / "bin", scratch / "notes"
    if not programs.exists():
        programs.mkdir()
        (programs / "date").symlink_to(require("date"))
        for name in PROGRAMS:
            (programs / name).write_text(_STAND_IN)
            (programs / name).chmod(0o755)
    notes.write_text("")
    env = {"PATH": programs, "NOTES": notes}
    # Variables that an earlier block exported. They are not exported here, so no command inherits them.
    script = "BENCH_SERVER=https://bench.example.com BENCH_DB=.bench/bench.db\n" + text.replace(".venv/bin/", "")
    starts = re.findall(r"^\s*(?:\w+=\S+\s+)*([^\s#=]+)(?=\s|$)", text.replace("\\\n", ""), re.MULTILINE)
    assert all("/" not in start.removeprefix(".venv/bin/") for start in starts), "a path would escape the stand-ins"
    done = subprocess.run([require("bash"), "-ec", script], cwd=scratch, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for note in notes.read_text().split("\2")[:-1]:
        words, variables = (part.split("\0")[:-1] for part in note.split("\1"))
        pairs = (variable.split("=", 1) for variable in variables)
        yield words, {name: value for name, value in pairs if name not in (*env, "PWD", "OLDPWD", "SHLVL", "_")}


def parse_bench(args):
    """Raise unless the real command line accepts `args`."""
    args = args[: args.index("--")] if "--" in args else args
    command = typer.main.get_command(app)
    while args and args[0] in getattr(command, "commands", {}):
        command, args = command.commands[args[0]], args[1:]
    assert not hasattr(command, "commands") or all(word.startswith("-") for word in args), f"no command {args[0]}"
    if not {"--help", "-h", "--version"} & set(args):
        command.make_context("bench", list(args))


class _Parsed(BaseException):
    pass


class Shell(ExitStack):
    """Each method takes the arguments and the variables of a command of its name."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def bench(self, args, env):
        parse_bench(args)
        if "bench_suite" in args:
            return self.pytest(args[args.index("--") + 1 :], env)
        env = self._local(env)
        if any("postgresql://" in word for word in args):
            env |= self._postgres
        if args[0] == "init":
            args = ["init", "--no-check", *args[1:]]  # The check installs from an index.
        if args[0] == "archive":
            env |= self._origin
        if args[0] == "serve":
            return self._serve(args[1:], env)
        done = bench(*args, cwd=self.folder, env=env, expect=None)
        assert done.returncode in ((0, 1) if "--fail-on" in args or "gate" in args else (0,)), done.stderr
        return None

    def make(self, args, env):
        plan = self._run(["make", "--dry-run", *args], env, cwd=ROOT)
        for line in re.findall(r"^\.venv/bin/python (-m evaluation.*)", plan, re.MULTILINE):
            self.python(shlex.split(line), env)
        for line in re.findall(r"^\.venv/bin/bench (.*)", plan, re.MULTILINE):
            parse_bench(shlex.split(line))

    def python(self, args, env):
        """These programs run for minutes, so each is stopped once it has read its arguments."""
        run, (name, *rest) = (runpy.run_module, args[1:]) if args[0] == "-m" else (runpy.run_path, args)
        path = ROOT / (name.replace(".", "/") if args[0] == "-m" else name)
        assert path.exists() or path.with_suffix(".py").exists(), f"there is no {name}"
        if not rest:
            return
        parse = argparse.ArgumentParser.parse_args

        def parse_and_stop(*arguments):
            parse(*arguments)
            raise _Parsed

        with (
            chdir(ROOT),
            patch.object(sys, "argv", [name, *rest]),
            patch.object(sys, "path", [str(path.parent), *sys.path] if path.suffix else sys.path),
            patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
            pytest.raises((_Parsed, SystemExit, ModuleNotFoundError)) as stop,
        ):
            run(name, run_name="__main__")
        if stop.type is ModuleNotFoundError:
            require_module(stop.value.name)
        assert stop.type is _Parsed or stop.value.code == 0, "its arguments were refused"

    def pytest(self, args, env):
        """Our own tests and benchmarks run elsewhere, so here they only have to be selected."""
        if any(word.startswith(("tests", "bench_suite")) for word in args):
            with chdir(ROOT):
                assert pytest.main([*args, "--collect-only", "-qq", "--capture=no", "-p", "no:cacheprovider"]) == 0
        else:
            self._run([sys.executable, "-m", "pytest", *args], self._local(env))

    def torchrun(self, args, env):
        from torch.distributed.run import parse_args

        options = parse_args(args)
        self.python([options.training_script, *options.training_script_args], env)

    def pip(self, args, env):
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert args[0] == "install"
        assert set(re.findall(r"[\w-]+", " ".join(re.findall(r"\[(.*?)\]", " ".join(args))))) <= extras.keys()

    def curl(self, args, env):
        assert {bool(_ADDRESS.match(word)) for word in args if "://" in word} == {True}, "not the dashboard's address"
        args = [_ADDRESS.sub(self._server.url, word) for word in args]
        args = [f"Authorization: Bearer {self._token}" if "Bearer" in word else word for word in args]
        self._run([require("curl"), "--fail-with-body", "--silent", "--noproxy", "*", *args], {})

    def createdb(self, args, env):
        self._run([Path(require("initdb", *FOLDERS)).resolve().with_name("createdb"), *args], self._postgres)

    def git(self, args, env):
        usage = subprocess.run(["git", args[0], "-h"], cwd=self.folder, capture_output=True, text=True)
        assert usage.returncode == 129, usage.stderr

    def _serve(self, args, env):
        for flag, value in (("--host", "127.0.0.1"), ("--port", "0")):
            if flag in args:
                args[args.index(flag) + 1] = value
        db = args[args.index("--db") + 1] if "--db" in args else self._db
        with patch.dict(os.environ, env), live_server(self.folder, *args, db=db):
            pass

    def _local(self, env):
        local = {**QUICK, **env}
        if "BENCH_DB" in env:
            local["BENCH_DB"] = self._db
        if "BENCH_SERVER" in env:
            local |= {"BENCH_SERVER": self._server.url, "BENCH_TOKEN": self._token}
        if "GITHUB_TOKEN" in env:
            local |= self._github.env()
        return local

    def _run(self, command, env, cwd=None):
        done = subprocess.run(command, cwd=cwd or self.folder, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @property
    def _db(self):
        return str(self.folder / ".bench" / "bench.db")

    @cached_property
    def _server(self):
        return self.enter_context(live_server(self.folder, db=self._db))

    @property
    def _token(self):
        """A new one each time, since the page may revoke it."""
        return self._server.token(NAME)

    @cached_property
    def _github(self):
        github = self.enter_context(github_server())
        github.open_pull(7, self._run(["git", "rev-parse", "HEAD"], {}).strip())
        return github

    @cached_property
    def _origin(self):
        """The variables that give the project an empty remote."""
        self._run(["git", "init", "--quiet", "--bare", remote := self.folder.with_name("origin.git")], {})
        return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "remote.origin.url", "GIT_CONFIG_VALUE_0": str(remote)}

    @cached_property
    def _postgres(self):
        address = urlsplit(self.enter_context(cluster())("postgres"))
        return {"PGHOST": parse_qs(address.query)["host"][0], "PGUSER": address.username}
