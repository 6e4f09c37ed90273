"""Where packed products are kept: in the workspace for the other side, and in the cache for later runs."""

import contextlib
import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench_core.measure.cache import DAY, cache_folder, replacing, trim
from bench_core.measure.trees import products
from bench_core.measure.trees.inputs import digest
from bench_core.measure.workspace import Workspace

_MOST_BYTES, _MOST_SECONDS = 2 * products.LARGEST, 7 * DAY


@dataclass(frozen=True)
class Entry:
    """With `earlier`, it comes from another run."""

    archive: zipfile.ZipFile
    manifest: products.Manifest
    earlier: bool


def put(workspace: Workspace, key: str, home: Path, manifest: products.Manifest) -> Path:
    """`key` stands for the command and all its inputs outside the copy."""
    file = workspace.folder / "products" / f"{key}-{digest(manifest.inputs, manifest.outlines)}.zip"
    with replacing(file) as output:
        products.pack(output, home, manifest)
    return file


def keep_for_later(file: Path) -> None:
    with file.open("rb") as source, replacing(cache_folder("setup") / file.name) as target:
        shutil.copyfileobj(source, target)
    trim(cache_folder("setup"), ".zip", size=_MOST_BYTES, age=_MOST_SECONDS)


def entries(workspace: Workspace, key: str) -> Iterator[Entry]:
    """This run's come first. One stays readable until the next is asked for, even if another run removes it."""
    for folder, earlier in ((workspace.folder / "products", False), (cache_folder("setup"), True)):
        files = []
        with contextlib.suppress(OSError):
            trim(folder, ".zip", size=_MOST_BYTES, age=_MOST_SECONDS)
            files = sorted(folder.glob(f"{key}-*.zip"))
        for file in files:
            with contextlib.suppress(*products.UNREADABLE), zipfile.ZipFile(file) as archive:
                yield Entry(archive, products.read_manifest(archive), earlier)
