"""Keeps the programs that a suite starts on this copy's code.

They find it through PYTHONPATH. One that is started without that would import the installed project, on both sides.
"""

from __future__ import annotations

import functools
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

# Python with -I or -E and without -S, which would hide the installed project too; or a shell that drops the variable.
_IGNORES_PATH = re.compile(
    r"python[\d.t]*['\"]?(?!(?: -[A-Za-z]+)*? -[A-Za-z]*S)(?: -[A-Za-z]+)*? -[A-Za-z]*[IE]"
    r"|\benv (?:-i|-u PYTHONPATH)|\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)"
)

escaped: list[str] = []
"""Commands that ignore PYTHONPATH, since this list was last cleared."""


def keep_on(roots: Sequence[str]) -> None:
    def environment(command: Any, given: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
        words = command if isinstance(command, (list, tuple)) else [command]
        line = " ".join(os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in words)
        if _IGNORES_PATH.search(line) and not any(root in line.partition("PYTHONPATH=")[2] for root in roots):
            escaped[:] = [line]
        env: Mapping[Any, Any] = os.environ if given is None else given
        key = b"PYTHONPATH" if isinstance(next(iter(env), ""), bytes) else "PYTHONPATH"
        entries = [entry for entry in os.fsdecode(env.get(key, "")).split(os.pathsep) if entry]
        missing = [root for root in roots if root not in entries]
        return {**env, key: os.pathsep.join([*entries, *missing])} if missing else given

    def guard(owner: Any, name: str, command_at: int, env_at: int) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if len(args) > env_at:
                args = (*args[:env_at], environment(args[command_at], args[env_at]), *args[env_at + 1 :])
            return original(*args, **kwargs)

        setattr(owner, name, guarded)

    guard(subprocess.Popen, "_execute_child", 1, 7)
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        guard(os, name, 1, 2)
