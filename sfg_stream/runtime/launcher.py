"""Starting a graph's nodes, watching over them, and stopping them in order."""

import logging
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from sfg_stream.bus.links import Subscription
from sfg_stream.bus.transport import Transport
from sfg_stream.config import Config, registry
from sfg_stream.errors import InputError, MessageError
from sfg_stream.messages import Diagnostics
from sfg_stream.runtime.context import subscribe_to_diagnostics
from sfg_stream.runtime.execution import Outcome
from sfg_stream.runtime.graph import Graph, NodeSpec
from sfg_stream.runtime.placement import ProcessNode, ThreadNode
from sfg_stream.runtime.process_setup import on_stop_signal
from sfg_stream.runtime.signals import Signals
from sfg_stream.text.wording import suggest

log = logging.getLogger(__name__)

_WATCH_MS = 50
_DRAIN_SECONDS = 5
_ABORT_SECONDS = 3
_MAX_RESTARTS_A_MINUTE = 10
_SPARE_DELAY_SECONDS = 2
_LONGEST_SOCKET_PARENT = 75


@dataclass(frozen=True)
class Report:
    """The state of a graph while it runs, or at the end that of the nodes that were launched."""

    graph: Graph
    nodes: dict[str, Diagnostics]
    stop_signal: int | None = None

    def of_kind(self, kind: str) -> list[Diagnostics]:
        return [report for name, report in self.nodes.items() if self.graph.nodes[name].kind == kind]


def launch(config: Config, on_progress: Callable[[Report], None] = lambda _: None, only: str | None = None) -> Report:
    """Run the graph, or `only` one of its nodes, to its end. Raises the error of the first node to fail.

    Call it from the main thread: it takes over Ctrl-C and SIGTERM until it returns.
    """
    graph = Graph(config, launched_whole=only is None)
    if only is not None and only not in graph.nodes:
        raise InputError(f"unknown node '{only}'; {suggest(only, graph.nodes)}")
    launcher = _Launcher(graph, only)
    launcher.ask_permissions()
    with on_stop_signal(launcher.stop), ExitStack() as cleanup:
        if only is None and "process" in graph.placements:
            graph.socket_folder = cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix="sfg-", dir=_socket_parent())
            )
        return launcher.run(on_progress)


def _socket_parent() -> str:
    """The folder for temporary files, unless its name leaves no room in the hundred bytes of a socket's path."""
    usual = tempfile.gettempdir()
    return usual if len(os.fsencode(usual)) <= _LONGEST_SOCKET_PARENT else "/tmp"


class _Launcher:
    def __init__(self, graph: Graph, only: str | None) -> None:
        self._graph, self._only = graph, only
        launched = [node for node in graph.nodes.values() if node.placement != "external"]
        self._ours = (
            [node for node in graph.nodes.values() if only in (node.name, node.started_with)] if only else launched
        )
        if not self._ours:
            raise InputError("every node is placed as external, so start each with `sfg node NAME`")
        self._transport, self._signals = Transport(graph.config.keys, graph.config.plaintext), Signals()
        self._running: dict[str, ThreadNode | ProcessNode] = {}
        self._reports: dict[str, Diagnostics] = {}
        self._finished: dict[str, Outcome] = {}
        self._restarted_at: defaultdict[str, list[float]] = defaultdict(list)
        self._spare: ProcessNode | None = None
        self._spare_due = 0.0
        self._stop_signal: int | None = None
        self._deadline = float("inf")

    def ask_permissions(self) -> None:
        """Sources are opened on threads of their own, but some systems show a prompt only to the main one."""
        for name in (name for node in self._ours if node.kind == "ingest" for name in node.sources):
            source = self._graph.config.sources[name]
            if ask := getattr(registry.load("source", str(source.kind)), "ask_permission", None):
                ask(str(source.uri))

    def stop(self, signal: int) -> None:
        """The first signal lets frames under way finish, and a second doesn't."""
        if self._signals.drain or not any(node.kind == "ingest" for node in self._ours):
            self._abort()
        self._drain()
        self._stop_signal = signal

    def run(self, on_progress: Callable[[Report], None]) -> Report:
        try:
            with closing(subscribe_to_diagnostics(self._graph, self._transport)) as reports:
                for spec in self._ours:
                    self._start(spec)
                while self._running and self._in_time():
                    self._listen(reports, on_progress)
                    self._reap()
                    self._stop_expendable_nodes()
                    self._keep_a_spare()
        finally:
            if self._spare:
                self._spare.kill()
            self._stop_the_rest()
        for outcome in sorted(self._finished.values(), key=lambda outcome: outcome.knock_on):
            outcome.raise_error()
        # The last report heard from a node that another command runs may be from any moment of its run.
        ours = {node.name: self._reports[node.name] for node in self._ours if node.name in self._reports}
        return Report(self._graph, ours, self._stop_signal)

    def _stop_the_rest(self) -> None:
        # Reached with time left only by an error of our own, and then too the outputs should be finished.
        self._signals.failed |= not self._signals.abort and bool(self._running)
        self._abort()
        while self._running and self._in_time():
            time.sleep(_WATCH_MS / 1000)
            self._reap()
        for name, node in self._running.items():
            node.kill()
            # A stage may be deep in a long frame, but only a node at the end of the graph has output to lose.
            if not self._graph.nodes[name].outputs:
                self._finished[name] = Outcome(Diagnostics(name), "did not stop when asked", knock_on=True)
            self._reports.setdefault(name, Diagnostics(name))
        if not any(isinstance(node, ThreadNode) for node in self._running.values()):
            self._transport.close()

    def _start(self, spec: NodeSpec) -> None:
        if spec.placement != "process" or self._only:
            self._running[spec.name] = ThreadNode(spec, self._graph, self._transport, self._signals)
            return
        if self._spare and self._spare.alive:
            node, self._spare, self._spare_due = self._spare, None, time.monotonic() + _SPARE_DELAY_SECONDS
        else:
            node = ProcessNode(self._graph, self._signals, spec.name)
        node.begin(spec, len(self._restarted_at[spec.name]))
        self._running[spec.name] = node

    def _keep_a_spare(self) -> None:
        """Starting Python and its libraries takes most of the two seconds in which labels should be back."""
        if time.monotonic() < self._spare_due or (self._spare and self._spare.alive):
            return
        if any(isinstance(node, ProcessNode) and self._may_restart(name) for name, node in self._running.items()):
            if self._spare:
                self._spare.kill()
            self._spare = ProcessNode(self._graph, self._signals)
            self._spare_due = time.monotonic() + _SPARE_DELAY_SECONDS

    def _listen(self, reports: Subscription, on_progress: Callable[[Report], None]) -> None:
        with suppress(MessageError):
            delivery = reports.receive(_WATCH_MS)
            if delivery and isinstance(report := delivery.message, Diagnostics):
                if report.node in self._graph.nodes and report.node not in self._finished:
                    self._reports[report.node] = report
                on_progress(Report(self._graph, self._reports))

    def _reap(self) -> None:
        for name, node in list(self._running.items()):
            if (outcome := node.poll()) is None:
                continue
            del self._running[name]
            if outcome.killed and self._may_restart(name):
                log.warning("%s: %s; restarting it", name, outcome.error)
                self._restarted_at[name].append(time.monotonic())
                self._start(self._graph.nodes[name])
                continue
            if self._stop_signal and (outcome.killed or outcome.knock_on):
                # A service manager signals every process at once, and that is no failure.
                outcome = Outcome(self._reports.get(name, outcome.diagnostics), aborted=True)
            self._finished[name], self._reports[name] = outcome, outcome.diagnostics
            self._signals.failed |= outcome.error is not None
            if outcome.error is not None and (outcome.wound_down or outcome.knock_on):
                self._drain()
            elif outcome.error is not None or outcome.aborted:
                self._abort()

    def _stop_expendable_nodes(self) -> None:
        """Once only they are left there is nothing to wait for, and their processes may be frozen."""
        if all(self._graph.nodes[name].expendable for name in self._running):
            for name in [name for name, node in self._running.items() if isinstance(node, ProcessNode)]:
                self._running.pop(name).kill()

    def _may_restart(self, name: str) -> bool:
        recent = sum(at > time.monotonic() - 60 for at in self._restarted_at[name])
        all_live = all(self._graph.live[source] for source in self._graph.nodes[name].sources)
        return all_live and recent < _MAX_RESTARTS_A_MINUTE and not (self._signals.drain or self._signals.abort)

    def _drain(self) -> None:
        if not (self._signals.drain or self._signals.abort):
            self._signals.drain, self._deadline = True, time.monotonic() + _DRAIN_SECONDS

    def _abort(self) -> None:
        if not self._signals.abort:
            self._signals.abort, self._deadline = True, time.monotonic() + _ABORT_SECONDS

    def _in_time(self) -> bool:
        if time.monotonic() > self._deadline:
            if self._signals.abort:
                return False
            self._abort()
        return True
