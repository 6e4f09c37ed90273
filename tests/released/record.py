"""Writes `data/`. It is run once, by the released commit: see README.md."""

import importlib
import io
import json
import pickle
import tempfile
from contextlib import closing
from pathlib import Path

import bench_core
from bench_db import Database, SqlStore, Tokens
from tests.released import buffers, interfaces, python_api, sample, views
from tests.released.compatible import DATA


def write(name, facts):
    """A JSON object with one key on each line."""
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in facts.items())
    (DATA / name).parent.mkdir(exist_ok=True)
    (DATA / name).write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def record_python():
    root = Path(bench_core.__file__).parent
    listing = [file for file in root.rglob("*.py") if "\n__all__ = " in file.read_text(encoding="utf-8")]
    engine = [".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__") for file in listing]
    engine += ["records", "store", "remote", "errors", "policy", "settings"]
    for name in [*python_api.LIBRARY, "bench_db", "bench_dashboard", *(f"bench_core.{each}" for each in engine)]:
        module = importlib.import_module(name)
        write(f"python/{name}.json", python_api.describe(module, python_api.public_names(module)))


def record_store():
    records = sample.records()
    (DATA / "store.db").unlink(missing_ok=True)
    with closing(Database(str(DATA / "store.db"))) as database:
        receipts = SqlStore(database).add(records)
        token, secret = Tokens(database).create(sample.PROJECT, name="ci", can_write=False)
    dumps = {f"{r.kind} {r.id}": record.model_dump(mode="json") for r, record in zip(receipts, records, strict=True)}
    write("records.json", dumps)
    write("token.json", {"secret": secret, "token": token.model_dump(mode="json")})
    for name, record in {"base": records[23], "run": records[28], "comparison": records[-3]}.items():
        (DATA / f"{name}.json").write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")


def record_interfaces(folder):
    write("commands.json", interfaces.commands())
    with closing(Database(str(folder / "store.db"))) as database:
        write("routes.json", interfaces.routes(database))
    with views.dashboard(folder) as client:
        write("columns.json", views.columns(client, folder))
        answers = {address: client.get(f"/api/v1/{address}") for address in views.API}
    write("api.json", {address: [answer.status_code, answer.json()] for address, answer in answers.items()})


def record_library():
    samples, paths = {}, set()
    for kind in buffers.KINDS:
        buffer = buffers.filled(kind)
        buffer.save(DATA / f"{kind}.buffer")
        samples[kind] = buffers.next_samples(buffer)
    write("buffers.json", samples)

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            paths.add((module, name))
            return super().find_class(module, name)

    exported = [getattr(p, name) for p in map(importlib.import_module, python_api.LIBRARY) for name in p.__all__]
    for content in [*buffers.pickles(), *(pickle.dumps(each) for each in exported if isinstance(each, type))]:
        Watcher(io.BytesIO(content)).load()
    ours = sorted(path for path in paths if path[0].startswith("rlcore."))
    write("pickled.json", {module: [name for home, name in ours if home == module] for module, _ in ours})


if __name__ == "__main__":
    record_python()
    record_store()
    record_library()
    with tempfile.TemporaryDirectory() as scratch:
        record_interfaces(views.copy_data(Path(scratch)))
