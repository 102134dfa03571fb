"""Running one node from start to end, in the calling thread."""

import logging
from contextlib import closing
from dataclasses import dataclass

from sfg_stream.bus.transport import Transport
from sfg_stream.errors import InputError, PeerLost, SfgError, describe
from sfg_stream.messages import Diagnostics
from sfg_stream.runtime.context import Context, Meter
from sfg_stream.runtime.graph import Graph, NodeSpec
from sfg_stream.runtime.outputs import reserve_standard_output
from sfg_stream.runtime.signals import Aborted, Signals
from sfg_stream.text.redaction import redact

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    diagnostics: Diagnostics
    error: str | None = None
    bad_input: bool = False
    knock_on: bool = False
    """The error follows from another node's."""
    killed: bool = False
    wound_down: bool = False
    """The failure was passed on in order, so the nodes after this one will stop by themselves."""
    aborted: bool = False
    """It stopped before the end of its streams, with no error of its own."""

    def raise_error(self) -> None:
        if self.error is not None:
            raise (InputError if self.bad_input else SfgError)(f"{self.diagnostics.node}: {self.error}")


def execute(spec: NodeSpec, graph: Graph, transport: Transport, signals: Signals, restarts: int = 0) -> Outcome:
    reserve_standard_output(graph.config)
    meter, wound_down = Meter(spec.name), False
    try:
        with closing(Context(spec, graph, transport, signals, meter)) as context:
            context.restarts = restarts
            try:
                with closing(spec.build(context)) as node:
                    node.run()
            except (Exception, SystemExit) as error:
                blame = "" if isinstance(error, PeerLost) else f"the node '{spec.name}' failed: "
                context.wind_down(redact(blame + describe(error)) or "a node failed")
                wound_down = context.feeds_others
                raise
            context.end()
    except Aborted:
        return Outcome(meter.summary(), aborted=True)
    except (Exception, SystemExit) as error:
        log.debug("%s failed", spec.name, exc_info=True)
        bad_input, knock_on = isinstance(error, InputError), isinstance(error, PeerLost)
        return Outcome(meter.summary(), describe(error), bad_input, knock_on, wound_down=wound_down)
    return Outcome(meter.summary())
