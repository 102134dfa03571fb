"""A node in a process of its own.

The launcher writes lines to standard input: a `Setup`, an `Order`, then the names of signals as they are set. It keeps
the pipe open, so the end of input means that the launcher is gone. The `Outcome` goes to the descriptor that
the first argument numbers, which leaves standard output to the node, as in a thread.
"""

import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import msgspec

from sfg_stream.bus.transport import Transport
from sfg_stream.config import Config
from sfg_stream.runtime.execution import Outcome, execute
from sfg_stream.runtime.graph import Graph
from sfg_stream.runtime.process_setup import (
    configure_libraries,
    configure_logging,
    on_stop_signal,
    separate_stderr,
)
from sfg_stream.runtime.signals import Signals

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


def main() -> None:
    configure_libraries()
    results = os.fdopen(int(sys.argv[1]), "wb", buffering=0)
    os.set_inheritable(results.fileno(), False)
    if not (line := sys.stdin.buffer.readline()):
        return
    setup = msgspec.json.decode(line, type=Setup)
    separate_stderr()
    configure_logging(setup.verbose)
    graph = Graph(setup.config, launched_whole=True, socket_folder=setup.socket_folder)
    if sys.argv[-1] == SPARE:
        _start_numba()
    if not (line := sys.stdin.buffer.readline()):
        return
    outcome = _work(msgspec.json.decode(line, type=Order), graph)
    with suppress(BrokenPipeError):
        results.write(msgspec.json.encode(outcome))
        sys.stdout.flush()
    # A normal exit would wait on the thread that is blocked reading standard input.
    os._exit(0)


def _work(order: Order, graph: Graph) -> Outcome:
    with suppress(OSError):
        Path("/proc/self/comm").write_text(f"sfg:{order.node}")
    signals, received = Signals(), []
    threading.Thread(target=_follow_launcher, args=(sys.stdin.buffer, signals, graph), daemon=True).start()

    def stop(number: int) -> None:
        received.append(number)
        signals.abort = True

    with on_stop_signal(stop):
        transport = Transport(graph.config.keys, graph.config.plaintext)
        outcome = execute(graph.nodes[order.node], graph, transport, signals, order.restarts)
        transport.close()
    return replace(outcome, error=killed_by(received[0]), killed=True) if received else outcome


def killed_by(number: int) -> str:
    return f"killed by {next((known.name for known in signal.Signals if known == number), f'signal {number}')}"


def _start_numba() -> None:
    """A process's first kernel takes far longer to load than the others, so a spare gets that done beforehand."""
    from sfg_stream.vision.polylines import Polylines
    from sfg_stream.vision.sampling import sample

    sample(Polylines.of([[(0, 0), (1, 0)]]), 1.0, 1.0)


def _follow_launcher(lines: BinaryIO, signals: Signals, graph: Graph) -> None:
    for line in lines:
        setattr(signals, line.decode().strip(), True)
    if graph.socket_folder:
        shutil.rmtree(graph.socket_folder, ignore_errors=True)
    signals.abort = True
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)
