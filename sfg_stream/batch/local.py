"""Running jobs on this machine's cores."""

import os
import selectors
from collections.abc import Callable, Mapping
from typing import cast

from sfg_stream.batch.worker import Job, Outcomes, Worker


def run_locally(jobs: Mapping[str, Job], limit: int | None, stopped: Callable[[], bool]) -> Outcomes:
    """Runs `limit` jobs at once. The workers end with the generator."""
    limit = limit or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    waiting = list(reversed(list(jobs)))
    workers: set[Worker] = set()
    idle: list[Worker] = []
    try:
        with selectors.DefaultSelector() as busy:
            while (waiting or busy.get_map()) and not stopped():
                while waiting and len(busy.get_map()) < limit:
                    workers.add(worker := idle.pop() if idle else Worker())
                    worker.send(jobs[waiting[-1]])
                    busy.register(worker, selectors.EVENT_READ, waiting.pop())
                for ready, _ in busy.select(0.1):
                    worker = cast(Worker, ready.fileobj)
                    busy.unregister(worker)
                    outcome = worker.outcome()
                    if outcome.problem:
                        # A failure may leave a thread stuck or memory damaged, and the next input is not to blame.
                        workers.remove(worker)
                        worker.close()
                    else:
                        idle.append(worker)
                    yield ready.data, outcome
    finally:
        for worker in workers:
            worker.close()
