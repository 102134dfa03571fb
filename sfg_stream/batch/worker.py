"""A process that labels one input after another, so that a crash costs only the input that caused it.

Each `Job` is a line on its standard input and each `Outcome` a line on its standard output. It ends with its input,
so it never outlives its parent.
"""

import logging
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import msgspec

from sfg_stream.config import Config
from sfg_stream.errors import InputError, SfgError, describe
from sfg_stream.runtime.process_setup import configure_libraries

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


Outcomes = Generator[tuple[str, Outcome], None, None]
"""Each job's key and outcome, as it ends."""


class Worker:
    """The parent's end of the process."""

    def __init__(self) -> None:
        # A killed process can't remove its temporary files, so it gets a folder that we can.
        self._scratch = tempfile.TemporaryDirectory(prefix="sfg-")
        # In its own session, Ctrl-C reaches only the parent.
        self._process = subprocess.Popen(
            [sys.executable, "-m", "sfg_stream.batch.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"TMPDIR": self._scratch.name},
            start_new_session=True,
        )
        self._jobs, self._outcomes = cast(BinaryIO, self._process.stdin), cast(BinaryIO, self._process.stdout)

    def fileno(self) -> int:
        """Readable once the job has ended."""
        return self._outcomes.fileno()

    def start(self, job: Job) -> None:
        with suppress(BrokenPipeError):
            self._jobs.write(msgspec.json.encode(job) + b"\n")
            self._jobs.flush()

    def outcome(self) -> Outcome:
        if (line := self._outcomes.readline()).endswith(b"\n"):
            return msgspec.json.decode(line, type=Outcome)
        status = self._process.wait()
        return Outcome(problem=f"its worker died ({f'signal {-status}' if status < 0 else f'status {status}'})")

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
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
        raise SfgError(f"its worker was stopped (signal {report.stop_signal})")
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


def _follow_parent(jobs: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        jobs.put(line)
    os._exit(0)


def main() -> None:
    configure_libraries()
    # Keep standard output for the outcomes, whatever a plugin prints.
    outcomes = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warning = _FirstWarning(logging.WARNING)
    logging.basicConfig(handlers=[warning])
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_follow_parent, args=(jobs,), daemon=True).start()
    while line := jobs.get():
        warning.text = None
        try:
            outcome = _label(msgspec.json.decode(line, type=Job), warning)
        except Exception as error:
            outcome = Outcome(problem=describe(error))
        outcomes.write(msgspec.json.encode(outcome) + b"\n")
        outcomes.flush()


if __name__ == "__main__":
    main()
