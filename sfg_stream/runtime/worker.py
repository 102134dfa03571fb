"""A node in a process of its own.

The launcher sends a `Setup`, an `Order`, then the names of signals as they are set. The answer is the `Outcome`.
"""

import os
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sfg_stream.bus.transport import Transport
from sfg_stream.config import Config
from sfg_stream.runtime.execution import Outcome, execute
from sfg_stream.runtime.graph import Graph
from sfg_stream.runtime.process_setup import configure_logging, on_stop_signal
from sfg_stream.runtime.signals import Signals
from sfg_stream.runtime.worker_process import Parent, describe_exit

SPARE = "spare"
_ORPHAN_SECONDS = 3


@dataclass(frozen=True)
class Setup:
    config: Config
    socket_folder: str | None
    verbose: bool


@dataclass(frozen=True)
class Order:
    node: str
    restarts: int


def main(launcher: Parent, name: str) -> None:
    if not (setup := next(launcher.orders(), None)):
        return
    configure_logging(setup.verbose)
    graph = Graph(setup.config, launched_whole=True, socket_folder=setup.socket_folder)
    if name == SPARE:
        _start_numba()
    if order := next(launcher.orders(), None):
        launcher.answer(_work(order, graph, launcher))


def _work(order: Order, graph: Graph, launcher: Parent) -> Outcome:
    with suppress(OSError):
        Path("/proc/self/comm").write_text(f"sfg:{order.node}")
    signals, received = Signals(), []
    threading.Thread(target=_follow_launcher, args=(launcher, signals, graph), daemon=True).start()

    def stop(number: int) -> None:
        received.append(number)
        signals.abort = True

    with on_stop_signal(stop):
        transport = Transport(graph.config.keys, graph.config.plaintext)
        outcome = execute(graph.nodes[order.node], graph, transport, signals, order.restarts)
        transport.close()
    return replace(outcome, error=describe_exit(-received[0]), killed=True) if received else outcome


def _start_numba() -> None:
    """A process's first kernel takes far longer to load than the others, so a spare gets that done beforehand."""
    from sfg_stream.vision.polylines import Polylines
    from sfg_stream.vision.sampling import sample

    sample(Polylines.of([[(0, 0), (1, 0)]]), 1.0, 1.0)


def _follow_launcher(launcher: Parent, signals: Signals, graph: Graph) -> None:
    for name in launcher.orders():
        setattr(signals, name, True)
    if graph.socket_folder:
        shutil.rmtree(graph.socket_folder, ignore_errors=True)
    signals.abort = True
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)
