"""Collection by worker processes on this machine."""

from functools import partial

from tensordict import TensorDictBase

from rlcore.collectors.remote import RemoteCollector
from rlcore.collectors.worker import Worker
from rlcore.envs.workers.processes import Processes
from rlcore.envs.workers.supervisor import Supervisor


class _ProcessCollector(RemoteCollector):
    def _launch(self, jobs: list[Worker], timeout: float, start_method: str | None) -> None:
        used = [device for each in self._devices for device in (each.policy, each.env) if device]
        if start_method is None and any(device.type not in ("cpu", "meta") for device in used):
            start_method = "spawn"
        self._introduce(Supervisor(partial(Processes, jobs, start_method), "collector worker", timeout))


class SyncCollector(_ProcessCollector):
    """Every worker adds its envs' rows to each batch, `[all envs, time]`, and rests between batches.

    Each builds its env with `make_env` and acts with a copy of `policy`. One that makes no progress
    for `timeout` seconds raises `WorkerError`. The other arguments are `Collector`'s.
    """


class AsyncCollector(_ProcessCollector):
    """Each batch, `[one worker's envs, time]`, comes from whichever worker finished first.

    Workers go on while the caller learns, at most one batch ahead each, and take up new weights in the
    middle of a batch. So read `policy_version` frame by frame. The arguments are `SyncCollector`'s.
    """

    def _plan(self, num_envs: list[int]) -> list[int]:
        return [self._steps_per_batch(count) for count in num_envs]

    def _collect(self) -> TensorDictBase:
        with self._workers:
            self._keep_busy(self.frames)
            self._take_replies(wait=False)
            while not self._finished:
                self._take_replies(wait=True)
            worker, frames = self._finished.popleft()
            batch = self._own(worker, frames)
            self._busy -= {worker}
            self._keep_busy(self.frames + self.frames_per_batch)
        return batch

    def _keep_busy(self, returned: int) -> None:
        for worker, request in self._requests.items():
            promised = returned + len(self._busy) * self.frames_per_batch
            if worker not in self._busy and (self.total_frames is None or promised < self.total_frames):
                self._workers.post(worker, request)
                self._busy |= {worker}
