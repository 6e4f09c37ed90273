"""The entry point of `bench`."""

import importlib
import signal
import sys
import traceback
from collections.abc import Sequence
from types import FrameType
from typing import Annotated

import typer

from bench_core.errors import BenchError, GateFailed
from bench_core.text import printable

# In the order of `--help`: measuring, reading results, editing them, GitHub, and the server.
_COMMANDS = (
    *("compare", "run", "bisect", "merge"),
    *("ingest", "diff", "report", "history", "shifts", "export"),
    "edit",
    *("init", "comment", "gate", "alert", "archive"),
    *("site", "serve", "token", "db"),
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in _COMMANDS:
    app.add_typer(importlib.import_module(f"bench_cli.commands.{command}").app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rlcore-bench {version('rlcore-bench')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Measure benchmarks, and say which really got slower or faster."""


def _terminate(number: int, _frame: FrameType | None) -> None:
    """Unwind like Ctrl-C does, so that workers and trees are cleaned up."""
    raise SystemExit(128 + number)


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. What follows `--` reaches it as the context's `obj`, unseen by the option parser."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    split = arguments.index("--") if "--" in arguments else len(arguments)
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(args=arguments[:split], obj=arguments[split + 1 :], prog_name="bench")
    except BenchError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        raise SystemExit(2) from error
    except GateFailed as failure:
        from bench_cli.terminal import tell_failure

        tell_failure(failure)
        raise SystemExit(1) from failure
    except Exception as error:
        # Python's own status for this is 1, which would read as a failed gate.
        traceback.print_exc()
        raise SystemExit(2) from error
