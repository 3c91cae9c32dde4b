"""Independent shards of work, done here or spread over a Ray cluster, with the same results.

The cluster's machines must see the model folder and the cache at the same paths.
"""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, redirect_stdout
from types import ModuleType
from typing import Any, Generic, TypeVar
from uuid import uuid4

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import optional_library
from adnn_torch.base.progress import log
from adnn_torch.base.version import package_digest

State = TypeVar("State")
Job = TypeVar("Job")
Result = TypeVar("Result")

_RETRIES = 5
_JOBS_AHEAD_PER_CPU = 2  # more than can run, as an autoscaler grows a cluster whose tasks wait
_POLL_SECONDS = 1.0
_worker_state: dict[str, Any] = {}  # in a worker: the last state that it unpacked


class Cluster(Generic[State]):
    """The Ray cluster at `address`, or this process if there is none.

    Every job gets `state`, which is sent once. Each reserves a CPU, and a `gpu` if that is asked.
    """

    def __init__(self, address: str | None, state: State, gpu: bool = False) -> None:
        self.address, self.state, self.gpu = address, state, gpu
        self._cleanup = ExitStack()

    def __enter__(self) -> Cluster[State]:
        if not self.address:
            return self
        ray = _ray()
        with ExitStack() as stack:
            # Ray announces a worker's death on standard output, where the translations go.
            stack.enter_context(redirect_stdout(sys.stderr))
            if not ray.is_initialized():
                try:
                    ray.init(self.address, log_to_driver=False, logging_level="ERROR")
                except (ConnectionError, ValueError) as error:
                    raise InputError(
                        f"no Ray cluster at {self.address} ({error}); start it first."
                    ) from None
                stack.callback(ray.shutdown)
            # An autoscaler adds nodes only for tasks that are waiting, so this is no refusal.
            if self.gpu and not ray.cluster_resources().get("GPU"):
                log.warning(
                    f"the cluster at {self.address} has no GPU yet, so the work waits for one; "
                    "unless it scales itself, add a node that has one, or use device=cpu."
                )
            self._key, self._shared = uuid4().hex, ray.put((self.state, package_digest()))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def map(self, work: Callable[[State, Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in the order of the jobs. A job whose worker dies is run again elsewhere."""
        if not self.address:
            yield from (work(self.state, job) for job in jobs)
            return
        ray = _ray()
        # By default a GPU's worker ends after each task, and the next would unpack the state again.
        task = ray.remote(max_retries=_RETRIES, num_gpus=int(self.gpu), max_calls=0)(_run)
        pending: deque[Any] = deque()
        for job in jobs:
            # In a list, the reference is not fetched for workers that have the state already.
            pending.append(task.remote(work, self._key, [self._shared], job))
            # Nodes come and go, even while the oldest job is still running.
            while len(pending) > _JOBS_AHEAD_PER_CPU * (ray.cluster_resources().get("CPU") or 1):
                if ray.wait([pending[0]], timeout=_POLL_SECONDS)[0]:
                    yield ray.get(pending.popleft())
        yield from map(ray.get, pending)


def _run(work: Callable[[Any, Job], Result], key: str, state: list[Any], job: Job) -> Result:
    if key not in _worker_state:
        _worker_state.clear()
        unpacked, code = _ray().get(state[0])
        _require_same_code(code)
        _worker_state[key] = unpacked
    return work(_worker_state[key], job)


def _require_same_code(expected: str | None) -> None:
    """A worker loads its own copy of the package, and its results pass for those of the run's."""
    if expected is None or package_digest() != expected:
        raise InputError(
            "a worker of the cluster has another version of adnn-torch, or it has changed since "
            "the start; install the same code on every node, restart the cluster, and run the "
            "same command again."
        )


def _ray() -> ModuleType:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    return optional_library("ray", "ray")
