"""How the previews node comes by frames for previews, without being sent any while nobody watches."""

from contextlib import suppress

from sfg_stream import topics
from sfg_stream.bus.links import Subscription
from sfg_stream.errors import MessageError
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.pairing import Pairing

# More than a file source ever has under way, so that the source never waits for this queue.
_QUEUE = 16


class FrameTap:
    def __init__(self, context: Context, source: str) -> None:
        self._topic = topics.topic(source, topics.FRAMES)
        (ingest,) = (node for node in context.graph.nodes.values() if self._topic in node.outputs)
        endpoints = [context.graph.endpoint(ingest)]
        self._frames = Subscription(context.transport, endpoints, context.spec.name, _QUEUE, watched=True)
        self._pairing = Pairing()
        self._flowing = False

    @property
    def misses_none(self) -> bool:
        """Whether every frame that is sent from now on will come."""
        return self._flowing and (self._frames.connection is None or self._frames.connection.is_up)

    def let_flow(self, flowing: bool) -> None:
        if flowing != self._flowing:
            self._frames.tap([self._topic] if flowing else [])
            self._flowing, self._pairing = flowing, Pairing()

    def pair(self, labels: Labels) -> tuple[Frame, Labels] | None:
        """These labels, or slightly earlier ones, with their frame. Call it for all labels: it empties the queue."""
        if not self._flowing:
            return None
        pair = self._pairing.add(labels)
        with suppress(MessageError):
            while not (pair and pair[1] is labels) and (delivery := self._frames.receive(0)):
                if isinstance(delivery.message, Frame):
                    pair = self._pairing.add(delivery.message) or pair
        return pair

    def close(self) -> None:
        self._frames.close()
