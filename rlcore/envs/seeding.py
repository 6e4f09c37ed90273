"""Independent random streams derived from one seed."""

import numbers
import pickle
import random

import numpy as np
import torch


def derive_seeds(seed: int | None, count: int) -> list[int]:
    """`count` unrelated seeds. Seeds 0 and 1 share none, as they would with `seed + i`.

    Each depends only on `seed` and its position. `None` draws fresh entropy.
    """
    if seed is not None and (not isinstance(seed, numbers.Integral) or seed < 0):
        raise ValueError(f"seed must be a non-negative integer or None, not {seed!r}")
    # 32 bits, because RandomState, which many simulators use, takes no more.
    return [int(child.generate_state(1)[0]) for child in np.random.SeedSequence(seed).spawn(count)]


def seed_process(seed: int) -> None:
    """Seed the global generators, which a forked worker would otherwise share with its siblings."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def process_state() -> bytes:
    """The state of the generators that `seed_process` seeds."""
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state(), on_gpus))


def restore_process(state: bytes) -> None:
    of_python, of_numpy, on_cpu, on_gpus = pickle.loads(state)
    random.setstate(of_python)
    np.random.set_state(of_numpy)
    torch.set_rng_state(on_cpu)
    torch.cuda.set_rng_state_all(on_gpus)
