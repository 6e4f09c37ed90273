"""What a collector's worker is asked, and how it answers."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from rlcore.collectors.devices import Devices
from rlcore.collectors.gatherer import EnvMaker, Gatherer, build_env
from rlcore.collectors.modes import Modes
from rlcore.collectors.schemes import WeightReceiver
from rlcore.collectors.weights import Weights
from rlcore.envs.acting import Policy
from rlcore.envs.keys import Key, Tensors
from rlcore.envs.saving import packed, unpacked
from rlcore.envs.seeding import derive_seeds, process_state, restore_process, seed_process
from rlcore.envs.workers.shared import SharedTensors, fields_of
from rlcore.envs.workers.supervisor import Heartbeat, Port


@dataclass(frozen=True)
class Start:
    weights: Weights
    random_steps: int


@dataclass(frozen=True)
class Collect:
    steps: int


@dataclass(frozen=True)
class Update:
    version: int
    ticket: Any


@dataclass(frozen=True)
class Save:
    pass


@dataclass(frozen=True)
class Load:
    state: Mapping[str, Any]


@dataclass(frozen=True)
class SharedFrames:
    """`Frames` in a block that the worker overwrites when it is next asked to collect."""

    block: SharedTensors
    homes: dict[Key, torch.device]


@dataclass(frozen=True)
class Worker:
    """Its first reply is its env's `Layout` and description.

    It answers `Collect` with frames, `Save` with its state, and the rest with None.
    """

    make_env: EnvMaker
    policy: Policy | None
    models: Mapping[str, nn.Module | None]
    receiver: WeightReceiver
    devices: Devices
    modes: Modes
    index: int
    count: int
    seed: int | None
    timeout: float
    shares_memory: bool

    def __call__(self, port: Port) -> None:
        seed_process(self._own_seed(self.seed))
        with build_env(self.make_env) as env:
            # Every worker runs the same `make_env`, so its seed alone would give them all one stream.
            seed = self._own_seed(env.seed if self.seed is None else self.seed)
            seed_process(seed)
            gatherer = Gatherer(
                env, self.policy, self.models, self.devices, self.modes, index=self.index, count=self.count
            )
            port.send((gatherer.layout, gatherer.description))
            start: Start = port.receive()
            gatherer.load(start.weights, 0)
            gatherer.random_steps = start.random_steps
            env.reset(seed=seed)
            port.send(None)
            self._serve(gatherer, port)

    def _own_seed(self, seed: int | None) -> int:
        return derive_seeds(seed, self.count)[self.index]

    def _serve(self, gatherer: Gatherer, port: Port) -> None:
        last_word = 0.0

        def apply(update: Update) -> None:
            gatherer.load(self.receiver.receive(update.ticket), update.version)
            port.send(None)

        def between_steps() -> None:
            nonlocal last_word
            if port.poll():
                apply(port.receive())
            if (now := time.monotonic()) - last_word > self.timeout / 10:
                last_word = now
                port.send(Heartbeat())

        block: SharedTensors | None = None
        while True:
            request = port.receive()
            if isinstance(request, Update):
                apply(request)
            elif isinstance(request, Save):
                port.send(gatherer.state_dict() | {"generators": packed(process_state())})
            elif isinstance(request, Load):
                gatherer.load_state_dict(request.state)
                restore_process(unpacked(request.state["generators"]))
                port.send(None)
            else:
                last_word = time.monotonic()
                into = block.tensors if block else None
                frames = gatherer.collect(request.steps, between_steps=between_steps, into=into)
                if self.shares_memory:
                    block = _share(frames.tensors, block)
                port.send(frames if block is None else SharedFrames(block, frames.homes))


def _share(tensors: Tensors, block: SharedTensors | None) -> SharedTensors:
    """`tensors` in `block`, or in a new one if they do not fit that."""
    if block is None or block.fields != fields_of(tensors):
        block = SharedTensors.like(tensors)
    block.write(tensors)
    return block
