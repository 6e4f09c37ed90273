"""Handing over a result. The file, the screen and the store are each tried, whatever became of the others."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.formats import read_file
from bench_core.project.context import Context
from bench_core.records import Comparison, Run
from bench_core.store import Receipt
from bench_core.workflows.frontend import Frontend


def deliver(
    context: Context,
    frontend: Frontend,
    record: Run | Comparison,
    add: Callable[[Sequence[Run | Comparison]], list[Receipt]] | None,
    output: Path | None,
    extras: Mapping[Path, str] = {},
) -> Receipt | None:
    """Write `output` and `extras`, show the record and `add` it to a store. Raises what went wrong once all were tried.

    A partial record is not stored. One that reached neither the store nor `output` is saved to a file of its own.
    """
    text = record.model_dump_json(indent=2)
    problems: list[str] = []
    saved = receipt = None

    @contextmanager
    def attempt(failure: str = "") -> Iterator[None]:
        try:
            yield
        except BenchError as error:
            problems.append(f"{failure}{error}")

    unsent = add is not None and not record.partial
    try:
        if output and record.partial and _holds_whole(output):
            frontend.tell(f"{output} is left as it was: it holds an earlier, whole result.")
        elif output:
            with attempt():
                write_file(output, text)
                saved = output
        with attempt():
            frontend.show(record)
        if add and unsent:
            with attempt("the result was not stored: "):
                (receipt,) = add([record])
                unsent = False
        for path, content in extras.items():
            with attempt():
                write_file(path, content)
    finally:  # Also after Ctrl-C, as when a server keeps the user waiting.
        if receipt is None and saved is None and (problems or unsent or record.partial):
            saved = _rescue(context, text)
            frontend.tell(f"The result is saved in {saved}" if saved else "The result could not be saved to any file.")
        if unsent and saved:
            command = ["bench", "ingest", str(saved), "--project", record.project, *frontend.store_options]
            frontend.tell(f"To store it later: {shlex.join(command)}")
    if problems:
        raise BenchError("\n       ".join(problems))
    return receipt


def check_writable(*paths: Path | None) -> None:
    """Refuse a file that cannot be written, before the long work that would fill it."""
    for path in filter(None, paths):
        if not os.access(path if path.exists() else path.absolute().parent, os.W_OK):
            raise BenchError(f"{path} cannot be written: its folder is missing or read-only")


def write_file(path: Path, text: str) -> None:
    try:
        path.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise BenchError(f"{path} cannot be written: {error.strerror}") from error


def _holds_whole(path: Path) -> bool:
    try:
        return path.is_file() and not any(record.partial for record in read_file(path))
    except BenchError:
        return False


def _rescue(context: Context, text: str) -> Path | None:
    """Save it in `.bench`, or among the temporary files if that disk is what failed."""
    for folder in (context.local_folder, tempfile.gettempdir):
        try:
            descriptor, name = tempfile.mkstemp(".json", "bench-result-", folder())
            os.close(descriptor)
            write_file(Path(name), text)
        except (BenchError, OSError):
            continue
        return Path(name)
    return None
