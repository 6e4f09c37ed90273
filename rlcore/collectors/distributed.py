"""Collection across machines, on `torch.distributed`."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import torch.distributed as dist
from tensordict import TensorDictBase
from torch import nn

from rlcore.collectors.devices import DeviceArgument
from rlcore.collectors.gatherer import EnvMaker
from rlcore.collectors.modes import Interaction, PolicyMode
from rlcore.collectors.ranks import RankLinks, RankPort
from rlcore.collectors.remote import RemoteCollector
from rlcore.collectors.schemes import WeightScheme, distributed_scheme
from rlcore.collectors.weights import Weights
from rlcore.collectors.worker import Worker
from rlcore.envs.acting import Policy
from rlcore.envs.workers.supervisor import Supervisor

# Workers wait for as long as the learner learns.
_NO_LIMIT = timedelta(days=365)


class DistributedCollector(RemoteCollector):
    """`SyncCollector` for a script that `torchrun` starts on every rank.

    Rank 0 is the learner, and worker i is rank i + 1. On a worker the constructor collects until the
    learner closes; the collector is then empty, so the same loop runs on every rank. Workers start from
    rank 0's weights. Without a process group, it starts one from torchrun's variables.
    """

    _shares_memory = False

    def __init__(
        self,
        make_env: EnvMaker | Sequence[EnvMaker],
        policy: Policy | None = None,
        *,
        frames_per_batch: int,
        total_frames: int | None = None,
        random_frames: int = 0,
        seed: int | None = None,
        models: Mapping[str, nn.Module] | None = None,
        weight_scheme: WeightScheme | None = None,
        device: DeviceArgument = None,
        policy_device: DeviceArgument = None,
        env_device: DeviceArgument = None,
        storing_device: DeviceArgument = None,
        timeout: float = 60.0,
        policy_mode: PolicyMode = None,
        interaction_type: Interaction = "random",
    ) -> None:
        if not dist.is_initialized():
            if "RANK" not in os.environ:
                raise RuntimeError(
                    "DistributedCollector needs a process group; start the script with "
                    "`torchrun --nproc-per-node 3 script.py`, or call init_process_group first"
                )
            dist.init_process_group("gloo")
        if dist.get_world_size() < 2:
            raise ValueError("DistributedCollector needs at least 2 ranks: the learner and a worker")
        self.is_learner = dist.get_rank() == 0
        # A group of its own keeps these messages apart from the script's, whatever backend that uses.
        self._group: dist.ProcessGroup = dist.new_group(backend="gloo", timeout=_NO_LIMIT)
        super().__init__(
            make_env,
            policy,
            num_workers=dist.get_world_size() - 1,
            frames_per_batch=frames_per_batch,
            total_frames=total_frames,
            random_frames=random_frames,
            policy_mode=policy_mode,
            interaction_type=interaction_type,
            seed=seed,
            models=models,
            weight_scheme=weight_scheme or distributed_scheme(self._group),
            device=device,
            policy_device=policy_device,
            env_device=env_device,
            storing_device=storing_device,
            timeout=timeout,
        )

    def state_dict(self) -> dict[str, Any]:
        """Every worker's state on the learner, and nothing on the other ranks."""
        return super().state_dict() if self.is_learner else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self.is_learner:
            super().load_state_dict(state)

    def _launch(self, jobs: list[Worker], timeout: float, start_method: str | None) -> None:
        if self.is_learner:
            self._introduce(Supervisor(partial(RankLinks, self._group), "collector worker", timeout))
        else:
            RankPort(self._group, timeout).run(jobs[dist.get_rank() - 1])

    def _collect(self) -> TensorDictBase:
        if not self.is_learner:
            raise StopIteration
        return super()._collect()

    def _send(self, weights: Weights, version: int, workers: list[int]) -> None:
        if self.is_learner:
            super()._send(weights, version, workers)

    def _stop(self) -> None:
        if self.is_learner:
            super()._stop()
        with contextlib.suppress(ValueError):  # The script may have destroyed every group already.
            dist.destroy_process_group(self._group)
