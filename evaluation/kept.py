"""Measurements, each in a file of its own, so that none is made twice and a stopped run resumes."""

import gzip
import json
import math
import signal
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

Record = dict[str, Any]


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


def work_through(steps: Mapping[str, Callable[[], object]], minutes: float = math.inf) -> int:
    """Take the steps in order, and start none after `minutes`. Gives the exit status: 130 if a signal stopped it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    start = time.monotonic()
    try:
        for number, (name, step) in enumerate(steps.items(), 1):
            spent = (time.monotonic() - start) / 60
            if spent >= minutes:
                print("The time is up. Run the same command to go on.", file=sys.stderr)
                break
            print(f"{spent:4.1f} min  {number} of {len(steps)}: {name}", file=sys.stderr)
            step()
    except KeyboardInterrupt:
        print("Stopped. Run the same command to go on.", file=sys.stderr)
        return 130
    return 0
