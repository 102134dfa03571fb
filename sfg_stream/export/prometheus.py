"""A graph's health, and its figures for Prometheus."""

import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from sfg_stream.errors import InputError
from sfg_stream.messages import Diagnostics

_RATE_SECONDS = 5
_CLIENT_PATIENCE_SECONDS = 10
_COUNTS = {
    "frames": "Messages that the node has handled.",
    "drops": "Frames that were dropped before they reached the node.",
    "errors": "Unreadable frames and messages, and losses of a camera.",
    "shed": "Frames for which work was shed to keep up.",
}


@dataclass
class _Source:
    labelled_at: float
    labelled: int = 0
    ended: bool = False
    recent: deque[float] = field(default_factory=deque)


@dataclass
class _Node:
    last: Diagnostics
    run: str | None = None
    restarts: int = 0
    seconds: float = 0.0
    totals: Counter[str] = field(default_factory=Counter)


class Monitor(Collector):
    """One thread tells it what happens, and any other may ask."""

    def __init__(self, sources: Iterable[str], nodes: Iterable[str], max_age: float) -> None:
        self._sources = {name: _Source(time.monotonic()) for name in sources}
        self._nodes = {name: _Node(Diagnostics(name)) for name in nodes}
        self._max_age, self._lock = max_age, threading.Lock()

    def note_labels(self, name: str) -> None:
        with self._lock:
            source = self._sources[name]
            source.labelled, source.labelled_at = source.labelled + 1, time.monotonic()
            source.recent.append(source.labelled_at)
            while source.recent[0] < source.labelled_at - _RATE_SECONDS:
                source.recent.popleft()

    def note_end(self, name: str) -> None:
        self._sources[name].ended = True

    def note_report(self, report: Diagnostics, run: str) -> None:
        """A node's `run` changes when it is started again, whoever does that. Our totals go on from where they were."""
        if not (node := self._nodes.get(report.node)):
            return
        with self._lock:
            if node.run not in (None, run):
                node.restarts, node.last = node.restarts + 1, Diagnostics(report.node)
            node.totals.update({name: getattr(report, name) - getattr(node.last, name) for name in _COUNTS})
            node.seconds += report.latency * (report.frames - node.last.frames)
            node.last, node.run = report, run

    def problems(self) -> dict[str, str]:
        """By source, why it is not healthy."""
        ages = {name: time.monotonic() - source.labelled_at for name, source in self._sources.items()}
        return {
            name: f"no labels for {ages[name]:.1f} s" if source.labelled else "no labels yet"
            for name, source in self._sources.items()
            if not source.ended and (ages[name] > self._max_age or not source.labelled)
        }

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._of_sources(), *self._of_nodes()]

    def _of_sources(self) -> Iterator[Metric]:
        now, problems = time.monotonic(), self.problems()
        total = CounterMetricFamily("sfg_labels", "Frames that were labelled.", labels=["source"])
        rate = GaugeMetricFamily("sfg_labels_per_second", f"Over the last {_RATE_SECONDS} s.", labels=["source"])
        age = GaugeMetricFamily("sfg_label_age_seconds", "Time since the newest labels came out.", labels=["source"])
        healthy = GaugeMetricFamily("sfg_source_healthy", "0 while the source is silent.", labels=["source"])
        for name, source in self._sources.items():
            total.add_metric([name], source.labelled)
            rate.add_metric([name], sum(at > now - _RATE_SECONDS for at in source.recent) / _RATE_SECONDS)
            age.add_metric([name], now - source.labelled_at)
            healthy.add_metric([name], name not in problems)
        yield from (total, rate, age, healthy)

    def _of_nodes(self) -> Iterator[Metric]:
        counts = {key: CounterMetricFamily(f"sfg_node_{key}", text, labels=["node"]) for key, text in _COUNTS.items()}
        restarts = CounterMetricFamily("sfg_node_restarts", "Times that the node was started again.", labels=["node"])
        latency = SummaryMetricFamily(
            "sfg_node_latency_seconds", "Time spent on a message; for ingest, from frame to labels.", labels=["node"]
        )
        for name, node in self._nodes.items():
            for key, family in counts.items():
                family.add_metric([name], node.totals[key])
            restarts.add_metric([name], node.restarts)
            latency.add_metric([name], node.totals["frames"], node.seconds)
        yield from (*counts.values(), restarts, latency)


@contextmanager
def serving(monitor: Monitor, host: str, port: int) -> Iterator[int]:
    """Answers /metrics and /health from other threads. Gives the port."""

    class Handler(MetricsHandler):
        registry = CollectorRegistry()
        timeout = _CLIENT_PATIENCE_SECONDS

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path != "/health":
                self._answer(HTTPStatus.NOT_FOUND, "try /metrics or /health")
            elif problems := monitor.problems():
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE, "\n".join(map(": ".join, problems.items())))
            else:
                self._answer(HTTPStatus.OK, "ok")

        def _answer(self, status: HTTPStatus, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            """A client that hangs up is not worth a traceback."""

    Handler.registry.register(monitor)
    try:
        server = Server((host, port), Handler)
    except (OSError, TypeError) as error:
        raise InputError(f"can't listen on {host}, port {port}: {error}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), name="sfg-metrics", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
