"""A buffer as one file: a zip of `manifest.json` and NumPy's `.npy` arrays, with no pickle.

`sampler/NAME.npy` hold the sampler's state, and `fields/POSITION/BLOCK.npy` the items in slot order. With
n-step returns or frame stacks, `steps/NAME.npy` hold the links, and `frames/NUMBER/PART/BLOCK.npy` the frames.
"""

import json
import os
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import torch

from rlcore.buffers._arguments import State, whole_number
from rlcore.buffers._columns import Array
from rlcore.buffers._layout import Field, Layout
from rlcore.buffers._prioritized import PrioritizedSampler
from rlcore.buffers._ring import Ring
from rlcore.buffers._samplers import EpochSampler, Sampler, UniformSampler
from rlcore.buffers._slices import SliceSampler
from rlcore.buffers._steps import StepRing, StepSettings, make_ring
from rlcore.buffers._storages import CompressedStorage, ListStorage, MemmapStorage, Storage, TensorStorage

FORMAT = "rlcore.ReplayBuffer"
# Only a buffer with n-step returns or frame stacks is saved in the second, which older releases refuse.
PLAIN_VERSION, STEPS_VERSION = 1, 2

_STORAGES = {kind.__name__: kind for kind in (TensorStorage, MemmapStorage, ListStorage, CompressedStorage)}
_SAMPLERS = {kind.__name__: kind for kind in (UniformSampler, EpochSampler, PrioritizedSampler, SliceSampler)}


class Contents(NamedTuple):
    ring: Ring
    sampler: Sampler
    rng: np.random.Generator
    batch_size: int | None


def save(path: Path, contents: Contents) -> None:
    ring, sampler = contents.ring, contents.sampler
    layout = ring.layout or Layout((), {})
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "version": PLAIN_VERSION,
        "capacity": ring.storage.capacity,
        "storage": {"kind": _kind(ring.storage, _STORAGES), "settings": ring.storage._settings()},
        "sampler": {"kind": _kind(sampler, _SAMPLERS), "settings": sampler._settings()},
        "batch_size": contents.batch_size,
        "written": ring.written,
        "rng": contents.rng.bit_generator.state,
        "fields": [[key, shape, str(dtype).removeprefix("torch.")] for key, shape, dtype in layout.fields],
        "groups": list(layout.groups.items()),
    }
    folders: dict[str, Iterable[tuple[object, Array]]] = {"sampler": sampler._state().items()}
    for position, column in enumerate(ring.columns):
        folders[f"fields/{position}"] = enumerate(column.dump(len(ring)))
    if isinstance(ring, StepRing):
        pools = [stacks.pool for stacks in ring.stacks.values()] if ring.layout else []
        manifest |= {"version": STEPS_VERSION, "steps": ring.settings._asdict(), "frames": [x.used for x in pools]}
        folders["steps"] = ring.state().items()
        for number, pool in enumerate(pools):
            folders |= {f"frames/{number}/{part}": enumerate(blocks) for part, blocks in pool.dump().items()}
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for folder, arrays in folders.items():
            for name, array in arrays:
                _write_array(archive, f"{folder}/{name}.npy", array)


def load(path: Path, storage: Storage | None) -> Contents:
    try:
        with path.open("rb") as file:
            with _decoding():
                archive = zipfile.ZipFile(file)
            return _read(archive, storage)
    except (zipfile.BadZipFile, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"cannot load {path}: it is damaged, or not a saved buffer ({error})") from error
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error


def _read(archive: zipfile.ZipFile, storage: Storage | None) -> Contents:
    with _decoding():
        manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] != FORMAT:
        raise ValueError("it is not a saved buffer")
    version = manifest["version"]
    if version not in (PLAIN_VERSION, STEPS_VERSION):
        raise ValueError(f"it has format version {version}, and this rlcore reads up to {STEPS_VERSION}")
    if (version == STEPS_VERSION) != ("steps" in manifest):
        raise ValueError(f"its manifest does not fit its format version {version}")

    sampler = _SAMPLERS[manifest["sampler"]["kind"]](**manifest["sampler"]["settings"])
    ring = make_ring(_storage(manifest, storage), sampler, StepSettings(**manifest.get("steps", {})).checked())
    ring.written = whole_number("written", manifest["written"], least=0)
    if manifest["fields"]:
        fields = [Field(tuple(key), tuple(shape), getattr(torch, to)) for key, shape, to in manifest["fields"]]
        ring.layout = Layout(tuple(fields), {tuple(key): axes for key, axes in manifest["groups"]})
        ring.columns = ring.allocate(ring.layout)
    for position, column in enumerate(ring.columns):
        size = column.restore(_read_blocks(archive, f"fields/{position}/"))
        if size != len(ring):
            raise ValueError(f"it has {size} items of {column.field.key}, where {len(ring)} were saved")
    if isinstance(ring, StepRing):
        ring.restore(_read_state(archive, "steps/"))
        for number, (stacks, used) in enumerate(zip(ring.stacks.values(), manifest["frames"], strict=True)):
            blocks = {part: _read_blocks(archive, f"frames/{number}/{part}/") for part in ("main", "extra")}
            stacks.restore(blocks, used, len(ring))

    sampler._reset(ring.storage.capacity)
    sampler._restore(_read_state(archive, "sampler/"), len(ring))
    sampler._attached = True
    rng = np.random.Generator(np.random.PCG64())
    rng.bit_generator.state = manifest["rng"]
    return Contents(ring, sampler, rng, manifest["batch_size"])


def _storage(manifest: dict[str, Any], chosen: Storage | None) -> Storage:
    saved = _STORAGES[manifest["storage"]["kind"]](manifest["capacity"], **manifest["storage"]["settings"])
    if chosen is None:
        return saved
    if not isinstance(chosen, Storage) or chosen.capacity != saved.capacity:
        raise ValueError(f"it needs a storage of capacity {saved.capacity}, not {chosen!r}")
    if isinstance(chosen, CompressedStorage) != isinstance(saved, CompressedStorage):
        raise ValueError(f"it was saved from {saved}, and only one of that and {chosen} is compressed")
    return chosen


def _kind(part: object, known: dict[str, Any]) -> str:
    return next(name for name, kind in known.items() if isinstance(part, kind))


def _write_array(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array, allow_pickle=False)


def _read_state(archive: zipfile.ZipFile, folder: str) -> State:
    return dict(_read_arrays(archive, folder))


def _read_blocks(archive: zipfile.ZipFile, folder: str) -> Iterator[Array]:
    return (block for _, block in _read_arrays(archive, folder))


def _read_arrays(archive: zipfile.ZipFile, folder: str) -> Iterator[tuple[str, Array]]:
    for name in archive.namelist():
        if name.startswith(folder):
            with _decoding(), archive.open(name) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
                member.read()  # The checksum is verified only at the member's end.
            yield name.removeprefix(folder).removesuffix(".npy"), array


@contextmanager
def _decoding() -> Iterator[None]:
    """One wrong byte in a header makes zipfile and NumPy raise almost any kind of error."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise zipfile.BadZipFile(error) from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes `path`'s place only once it is whole and on the disk."""
    path = path.resolve()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, but a buffer is saved as one file")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
