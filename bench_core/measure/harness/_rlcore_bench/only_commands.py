"""The worker of a project that has commands and no other benchmarks."""

from __future__ import annotations

import sys

from .channel import Channel
from .suite import serve_suite

if __name__ == "__main__":
    channel = Channel(int(sys.argv[1]))
    gaps = {"missing": [], "unloaded": {}} if channel.settings["lenient"] else None  # type: dict[str, object] | None
    serve_suite(channel, {}, lambda name, _: {}, gaps=gaps)
