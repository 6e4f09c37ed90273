"""Whatever a user can type is somewhere in the README or the docs."""

import re
from contextlib import closing

import typer

from bench_cli.main import app
from bench_core.project.settings import Settings
from bench_db import Database
from tests.actions.runner import load
from tests.docs.blocks import MANUAL, ROOT
from tests.released.interfaces import routes

TEXTS = [page.read_text(encoding="utf-8") for page in MANUAL]
SETTINGS = [field.alias for field in Settings.model_fields.values()]


def mentions(text, words):
    return re.search(rf"(?<![\w-]){re.escape(words)}(?![\w-])", text)


def commands(command, name):
    yield name, command
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {word}")


COMMANDS = dict(commands(typer.main.get_command(app), "bench"))


def test_every_command():
    assert [name for name in COMMANDS if not any(mentions(text, name) for text in TEXTS)] == []


def test_every_flag_and_variable_is_on_a_page_that_names_its_command():
    missing = []
    for name, command in COMMANDS.items():
        pages = " ".join(text for text in TEXTS if mentions(text, name) or f"`{name.removeprefix('bench ')}`" in text)
        for option in command.params:
            if option.param_type_name == "option" and not option.hidden:
                # A flag that overrides the setting of its name is described with that setting.
                setting = option.opts[0].removeprefix("--")
                names = (*option.opts, *option.secondary_opts, *([f"`{setting}`"] * (setting in SETTINGS)))
                if not any(mentions(pages, each) for each in names):
                    missing.append(f"{name} {option.opts[0]}")
                if option.envvar and not any(mentions(text, option.envvar) for text in TEXTS):
                    missing.append(option.envvar)
    assert not missing, ", ".join(missing)


def test_every_setting_and_input_of_the_action():
    for names, marker in ((SETTINGS, "[tool.bench]"), (load(ROOT / "action.yml")["inputs"], "| Input |")):
        pages = " ".join(text for text in TEXTS if marker in text)
        assert [name for name in names if not re.search(rf"`{name}[` ]|\[tool\.bench\.{name}\]", pages)] == []


def test_every_route(tmp_path):
    with closing(Database(str(tmp_path / "store.db"))) as database:
        paths = {fact.split()[1].removeprefix("/api/v1") for fact in routes(database)}
    assert "/records" in paths and "/pulls" in paths
    patterns = {path: r"[` ](/api/v1)?" + re.sub(r"\{.*?\}", "[A-Z]+", path) + r"[`?]" for path in paths}
    assert sorted(path for path in paths if not re.search(patterns[path], " ".join(TEXTS))) == []
