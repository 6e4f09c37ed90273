"""The worker's end of the line to `bench`. Every harness speaks this.

`bench` begins with one line of settings. After that, each line that a worker sends is one JSON object, answered
by one line from `harness/worker.py`:

    collected -> the ids to run, in order, or null to end
    idle      -> whether to start the next benchmark; it carries the outcome of the last one
    ready     -> a block to time, an instrument to use, or null to let the benchmark finish
    done      -> the same
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys
from typing import Any

from . import allocator, children

# Taken before a suite can patch them.
_encode, _decode = json.JSONEncoder().encode, json.JSONDecoder().decode


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        connection = socket.socket(fileno=descriptor)
        connection.settimeout(None)
        self.file = connection.makefile("rwb")
        self.reported_modules: set[str] = set()
        settings = self._receive()
        if settings["fixed_allocator"]:
            allocator.take_over()
        if settings["roots"]:
            children.keep_on(settings["roots"])

    def exchange(self, event: str, **facts: Any) -> Any:
        self.file.write(_encode({"event": event, **facts}).encode() + b"\n")
        self.file.flush()
        return self._receive()

    def _receive(self) -> Any:
        line = self.file.readline()
        if not line:
            os.killpg(0, signal.SIGKILL)
        return _decode(line.decode())

    def new_modules(self) -> dict[str, str]:
        files = {}
        for name in set(sys.modules) - self.reported_modules:
            self.reported_modules.add(name)
            # A plain attribute read would make a lazy module load.
            with contextlib.suppress(AttributeError, KeyError, TypeError):
                files[name] = os.fspath(object.__getattribute__(sys.modules[name], "__dict__")["__file__"])
        return files
