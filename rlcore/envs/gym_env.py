"""The user's handle on a batch of Gymnasium environments."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from gymnasium.vector import AutoresetMode
from tensordict import TensorDict

from rlcore.envs import saving
from rlcore.envs.acting import Actor, Policy, named_outputs, take_action
from rlcore.envs.backlog import fill
from rlcore.envs.info import InfoKeys
from rlcore.envs.keys import to_tensordict
from rlcore.envs.local_pool import LocalPool
from rlcore.envs.makers import Maker, resolve_makers
from rlcore.envs.pool import Pool
from rlcore.envs.process_pool import ProcessPool
from rlcore.envs.recording import Frames, Recorder
from rlcore.envs.spaces import Space
from rlcore.envs.stepper import Stepper
from rlcore.envs.transforms import Transform
from rlcore.envs.values import copy_of
from rlcore.envs.vector_kinds import Vector
from rlcore.envs.vector_pool import VectorPool

_OUT_OF_STEP = (
    "{} needs all envs at the same step, but this vector env spends a step on each reset; use rollout or a "
    "collector, make it in same-step mode, or pass partial_reset=True if it takes the reset_mask option"
)


class GymEnv:
    """`num_envs` Gymnasium envs stepped together, here or spread over `num_workers` processes.

    `env` is an id, a function that returns an env, or one such function per env. Each env resets by
    itself, and `next` always holds the observation that the action really led to. `observation_space`
    and `action_space` describe one env, after the transforms. A worker that is silent for `timeout`
    seconds raises `WorkerError`. `info_keys` gives a space for each entry of the env's `info` that is to
    be stored, and `info_defaults` a value for those that the env sometimes leaves out.
    """

    def __init__(
        self,
        env: str | Maker | Sequence[Maker],
        num_envs: int | None = None,
        *,
        num_workers: int = 0,
        seed: int | None = None,
        transforms: Sequence[Transform] = (),
        env_kwargs: Mapping[str, Any] | None = None,
        device: torch.device | str | int | None = None,
        timeout: float = 60.0,
        start_method: str | None = None,
        info_keys: Mapping[str, Space] | None = None,
        info_defaults: Mapping[str, Any] | None = None,
    ) -> None:
        makers = resolve_makers(env, num_envs, env_kwargs)
        if not 0 <= num_workers <= len(makers):
            raise ValueError(f"num_workers must be from 0 to the {len(makers)} envs, not {num_workers}")
        info = InfoKeys(info_keys, info_defaults)
        self._num_workers = num_workers
        pool = (
            ProcessPool(makers, info, num_workers, timeout=timeout, start_method=start_method)
            if num_workers
            else LocalPool(makers, info)
        )
        self._start(pool, seed, transforms, device, seed_envs=True)

    @classmethod
    def from_vector(
        cls,
        vector_env: Vector,
        *,
        seed: int | None = None,
        transforms: Sequence[Transform] = (),
        info_keys: Mapping[str, Space] | None = None,
        info_defaults: Mapping[str, Any] | None = None,
        device: torch.device | str | int | None = None,
        autoreset_mode: AutoresetMode | str | None = None,
        partial_reset: bool | None = None,
    ) -> Self:
        """Take over a Gymnasium vector env. If it returns tensors, they stay on their device.

        `autoreset_mode` is for an env that does not declare its own. `partial_reset` says whether it obeys
        the `reset_mask` option; by default only the envs known to do so are asked.
        """
        pool = VectorPool(vector_env, InfoKeys(info_keys, info_defaults), autoreset_mode, partial_reset)
        self = cls.__new__(cls)
        self._num_workers = 0
        self._start(pool, seed, transforms, device, seed_envs=seed is not None)
        return self

    def _start(
        self,
        pool: Pool,
        seed: int | None,
        transforms: Sequence[Transform],
        device: torch.device | str | int | None,
        *,
        seed_envs: bool,
    ) -> None:
        try:
            self.device = None if device is None else torch.device(device)
            self._stepper = Stepper(pool, transforms)
            self._stepper.seed(seed, envs_too=seed_envs)
        except BaseException:
            pool.close()
            raise
        self.num_envs, self.seed = pool.num_envs, seed
        self._recorder = Recorder(self._stepper)
        self.transforms = self._stepper.transforms
        self.observation_space: Space = self._stepper.layout.observed["observation"]
        self.action_space: Space = self._stepper.layout.action

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> TensorDict:
        """Start a new episode in every env and return `observe()`. A seed replays that seed's run.

        Each env gets `options` at this reset only.
        """
        if options is not None and "reset_mask" in options:
            raise ValueError("reset starts an episode in every env, so it takes no reset_mask")
        if seed is not None:
            self._stepper.seed(seed)
            self.seed = seed
        self._stepper.end_episodes(options=options)
        return self.observe()

    def observe(self) -> TensorDict:
        """What the next action answers, `[num_envs]`. After an episode's end, that is a first observation."""
        if self._stepper.waiting is not None or self._stepper.backlog:
            raise RuntimeError(_OUT_OF_STEP.format("observe"))
        observed = {key: torch.as_tensor(copy_of(value)) for key, value in self._stepper.observe().items()}
        return to_tensordict(observed, (self.num_envs,), self.device)

    def step(self, action: Any) -> TensorDict:
        """One whole transition, `[num_envs]`, for a batched action or a mapping that holds "action"."""
        leaves, pool = self._stepper.action_leaves, self._stepper.pool
        if pool.restarts_late and self.num_envs > 1:
            raise RuntimeError(_OUT_OF_STEP.format("step"))
        self._stepper.observe()  # A pool learns its device at its first reset.
        values = take_action(named_outputs(action, leaves), leaves, self.num_envs, pool.device)
        self._stepper.action_range.check(values)
        frames = fill(self._stepper, 1, lambda count: self._recorder.record(count, lambda _: values))
        step = {key: tensor.select(1, 0) for key, tensor in frames.tensors.items()}
        return Frames(step, frames.homes).deliver(self.device)

    def rollout(self, steps: int, policy: Policy | None = None, *, reset: bool = True) -> TensorDict:
        """`steps` steps of every env, `[num_envs, steps]`. No policy means random actions.

        It starts new episodes, or with `reset=False` goes on from the last step.
        """
        if steps < 1:
            raise ValueError(f"steps must be at least 1, not {steps}")
        stepper = self._stepper
        actor = None if policy is None else Actor(policy, stepper, self.device)
        if reset:
            stepper.end_episodes(keep_unplayed=True)
        elif stepper.is_ahead_under_another([policy]):
            raise ValueError("some envs have run ahead under another policy; go on with that one, or pass reset=True")
        stepper.hand_to([policy])  # In a list, since no policy is a choice too.
        frames = fill(stepper, steps, lambda count: self._recorder.record(count, actor))
        if not (stepper.backlog or stepper.policy_state):
            stepper.player = None
        return frames.deliver(self.device)

    def state_dict(self) -> dict[str, Any]:
        """The simulators, the transforms, the random streams and a recurrent policy's state."""
        return saving.save_stepper(self._stepper, self._describe())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from where an env made in the same way stood. It unpickles, so load only what you trust.

        If the simulator could not be saved, this warns and new episodes start.
        """
        saving.check_state(state, self._describe())
        saving.warn_if_unsaved(state)
        saving.load_stepper(self._stepper, state)

    def _describe(self) -> str:
        if self._stepper.closed:
            raise RuntimeError("the env is closed")
        return saving.describe(self._stepper, self._num_workers)

    def close(self) -> None:
        """Close the envs and stop the workers. Closing twice is harmless."""
        self._stepper.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
