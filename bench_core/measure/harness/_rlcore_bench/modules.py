"""Where the loaded modules came from."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable


def module_files(names: Iterable[str] | None = None) -> dict[str, str]:
    files = {}
    for name in list(sys.modules) if names is None else names:
        # A plain attribute read would make a lazy module load.
        with contextlib.suppress(AttributeError, KeyError, TypeError):
            files[name] = os.fspath(object.__getattribute__(sys.modules[name], "__dict__")["__file__"])
    return files
