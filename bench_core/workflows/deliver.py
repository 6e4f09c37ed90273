"""Handing over a result. The file, the screen and the store are each tried, whatever became of the others."""

import os
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.records import Comparison, Run
from bench_core.store import Receipt, Store
from bench_core.workflows.frontend import Frontend


def deliver(
    context: Context,
    frontend: Frontend,
    record: Run | Comparison,
    store: Store | None,
    output: Path | None,
    extras: Mapping[Path, str] = {},
) -> Receipt | None:
    """Write `output` and `extras`, show the record and store it. Raises what went wrong once all were tried.

    A partial record is not stored. One that reached neither the store nor `output` is saved to a file of its own.
    """
    text = record.model_dump_json(indent=2)
    problems, saved, receipt, unsent = [], None, None, False
    for path, content in {**({output: text} if output else {}), **extras}.items():
        try:
            write_file(path, content)
            saved = saved or (output if path == output else None)
        except BenchError as error:
            problems.append(str(error))
    try:
        frontend.show(record)
    except BenchError as error:
        problems.append(str(error))
    try:
        receipt = store.add([record])[0] if store and not record.partial else None
    except BenchError as error:
        problems.append(f"the result was not stored: {error}")
        unsent = True
    if receipt is None and saved is None and (problems or record.partial):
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
