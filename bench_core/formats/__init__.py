"""Result files of this and other tools, recognised by their content and read into records."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bench_core.errors import BenchError
from bench_core.formats import action, asv, google, hyperfine, native, pyperf, pytest_benchmark
from bench_core.formats.document import MAX_FILE_BYTES, load_document
from bench_core.formats.problems import FormatError, explain
from bench_core.records import Comparison, Run

__all__ = ["MAX_FILE_BYTES", "find_files", "read_comparison", "read_file", "read_run"]

MAX_COMPARISON_BYTES = 64 * 2**20

_SUFFIXES = (".json", ".js", ".json.gz", ".js.gz")
_ASV_INDEXES = ("machine.json", "benchmarks.json")


def read_file(path: Path | str, max_bytes: int = MAX_FILE_BYTES) -> list[Run | Comparison]:
    """Every record in a file, oldest first. One fault anywhere refuses the whole file."""
    document = None
    try:
        document = load_document(Path(path), max_bytes)
        reader = _reader(document)
        return list(asv.read(document, asv.read_index(Path(path))) if reader is asv.read else reader(document))
    except FormatError as error:
        raise BenchError(f"{path} {error}") from error
    except ValidationError as error:
        raise BenchError(f"{path}: {explain(error, document)}") from error


def read_comparison(path: Path | str) -> Comparison:
    record = read_file(path, MAX_COMPARISON_BYTES)[0]
    if not isinstance(record, Comparison):
        raise BenchError(
            f"{path} holds results, not a comparison. "
            "`bench compare --format json` and `bench diff --format json` write one"
        )
    return record


def read_run(path: Path | str) -> Run:
    """The run in a file that holds exactly one."""
    record, *others = read_file(path)
    if not isinstance(record, Run):
        raise BenchError(f"{path} holds a comparison, not results. Store it with `bench ingest`")
    if others:
        raise BenchError(
            f"{path} holds {len(others) + 1} runs, not one. "
            "Store it with `bench ingest`, then use `bench report --commit SHA`"
        )
    return record


def find_files(path: Path) -> list[Path]:
    """The path itself, or the result files at any depth of a folder, in order of name."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.name.lower().endswith(_SUFFIXES)
        and not file.name.startswith(".")
        and not (file.name in _ASV_INDEXES and _in_asv_results(file))
        and file.is_file()
    ]
    if not found:
        raise BenchError(f"{path} holds no {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]} file")
    return found


def _in_asv_results(file: Path) -> bool:
    """asv keeps `benchmarks.json` above one folder per machine, each with a `machine.json`."""
    if file.name == "machine.json":
        return True
    return any(file.parent.glob("*/machine.json"))


def _reader(document: Any) -> Callable[[dict[str, Any]], Sequence[Run | Comparison]]:
    if isinstance(document, dict):
        for reader in (native, action, asv, google, pyperf, hyperfine, pytest_benchmark):
            if reader.recognises(document):
                read: Callable[[dict[str, Any]], Sequence[Run | Comparison]] = reader.read
                return read
    raise FormatError(
        "is in no known format. The formats are this tool's JSON, pytest-benchmark, "
        "github-action-benchmark's data.js, Google Benchmark, pyperf, hyperfine and asv"
    )
