"""What all collectors share: iteration, the frame budget and the meaning of a weight update."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Self

from tensordict import TensorDictBase
from torch import nn
from torch.nn.parameter import is_lazy

from rlcore.collectors.modes import Interaction, PolicyMode, resolve_modes
from rlcore.collectors.weights import Source, Weights, read_weights, tensors_of
from rlcore.envs.acting import Policy, module_of
from rlcore.envs.saving import check_state, warn_if_unsaved

_STATE_FORMAT = 1


class BaseCollector(ABC):
    """An iterator of batches `[envs, time]`, each of which belongs to the caller."""

    _has_workers = True
    _descriptions: list[str]
    """Of each worker's env, for telling whether a saved state fits."""

    def __init__(
        self,
        policy: Policy | None,
        models: Mapping[str, nn.Module] | None,
        *,
        num_workers: int,
        frames_per_batch: int,
        total_frames: int | None,
        random_frames: int,
        policy_mode: PolicyMode,
        interaction_type: Interaction,
    ) -> None:
        for name, value, least in (
            ("num_workers", num_workers, 1),
            ("frames_per_batch", frames_per_batch, 1),
            ("total_frames", total_frames or 0, 0),
            ("random_frames", random_frames, 0),
        ):
            if value < least or value % 1:
                raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
        self._models = dict(models or {})
        for name, model in self._models.items():
            if name == "policy" or not isinstance(model, nn.Module):
                raise ValueError(f"models maps names other than 'policy' to modules; {name!r} does not")
        if (module := module_of(policy)) is not None:
            self._models["policy"] = module
        self._modes = resolve_modes(module, policy_mode, interaction_type)
        self._hides_weights = policy is not None and (module is None or not tensors_of(module))
        self.num_workers, self.frames_per_batch = num_workers, int(frames_per_batch)
        self.total_frames, self._random_frames = total_frames, int(random_frames)
        self.frames = 0
        """How many frames have been returned."""
        self.policy_version = 0
        """How many weight updates have been made."""
        self._closed = False

    def update_weights(self, source: Source = None, *, worker_ids: Iterable[int] | None = None) -> int:
        """Send parameters and buffers to all workers, or to `worker_ids`, and return the new version.

        `source` is a module, a state dict or a TensorDict for the policy; a mapping from model names to
        those; or nothing, for the policy and `models` as they are now. Every step that a chosen worker
        takes after this call uses the whole update.
        """
        self._require_open()
        everyone = range(self.num_workers)
        chosen = sorted(set(map(operator.index, everyone if worker_ids is None else worker_ids)))
        if any(worker not in everyone for worker in chosen):
            raise ValueError(f"worker_ids must be from 0 to {self.num_workers - 1}, not {chosen}")
        if source is None and self._hides_weights and self._has_workers:
            raise TypeError(
                "the policy is not an nn.Module with parameters or buffers, so the workers would keep any "
                "weights that it uses; make its networks submodules, or name the models to update"
            )
        weights = read_weights(source, self._models)
        if chosen:
            self._send(weights, self.policy_version + 1, chosen)
            self.policy_version += 1
        return self.policy_version

    def state_dict(self) -> dict[str, Any]:
        """All that the coming batches depend on: counters, envs, acting weights, recurrent state and random streams."""
        self._require_open()
        counters = {"frames": self.frames, "policy_version": self.policy_version}
        return {"format": _STATE_FORMAT, "kind": self._kind(), **counters, **self._save()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from where a collector made in the same way stood. It unpickles, so load only what you trust.

        The learner's own modules are not changed.
        """
        self._require_open()
        if not isinstance(state, Mapping) or state.get("format") != _STATE_FORMAT or "workers" not in state:
            raise ValueError("this is not what a collector's state_dict returns, or a later release wrote it")
        if state["kind"] != self._kind():
            raise ValueError(f"the state is for {state['kind']}, not {self._kind()}")
        for worker, description in zip(state["workers"], self._descriptions, strict=True):
            check_state(worker["env"], description)
            if worker["policy"] or "policy" in self._first_weights():
                read_weights({"policy": worker["policy"]}, self._models)
        for worker in state["workers"]:
            warn_if_unsaved(worker["env"])
        self._load(state)
        self.frames, self.policy_version = state["frames"], state["policy_version"]

    def close(self) -> None:
        """Close the envs and stop the workers. Closing twice is harmless."""
        if not self._closed:
            self._closed = True
            self._stop()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> TensorDictBase:
        self._require_open()
        if self.total_frames is not None and self.frames >= self.total_frames:
            raise StopIteration
        batch = self._collect()
        self.frames += self.frames_per_batch
        return batch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @abstractmethod
    def _collect(self) -> TensorDictBase: ...

    @abstractmethod
    def _send(self, weights: Weights, version: int, workers: list[int]) -> None: ...

    @abstractmethod
    def _save(self) -> dict[str, Any]:
        """Holds "workers", a `Gatherer`'s state for each."""

    @abstractmethod
    def _load(self, state: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    def _kind(self) -> str:
        return f"{type(self).__name__}(num_workers={self.num_workers}, frames_per_batch={self.frames_per_batch})"

    def _first_weights(self) -> Weights:
        """Version 0: every model that has its values already."""
        ready = {n: m for n, m in self._models.items() if not any(map(is_lazy, tensors_of(m).values()))}
        return read_weights(None, ready)

    def _steps_per_batch(self, num_envs: int) -> int:
        steps, left_over = divmod(self.frames_per_batch, num_envs)
        if left_over:
            raise ValueError(
                f"frames_per_batch={self.frames_per_batch} cannot be shared equally among {num_envs} envs; "
                f"try {(steps + 1) * num_envs}"
            )
        return steps

    def _random_steps(self, num_envs: int) -> int:
        return -(-self._random_frames // num_envs)

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError("the collector is closed")
