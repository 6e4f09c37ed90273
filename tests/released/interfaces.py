"""The commands and the routes as JSON, each with a signature like a function's."""

import enum
from unittest.mock import patch

import typer
from fastapi import FastAPI

from bench_cli.main import app
from bench_dashboard import create_app


def commands(command=None, name="bench"):
    command = command or typer.main.get_command(app)
    arguments, options, facts = [], [], {}
    for parameter in command.params:
        value = parameter.default.value if isinstance(parameter.default, enum.Enum) else parameter.default
        default = "" if parameter.required else f"={value!r}"
        if parameter.param_type_name == "argument":
            # Only its place matters to a caller.
            arguments.append(f"argument {len(arguments) + 1}{default}")
            words, takes = [f"argument {len(arguments)}"], "a value"
        else:
            words = [*parameter.opts, *parameter.secondary_opts]
            options += [word + default for word in words]
            takes = "no value" if parameter.is_flag else "a value"
        for word in words:
            facts[f"{name} {word}"] = {
                "takes": takes,
                **({"repeats": True} if parameter.multiple or parameter.nargs == -1 else {}),
                **({"variable": parameter.envvar} if parameter.envvar else {}),
                **{f"choice {choice}": True for choice in _choices(parameter)},
            }
    facts = {f"{name} ()": [*arguments, "*", *options]} | facts
    for word, subcommand in getattr(command, "commands", {}).items():
        facts |= commands(subcommand, f"{name} {word}")
    return facts


def _choices(parameter):
    kind = parameter.type_descriptor.annotation
    return [member.value for member in kind] if isinstance(kind, enum.EnumType) else []


def routes(database):
    """Every route's parameters, in its address and its body, from a schema that lists the pages too."""
    include = FastAPI.include_router
    with patch.object(FastAPI, "include_router", lambda self, router, **options: include(self, router)):
        schema = create_app(database).openapi()
    facts = {}
    for path, methods in schema["paths"].items():
        for method, route in methods.items():
            given = [each for each in route.get("parameters", []) if each["in"] != "path"]
            entries = [_entry(each["name"], each["required"], each["schema"]) for each in given]
            facts[f"{method.upper()} {path} ()"] = ["*", *entries]
            body = route.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            if "$ref" in body:
                model = schema["components"]["schemas"][body["$ref"].rpartition("/")[2]]
                entries = [_entry(key, key in model["required"], field) for key, field in model["properties"].items()]
                facts[f"{method.upper()} {path} body ()"] = ["*", *entries]
    return facts


def _entry(name, required, schema):
    return name if required else f"{name}={schema.get('default')!r}"
