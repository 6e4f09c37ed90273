"""A bursty CPU load: one process per core, each busy half of the time, in stretches of 50 ms to 2 s."""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np


def _burst(seed: str) -> None:
    rng = random.Random(seed)
    memory = np.ones(4_000_000)
    parent = os.getppid()
    while os.getppid() == parent:
        until = time.monotonic() + rng.uniform(0.05, 2)
        while time.monotonic() < until:
            memory *= 1.0
            sum(range(100_000))
        time.sleep(rng.uniform(0.05, 2))


@contextmanager
def bursty_load(seed: str) -> Iterator[None]:
    processes = [
        multiprocessing.Process(target=_burst, args=(f"{seed}-{core}",), daemon=True)
        for core in range(os.cpu_count() or 1)
    ]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()


def machine(name: str, seed: str) -> AbstractContextManager[None]:
    """While it is entered, the machine is `quiet` or `loaded`."""
    return bursty_load(seed) if name == "loaded" else nullcontext()
