"""The GPU, which goes on working after the call that gave it the work has returned."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import Any

_OTHER_LIBRARIES = ("cupy", "jax", "numba.cuda", "pycuda", "tensorflow", "warp")
_HAS_DRIVER = any(Path(name).exists() for name in ("/dev/nvidiactl", "/dev/dxg"))  # The second is WSL's.


def _cuda() -> Any:
    """`torch.cuda`, if this process has used it. Nothing here imports torch or starts CUDA."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if getattr(cuda, "is_initialized", bool)() is True else None


def in_use() -> bool:
    return _cuda() is not None or unwatched() is not None


def unwatched() -> str | None:
    """A loaded library that may use a GPU for which `wait` does not wait."""
    if sys.platform == "darwin" and "torch" in sys.modules:
        with contextlib.suppress(AttributeError, RuntimeError):
            if sys.modules["torch"].mps.current_allocated_memory():
                return "torch.mps"
    return next((name for name in _OTHER_LIBRARIES if name in sys.modules), None) if _HAS_DRIVER else None


def wait() -> bool:
    """Wait for the queued work, and say whether there is a GPU to wait for. After a device fault this always raises."""
    cuda = _cuda()
    if cuda is None:
        return False
    cuda.synchronize()
    # Waiting for a device opens a context on it, so those that hold no memory are left alone.
    count = getattr(cuda, "device_count", int)()
    for index in range(count if count > 1 else 0):
        if cuda.memory_reserved(index):
            cuda.synchronize(index)
    return True


def fault() -> str | None:
    try:
        wait()
    except RuntimeError as error:
        return f"{type(error).__name__}: {error}"
    return None


def name() -> str | None:
    """The model of the GPU in use."""
    cuda = _cuda()
    with contextlib.suppress(Exception):  # A name is never worth a failed benchmark.
        return None if cuda is None else str(cuda.get_device_name())
    return None
