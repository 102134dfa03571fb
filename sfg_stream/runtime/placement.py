"""Starting a node in a thread or a process, behind one interface."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec

from sfg_stream.bus.transport import Transport
from sfg_stream.messages import Diagnostics
from sfg_stream.runtime.execution import Outcome, execute
from sfg_stream.runtime.graph import Graph, NodeSpec
from sfg_stream.runtime.signals import Signals
from sfg_stream.runtime.worker import SPARE, Order, Setup, killed_by

# With `python -m`, files in the working folder would shadow the libraries.
_WORKER = "import sys; sys.path[:] = filter(None, sys.path); from sfg_stream.runtime.worker import main; main()"


class ThreadNode:
    def __init__(self, spec: NodeSpec, graph: Graph, transport: Transport, signals: Signals) -> None:
        self._outcome: Outcome | None = None

        def run() -> None:
            try:
                self._outcome = execute(spec, graph, transport, signals)
            finally:
                self._outcome = self._outcome or Outcome(Diagnostics(spec.name), "exited unexpectedly")

        threading.Thread(target=run, name=spec.name, daemon=True).start()

    def poll(self) -> Outcome | None:
        return self._outcome

    def kill(self) -> None:
        """A thread can't be killed. It ends with the process."""


class ProcessNode:
    def __init__(self, graph: Graph, signals: Signals, name: str = SPARE) -> None:
        """The process loads all that a node needs, and then waits for `begin`."""
        self._name, self._signals = name, signals
        self._passed_on: set[str] = set()
        reading, writing = os.pipe()
        self._report = os.fdopen(reading, "rb")
        # In its own session, Ctrl-C reaches only the launcher, which then stops the nodes in order.
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WORKER, str(writing), name],
            stdin=subprocess.PIPE,
            # Not descriptor 2, which another thread may have borrowed to decode an image.
            stderr=sys.stderr,
            pass_fds=[writing],
            bufsize=0,
            start_new_session=True,
        )
        os.close(writing)
        verbose = logging.getLogger("sfg_stream").isEnabledFor(logging.DEBUG)
        self._tell(msgspec.json.encode(Setup(graph.config, graph.socket_folder, verbose)))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def begin(self, spec: NodeSpec, restarts: int) -> None:
        self._name = spec.name
        self._tell(msgspec.json.encode(Order(spec.name, restarts)))

    def poll(self) -> Outcome | None:
        # The reason goes first, because the node may act on a signal before it reads the next.
        for name in ("failed", "drain", "abort"):
            if getattr(self._signals, name) and name not in self._passed_on:
                self._passed_on.add(name)
                self._tell(name.encode())
        status = self._process.poll()
        if status is None:
            return None
        if report := self._collect():
            return msgspec.json.decode(report, type=Outcome)
        cause = killed_by(-status) if status < 0 else f"exited with status {status}"
        return Outcome(Diagnostics(self._name), cause, killed=status < 0)

    def kill(self) -> None:
        self._process.kill()
        self._collect()

    def _collect(self) -> bytes:
        """Wait for the process to end, and read its outcome, if it left one."""
        self._process.communicate()
        with self._report:
            return self._report.read()

    def _tell(self, line: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(line + b"\n")
