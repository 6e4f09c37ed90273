"""All the work is in a C extension, and so is the change: this module is the same on both sides."""

import importlib

NATIVE = importlib.import_module(f"{__name__}_native")


def work() -> None:
    NATIVE.work()
