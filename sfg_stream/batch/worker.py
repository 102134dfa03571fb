"""A process that labels one input after another, so that a crash costs only the input that caused it."""

import logging
import os
import queue
import signal
import tempfile
import threading
from collections.abc import Generator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from sfg_stream.config import Config
from sfg_stream.errors import InputError, SfgError, describe
from sfg_stream.runtime.worker_process import Parent, WorkerProcess, describe_exit

if TYPE_CHECKING:
    from sfg_stream.runtime.launcher import Report


@dataclass(frozen=True)
class Job:
    config: Config
    """With one source, and `out` set."""
    folder: str
    """What the config's relative paths start from."""
    version: str


@dataclass(frozen=True)
class Outcome:
    frames: int = 0
    problem: str | None = None
    incomplete: bool = False
    """Despite the problem, the labels of all that could be read were written."""
    interrupted: bool = False
    """The worker was ended from outside, as when its host shuts down, so the input may not be to blame."""


Outcomes = Generator[tuple[str, Outcome], None, None]
"""Each job's key and outcome, as it ends."""


class Worker(WorkerProcess):
    """The parent's end of the process. Each `Job` that is sent to it has one outcome."""

    def __init__(self) -> None:
        # A killed process can't remove its temporary files, so it gets a folder that we can.
        self._scratch = tempfile.TemporaryDirectory(prefix="sfg-")
        super().__init__(__name__, environment={"TMPDIR": self._scratch.name})

    def outcome(self) -> Outcome:
        if outcome := self.receive():
            return outcome
        status = self.wait()
        from_outside = -status in (signal.SIGTERM, signal.SIGKILL)
        return Outcome(problem=f"its worker died ({describe_exit(status)})", interrupted=from_outside)

    def close(self) -> None:
        super().close()
        self._scratch.cleanup()


class _FirstWarning(logging.Handler):
    """Keeps what the graph said of an input. Printed as it came, nobody could tell which input that was."""

    text: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        self.text = self.text or record.getMessage()


def _label(job: Job, warning: _FirstWarning) -> Outcome:
    if job.version != version("sfg-stream"):
        raise SfgError(f"its worker has sfg-stream {version('sfg-stream')}, not {job.version}")
    if not Path(str(job.config.out)).parent.is_dir():
        raise SfgError("its worker can't see --out-dir; every host needs it and the inputs at the same paths")
    # A cluster's hosts may lack the folder, and then need absolute paths.
    with suppress(OSError):
        os.chdir(job.folder)
    report = _launch(job.config)
    if report.stop_signal:
        return Outcome(problem=f"its worker was stopped (signal {report.stop_signal})", interrupted=True)
    frames = sum(node.frames for node in report.of_kind("ingest"))
    if not frames:
        raise InputError(warning.text or "it holds no frames")
    if errors := sum(node.errors for node in report.nodes.values()):
        cause = warning.text or "some of it could not be read"
        return Outcome(frames, cause + (f" (and {errors - 1:,} more)" if errors > 1 else ""), incomplete=True)
    return Outcome(frames)


def _launch(config: Config) -> "Report":
    from sfg_stream.recording.format import is_recording
    from sfg_stream.recording.rerun import rerun_config
    from sfg_stream.runtime.graph import Graph
    from sfg_stream.runtime.launcher import launch

    (uri,) = (str(source.uri) for source in config.sources.values())
    with rerun_config(config, uri) if is_recording(uri) else nullcontext(config) as fitted:
        if any(Graph(fitted).live.values()):
            raise InputError("it is a live source, which has no end")
        return launch(fitted)


def _follow_parent(parent: Parent, jobs: queue.SimpleQueue[Job]) -> None:
    """In a thread, so that the worker ends with its parent even in the middle of a job."""
    for job in parent.orders():
        jobs.put(job)
    os._exit(0)


def main(parent: Parent) -> None:
    warning = _FirstWarning(logging.WARNING)
    logging.basicConfig(handlers=[warning])
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_follow_parent, args=(parent, jobs), daemon=True).start()
    while job := jobs.get():
        warning.text = None
        try:
            parent.answer(_label(job, warning))
        except Exception as error:
            parent.answer(Outcome(problem=describe(error)))
