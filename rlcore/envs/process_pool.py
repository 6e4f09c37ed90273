"""Environments spread over worker processes, in lock step, with their data in shared memory."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import torch

from rlcore.envs.info import InfoKeys
from rlcore.envs.keys import ACTION, Array, Arrays
from rlcore.envs.local_pool import LocalPool, common_spaces, outcome_arrays
from rlcore.envs.makers import Maker
from rlcore.envs.seeding import derive_seeds, process_state, restore_process, seed_process
from rlcore.envs.snapshots import Unsaved
from rlcore.envs.spaces import allocate
from rlcore.envs.workers.processes import Processes
from rlcore.envs.workers.shared import SharedTensors
from rlcore.envs.workers.supervisor import Port, Supervisor


class ProcessPool:
    """A `Pool` whose workers each run a `LocalPool` on their own rows of the shared arrays."""

    device: torch.device | None = None
    partial_reset, restarts_late = True, False

    def __init__(
        self,
        makers: Sequence[Maker],
        info_keys: InfoKeys,
        num_workers: int,
        *,
        timeout: float,
        start_method: str | None,
    ) -> None:
        self.num_envs = len(makers)
        shares = np.array_split(np.arange(len(makers)), num_workers)
        self._rows = {worker: slice(int(share[0]), int(share[-1]) + 1) for worker, share in enumerate(shares)}
        jobs = [partial(_serve, makers[rows], info_keys) for rows in self._rows.values()]
        self._workers = Supervisor(partial(Processes, jobs, start_method), "env worker", timeout)
        with self._workers:
            self.spaces = common_spaces(self._workers.gather())
            arrays = outcome_arrays(self.spaces[0], len(makers)) | allocate(self.spaces[1], ACTION, (len(makers),))
            block = SharedTensors.like({key: torch.from_numpy(array) for key, array in arrays.items()})
            self._action, self._outcome = _split(block, slice(None))
            self._workers.ask({worker: (block, rows) for worker, rows in self._rows.items()})
        self._step_all = dict.fromkeys(self._rows)

    def reset(self, seeds: Sequence[int] | None, options: Mapping[str, Any] | None) -> Arrays:
        self._workers.ask({i: ("reset", seeds and seeds[rows], options) for i, rows in self._rows.items()})
        return self._outcome

    def restart(self, ended: Array) -> Arrays:
        self._workers.ask({i: ("restart", ended[rows].tolist()) for i, rows in self._rows.items() if ended[rows].any()})
        return self._outcome

    def step(self, action: Arrays) -> Arrays:
        for key, array in action.items():
            self._action[key][...] = array
        self._workers.ask(self._step_all)
        return self._outcome

    def save(self) -> list[Any] | Unsaved:
        shares = self._workers.ask(dict.fromkeys(self._rows, ("save",)))
        unsaved = [share for share in shares if isinstance(share, Unsaved)]
        return unsaved[0] if unsaved else shares

    def load(self, state: list[Any]) -> None:
        self._workers.ask({worker: ("load", *share) for worker, share in enumerate(state)})

    def close(self) -> None:
        self._workers.close()


def _split(block: SharedTensors, rows: slice) -> tuple[Arrays, Arrays]:
    """The action's arrays, and the others."""
    outcome = {key: tensor.numpy()[rows] for key, tensor in block.tensors.items()}
    return {key: outcome.pop(key) for key in list(outcome) if key[:1] == ACTION}, outcome


def _serve(makers: Sequence[Maker], info_keys: InfoKeys, port: Port) -> None:
    seed_process(derive_seeds(None, 1)[0])
    with closing(LocalPool(makers, info_keys)) as pool:
        port.send(pool.spaces)
        action, outcome = _split(*port.receive())
        pool.use(outcome)
        port.send(None)
        while True:
            port.send(_answer(pool, action, port.receive()))


def _answer(pool: LocalPool, action: Arrays, request: Any) -> Any:
    match request:
        case None:
            pool.step(action)
        case ("restart", ended):
            pool.restart(np.array(ended))
        case ("reset", seeds, options):
            if seeds is not None:
                seed_process(derive_seeds(seeds[0], 1)[0])
            pool.reset(seeds, options)
        case ("save",):
            saved = pool.save()
            return saved if isinstance(saved, Unsaved) else (saved, process_state())
        case ("load", saved, generators):
            pool.load(saved)
            restore_process(generators)
    return None
