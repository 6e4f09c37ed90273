"""What other programs are doing to the machine."""

import contextlib
import os
import time

import psutil

_PATIENCE = 8.0
_CROWDED_SHARE = 0.2
# The kernel counts in hundredths of a second, so less than this may be rounding.
_LEAST_SECONDS = 0.04


class Machine:
    """`patience` is the seconds that may still go to waiting for quiet. It returns whenever the machine is quiet."""

    def __init__(self) -> None:
        affinity = getattr(os, "sched_getaffinity", None)
        self.cores = sorted(affinity(0)) if affinity else list(range(os.cpu_count() or 1))
        self.patience = _PATIENCE

    def free_core(self) -> int | None:
        """The core that the kernel chose for this process, and so one that is not busy."""
        with contextlib.suppress(AttributeError):
            return psutil.Process().cpu_num()
        return None

    def spare_seconds(self) -> float:
        """A counter of the time that our cores spent idle, or on this process."""
        cores = [times for index, times in enumerate(psutil.cpu_times(percpu=True)) if index in self.cores]
        return sum(times.idle + getattr(times, "iowait", 0.0) for times in cores) + time.process_time()

    def was_crowded(self, seconds: float, accounted: float) -> bool:
        """Whether others took much of the cores over `seconds`, of which `accounted` were spare or the workers'."""
        capacity = seconds * len(self.cores)
        crowded = capacity - accounted > max(_CROWDED_SHARE * capacity, _LEAST_SECONDS)
        if not crowded:
            self.patience = _PATIENCE
        return crowded
