"""Running one node from start to end, in the calling thread."""

import logging
from contextlib import closing
from dataclasses import dataclass

from sfg_stream.bus.transport import Transport
from sfg_stream.errors import InputError, PeerLost, SfgError, describe
from sfg_stream.messages import Diagnostics
from sfg_stream.runtime.context import Context, Meter
from sfg_stream.runtime.graph import Graph, NodeSpec
from sfg_stream.runtime.signals import Aborted, Signals

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    diagnostics: Diagnostics
    error: str | None = None
    bad_input: bool = False
    knock_on: bool = False
    """The error follows from another node's."""
    killed: bool = False
    aborted: bool = False
    """It stopped before the end of its streams, with no error of its own."""

    def raise_error(self) -> None:
        if self.error is not None:
            raise (InputError if self.bad_input else SfgError)(f"{self.diagnostics.node}: {self.error}")


def execute(spec: NodeSpec, graph: Graph, transport: Transport, signals: Signals, restarts: int = 0) -> Outcome:
    meter = Meter(spec.name)
    try:
        with closing(Context(spec, graph, transport, signals, meter)) as context:
            context.restarts = restarts
            _run(context)
    except Aborted:
        return Outcome(meter.summary(), aborted=True)
    except (Exception, SystemExit) as error:
        log.debug("%s failed", spec.name, exc_info=True)
        return Outcome(meter.summary(), describe(error), isinstance(error, InputError), isinstance(error, PeerLost))
    return Outcome(meter.summary())


def _run(context: Context) -> None:
    try:
        with closing(context.spec.build(context)) as node:
            node.run()
    except (Exception, SystemExit):
        context.publisher.end(failed=True)
        raise
    context.publisher.end()
