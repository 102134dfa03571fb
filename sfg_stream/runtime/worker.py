"""A node in a process of its own.

The launcher writes an `Order` to standard input, then the names of signals as they are set. It keeps the pipe
open, so the end of input means that the launcher is gone. The `Outcome` goes to standard output.
"""

import os
import shutil
import sys
import threading
import time
from dataclasses import dataclass, replace
from typing import BinaryIO

import msgspec

from sfg_stream.bus.transport import Transport
from sfg_stream.config import Config
from sfg_stream.runtime.execution import execute
from sfg_stream.runtime.graph import Graph
from sfg_stream.runtime.process_setup import configure_logging, on_stop_signal
from sfg_stream.runtime.signals import Signals

_ORPHAN_SECONDS = 3


@dataclass(frozen=True)
class Order:
    node: str
    config: Config
    socket_folder: str | None
    restarts: int
    verbose: bool


def main() -> None:
    # Keep standard output for the outcome, whatever a plugin prints.
    results = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    configure_logging(order.verbose)
    signals = Signals()
    threading.Thread(target=_follow_launcher, args=(sys.stdin.buffer, signals, order.socket_folder), daemon=True).start()
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        signals.abort = True

    with on_stop_signal(stop):
        graph = Graph(order.config, launched_whole=True, socket_folder=order.socket_folder)
        transport = Transport(order.config.keys, order.config.plaintext)
        outcome = execute(graph.nodes[order.node], graph, transport, signals, order.restarts)
        transport.close()
    if received:
        outcome = replace(outcome, error=f"stopped by signal {received[0]}", killed=True)
    try:
        results.write(msgspec.json.encode(outcome))
    finally:
        sys.stdout.flush()
        # A normal exit would wait on the thread that is blocked reading standard input.
        os._exit(0)


def _follow_launcher(lines: BinaryIO, signals: Signals, socket_folder: str | None) -> None:
    for line in lines:
        setattr(signals, line.decode().strip(), True)
    signals.abort = True
    if socket_folder:
        shutil.rmtree(socket_folder, ignore_errors=True)
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    main()
