"""Programs that measure the product itself. Not shipped."""

import sys

BENCH = [sys.executable, "-m", "bench_cli"]
"""The `bench` command of this interpreter."""
