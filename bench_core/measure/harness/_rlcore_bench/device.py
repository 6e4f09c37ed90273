"""The GPU, which goes on working after the call that gave it the work has returned."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import Any

_OTHER_LIBRARIES = ("cupy", "jax", "pycuda", "tensorflow")
_HAS_DRIVER = Path("/dev/nvidiactl").exists()


def _cuda() -> Any:
    """`torch.cuda`, if this process has used it. Nothing here imports torch or starts CUDA."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def in_use() -> bool:
    return _cuda() is not None or unwatched() is not None


def unwatched() -> str | None:
    """A loaded library that may use a GPU for which `wait` does not wait."""
    return next((name for name in _OTHER_LIBRARIES if name in sys.modules), None) if _HAS_DRIVER else None


def wait() -> None:
    """Return when the queued work is done. After a device fault this raises, for the rest of the process's life."""
    cuda = _cuda()
    if cuda is not None:
        cuda.synchronize()
        # Waiting for a device opens a context on it, so those that hold no memory are left alone.
        count = cuda.device_count()
        for index in range(count if count > 1 else 0):
            if cuda.memory_reserved(index):
                cuda.synchronize(index)


def fault() -> str | None:
    try:
        wait()
    except RuntimeError as error:
        return f"{type(error).__name__}: {error}"
    return None


def name() -> str | None:
    """The model of the GPU in use."""
    cuda = _cuda()
    with contextlib.suppress(RuntimeError):
        return None if cuda is None else str(cuda.get_device_name())
    return None
