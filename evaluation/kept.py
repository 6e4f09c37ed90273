"""Measurements, each in a file of its own, so that none is made twice and a stopped run resumes."""

import gzip
import json
import math
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Steps = Mapping[str, Callable[[], Record]]


def read(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()))


def read_all(folder: Path) -> list[Record]:
    return [read(path) for path in sorted(folder.glob("*.json.gz"))]


def kept(path: Path, measure: Callable[..., Any], *arguments: Any) -> Any:
    """What `measure` gives, which is called only if `path` does not hold that yet."""
    if not path.exists():
        data = gzip.compress(json.dumps(measure(*arguments)).encode())
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(data)
        partial.rename(path)
    return read(path)


class Work:
    """Takes steps in order, says what each one gave, and starts none after `minutes` or a signal."""

    def __init__(self, minutes: float = math.inf) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self._start, self._minutes, self._stopped = time.monotonic(), minutes, False
        self.status = 0
        """The exit status: 130 if a signal stopped it."""

    def through(self, steps: Steps) -> None:
        try:
            for number, (name, step) in enumerate(steps.items(), 1):
                spent = (time.monotonic() - self._start) / 60
                if spent >= self._minutes:
                    self._stop("The time is up.")
                if self._stopped:
                    return
                print(f"{spent:4.1f} min  {number} of {len(steps)}: {name}", file=sys.stderr)
                print(f"{'':10}{gist(step())}", file=sys.stderr)
        except KeyboardInterrupt:
            self.status = 130
            self._stop("Stopped.")

    def _stop(self, why: str) -> None:
        if not self._stopped:
            print(f"{why} Run the same command to go on.", file=sys.stderr)
        self._stopped = True


def gist(record: Record) -> str:
    """One line on a comparison or on plain runs."""
    if "error" in record:
        return f"No result: {record['error'][-200:]!r}"
    if "comparison" not in record:
        return f"{record['setup'] + record['pytest']:.0f} s" if record else "Not needed"
    rows = record["comparison"]["rows"]
    said = Counter(row["verdict"] for row in rows)
    for row in rows:
        said.update(f"{m['verdict']} in {name}" for name, m in row["metrics"].items() if m["verdict"] != "same")
    reached = sum(row["reached"] is not False for row in rows)
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in said.items())
    return f"{record['seconds']:.0f} s, {reached} of {len(rows)} reached: {verdicts}"
