"""Running jobs on a Ray cluster."""

import logging
import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sfg_stream.batch.worker import Job, Outcome, Outcomes, Worker
from sfg_stream.config.loading import PRESET_FOLDER
from sfg_stream.errors import InputError, describe

_CONNECT_SECONDS = 5
_RETRIES = 3


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Joins a running cluster, and never starts one."""
    # Under `uv run`, Ray would upload the working folder, and build an environment from it on each host.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    # Ray would take seven minutes to miss a host that vanishes. Its servers refuse more than a ping a minute.
    os.environ.setdefault("RAY_grpc_client_keepalive_time_ms", "70000")
    os.environ.setdefault("RAY_grpc_client_keepalive_timeout_ms", "30000")
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray: install sfg-stream with its 'ray' extra") from None
    folder = Path.cwd()
    try:
        if address != "auto":
            _knock(address)
        # Ray puts the working folder first on its workers' import path, where a user's yaml.py would shadow ours.
        # This one has no modules, and nothing of the user's that a hook of Ray's could upload.
        os.chdir(PRESET_FOLDER)
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"can't join the Ray cluster at {address}: {describe(error)}") from None
    finally:
        os.chdir(folder)
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray would try a wrong address for many minutes."""
    place = re.fullmatch(r"(?:ray://)?\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not place or int(place[2]) > 65535:
        raise ValueError("give HOST:PORT, or auto")
    socket.create_connection((place[1], int(place[2])), _CONNECT_SECONDS).close()


def run_on_cluster(jobs: Mapping[str, Job], limit: int | None, stopped: Callable[[], bool]) -> Outcomes:
    """As `run_locally`, while `connected`. Leaving the cluster ends the tasks."""
    import ray

    task = ray.remote(num_cpus=1, max_retries=_RETRIES, retry_exceptions=True)(_label)
    waiting = list(reversed(list(jobs)))
    running: dict[Any, str] = {}
    while (waiting or running) and not stopped():
        # Twice the cores keeps them busy and shows an autoscaler that there is more to do.
        while waiting and len(running) < (limit or 2 * max(1, ray.cluster_resources().get("CPU", 0))):
            key = waiting.pop()
            running[task.remote(jobs[key])] = key
        for ended in ray.wait(list(running), timeout=0.2)[0]:
            try:
                outcome = ray.get(ended)
            except ray.exceptions.RayError as error:
                outcome = Outcome(problem=f"Ray: {describe(getattr(error, 'cause', error))}")
            yield running.pop(ended), outcome


def _label(job: Job) -> Outcome:
    # A host that was given up may only be cut off, and still be writing. It keeps the old file, which has no name.
    Path(str(job.config.out)).unlink(missing_ok=True)
    with closing(Worker()) as worker:
        worker.send(job)
        outcome = worker.outcome()
    if outcome.interrupted:
        raise InterruptedError(outcome.problem)
    return outcome
