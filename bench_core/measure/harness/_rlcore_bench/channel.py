"""The worker's end of the line to `bench`. Every harness speaks this.

`bench` begins with one line of settings. After that, each line that a worker sends is one JSON object, answered
by one line from `harness/worker.py`:

    collected -> the ids to run, in order, or null to end
    idle      -> whether to start the next benchmark; it carries the outcome of the last one
    ready     -> a block to time, an instrument to use, or null to let the benchmark finish
    done      -> the same
"""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
from collections.abc import Mapping
from typing import Any

from . import allocator, children
from .modules import module_files

# Taken before a suite can patch them.
_encode, _decode = json.JSONEncoder().encode, json.JSONDecoder().decode


class Channel:
    """A process that takes the channel over from its parent is given the `settings`, which were sent only once."""

    def __init__(self, descriptor: int, settings: Mapping[str, Any] | None = None) -> None:
        os.set_inheritable(descriptor, False)
        connection = socket.socket(fileno=descriptor)
        connection.settimeout(None)
        self.descriptor, self.file = descriptor, connection.makefile("rwb")
        self.reported_modules: set[str] = set()
        self.settings = settings = settings or self._receive()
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
        new = set(sys.modules) - self.reported_modules
        self.reported_modules |= new
        return module_files(new)
