"""Starting a node in a thread or a process, behind one interface."""

import logging
import threading

from sfg_stream.bus.transport import Transport
from sfg_stream.messages import Diagnostics
from sfg_stream.runtime import worker
from sfg_stream.runtime.execution import Outcome, execute
from sfg_stream.runtime.graph import Graph, NodeSpec
from sfg_stream.runtime.signals import Signals
from sfg_stream.runtime.worker_process import WorkerProcess, describe_exit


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
    def __init__(self, graph: Graph, signals: Signals, name: str = worker.SPARE) -> None:
        """The process loads all that a node needs, and then waits for `begin`."""
        self._name, self._signals = name, signals
        self._passed_on: set[str] = set()
        self._process = WorkerProcess(worker.__name__, name)
        verbose = logging.getLogger("sfg_stream").isEnabledFor(logging.DEBUG)
        self._process.send(worker.Setup(graph.config, graph.socket_folder, verbose))

    @property
    def alive(self) -> bool:
        return self._process.alive

    def begin(self, spec: NodeSpec, restarts: int) -> None:
        self._name = spec.name
        self._process.send(worker.Order(spec.name, restarts))

    def poll(self) -> Outcome | None:
        # The reason goes first, because the node may act on a signal before it reads the next.
        for name in ("failed", "drain", "abort"):
            if getattr(self._signals, name) and name not in self._passed_on:
                self._passed_on.add(name)
                self._process.send(name)
        if self.alive:
            return None
        outcome, status = self._process.receive(), self._process.wait()
        self._process.close()
        return outcome or Outcome(Diagnostics(self._name), describe_exit(status), killed=status < 0)

    def kill(self) -> None:
        self._process.close()
