"""The learner's side of any collector with workers, however they are reached."""

from abc import abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from tensordict import LazyStackedTensorDict, TensorDictBase
from torch import nn

from rlcore._copying import independent_copy
from rlcore.collectors.base import BaseCollector
from rlcore.collectors.devices import DeviceArgument, resolve_devices
from rlcore.collectors.gatherer import EnvMaker
from rlcore.collectors.modes import Interaction, PolicyMode
from rlcore.collectors.schemes import WeightScheme, shared_memory_scheme
from rlcore.collectors.weights import Weights
from rlcore.collectors.worker import Collect, Load, Save, SharedFrames, Start, Update, Worker
from rlcore.envs.acting import Policy, device_of, module_of
from rlcore.envs.local_pool import common_spaces
from rlcore.envs.recording import Frames
from rlcore.envs.saving import on_cpu
from rlcore.envs.seeding import derive_seeds
from rlcore.envs.workers.supervisor import Supervisor


class RemoteCollector(BaseCollector):
    """A batch is a share from every worker, unless a subclass overrides `_plan` and `_collect`."""

    _shares_memory = True
    _busy: frozenset[int] = frozenset()
    """The workers that were asked for a batch which has not been returned yet."""

    def __init__(
        self,
        make_env: EnvMaker | Sequence[EnvMaker],
        policy: Policy | None = None,
        *,
        num_workers: int | None = None,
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
        start_method: str | None = None,
        policy_mode: PolicyMode = None,
        interaction_type: Interaction = "random",
    ) -> None:
        makers = _one_per_worker(make_env, num_workers)
        super().__init__(
            policy,
            models,
            num_workers=len(makers),
            frames_per_batch=frames_per_batch,
            total_frames=total_frames,
            random_frames=random_frames,
            policy_mode=policy_mode,
            interaction_type=interaction_type,
        )
        derive_seeds(seed, 0)  # A bad seed is the caller's error, not a worker's.
        self._devices = resolve_devices(
            len(makers),
            device=device,
            policy_device=policy_device,
            env_device=env_device,
            storing_device=storing_device,
        )
        # A worker that unpickled a tensor on a GPU would open that GPU, whichever device it is meant to use.
        models_here = {name: None if _away(model) else model for name, model in self._models.items()}
        if policy is not None and (home := _away(module_of(policy))):
            self._devices = [replace(each, policy=each.policy or home) for each in self._devices]
            policy = _copy_on_cpu(policy)
        scheme = weight_scheme or shared_memory_scheme()
        self._sender = scheme.sender
        self._finished: deque[tuple[int, Frames]] = deque()
        jobs = [
            Worker(
                make_env=maker,
                policy=policy,
                models=models_here,
                receiver=scheme.receiver,
                devices=self._devices[index],
                modes=self._modes,
                index=index,
                count=len(makers),
                seed=seed,
                timeout=timeout,
                shares_memory=self._shares_memory,
            )
            for index, maker in enumerate(makers)
        ]
        self._launch(jobs, timeout, start_method)

    @abstractmethod
    def _launch(self, jobs: list[Worker], timeout: float, start_method: str | None) -> None:
        """Get the jobs running, and call `_introduce`."""

    def _introduce(self, workers: Supervisor) -> None:
        self._workers = workers
        with self._workers:
            layouts, descriptions = zip(*self._workers.gather(), strict=True)
            self._descriptions = list(descriptions)
            common_spaces([(layout.observed, layout.action) for layout in layouts])
            num_envs = [layout.num_envs for layout in layouts]
            self._requests = {worker: Collect(steps) for worker, steps in enumerate(self._plan(num_envs))}
            start = Start(self._first_weights(), self._random_steps(sum(num_envs)))
            self._workers.ask(dict.fromkeys(self._requests, start))

    def _plan(self, num_envs: list[int]) -> list[int]:
        """How many steps each worker takes for one batch."""
        return [self._steps_per_batch(sum(num_envs))] * len(num_envs)

    def _collect(self) -> TensorDictBase:
        shares = [_frames(reply) for reply in self._workers.ask(self._requests)]
        first, storing = shares[0], self._devices[0].storing
        if all(
            devices.storing == storing and (storing or share.homes == first.homes)
            for devices, share in zip(self._devices, shares, strict=True)
        ):
            joined = {key: torch.cat([share.tensors[key] for share in shares]) for key in first.tensors}
            return Frames(joined, first.homes).deliver(storing)
        # One tensor cannot lie on two devices, so each env keeps its own.
        parts = [self._own(worker, share).clear_device_() for worker, share in enumerate(shares)]
        return LazyStackedTensorDict(*(row for part in parts for row in part.unbind(0)), stack_dim=0)

    def _send(self, weights: Weights, version: int, workers: list[int]) -> None:
        with self._workers:
            self._take_replies(wait=False)
        update = Update(version, self._sender.send(weights, workers))
        with self._workers:
            for worker in workers:
                self._workers.post(worker, update)
            loaded = 0
            while loaded < len(workers):
                loaded += self._take_replies(wait=True)

    def _save(self) -> dict[str, Any]:
        self._come_to_rest()
        finished = [
            (worker, on_cpu(frames.tensors), {key: str(home) for key, home in frames.homes.items()})
            for worker, frames in self._finished
        ]
        return {"workers": self._workers.ask(dict.fromkeys(self._requests, Save())), "finished": finished}

    def _load(self, state: Mapping[str, Any]) -> None:
        self._come_to_rest()
        self._workers.ask({worker: Load(saved) for worker, saved in enumerate(state["workers"])})
        self._finished = deque(
            (worker, Frames(on_cpu(tensors), {key: torch.device(home) for key, home in homes.items()}))
            for worker, tensors, homes in state["finished"]
        )
        self._busy = frozenset(worker for worker, _ in self._finished)

    def _come_to_rest(self) -> None:
        with self._workers:
            while len(self._finished) < len(self._busy):
                self._take_replies(wait=True)

    def _stop(self) -> None:
        self._workers.close()
        self._finished.clear()

    def _take_replies(self, *, wait: bool) -> int:
        """Queue the batches that have come, and count the acknowledgements."""
        replies = self._workers.replies(wait=wait)
        self._finished.extend((worker, _frames(reply)) for worker, reply in replies if reply is not None)
        return sum(reply is None for _, reply in replies)

    def _own(self, worker: int, frames: Frames) -> TensorDictBase:
        copies = {key: tensor.clone() for key, tensor in frames.tensors.items()}
        return Frames(copies, frames.homes).deliver(self._devices[worker].storing)


def _away(module: nn.Module | None) -> torch.device | None:
    """The module's device, if that is not the CPU."""
    device = device_of(module)
    return None if device is None or device.type == "cpu" else device


def _copy_on_cpu(policy: Policy) -> Policy:
    policy = independent_copy(policy)
    if (module := module_of(policy)) is not None:
        module.cpu()
    return policy


def _frames(reply: Frames | SharedFrames) -> Frames:
    return reply if isinstance(reply, Frames) else Frames(reply.block.tensors, reply.homes)


def _one_per_worker(make_env: EnvMaker | Sequence[EnvMaker], num_workers: int | None) -> list[EnvMaker]:
    if callable(make_env):
        if num_workers is None or num_workers < 1:
            raise ValueError(f"num_workers must be at least 1, not {num_workers}")
        return [make_env] * num_workers
    if not isinstance(make_env, Sequence) or not all(map(callable, make_env)):
        raise TypeError(
            "each worker builds its own env, so make_env must be a function or one function per worker, "
            f"not {type(make_env).__name__}"
        )
    if num_workers not in (None, len(make_env)):
        raise ValueError(f"make_env has {len(make_env)} functions for {num_workers} workers")
    return list(make_env)
