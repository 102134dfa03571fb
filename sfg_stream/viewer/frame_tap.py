"""How the gateway comes by frames for previews, without being sent any while nobody watches."""

from contextlib import suppress

import zmq

from sfg_stream import topics
from sfg_stream.bus import by_reference
from sfg_stream.bus.transport import receive_parts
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
        endpoint = context.graph.endpoint(ingest)
        self._socket = context.transport.connect(zmq.SUB, [endpoint], {zmq.RCVHWM: _QUEUE, zmq.RECONNECT_IVL: 20})
        self._pairing = Pairing()
        self._flowing = False

    def let_flow(self, flowing: bool) -> None:
        if flowing != self._flowing:
            (self._socket.subscribe if flowing else self._socket.unsubscribe)(self._topic)
            self._flowing, self._pairing = flowing, Pairing()

    def pair(self, labels: Labels) -> tuple[Frame, Labels] | None:
        """These labels, or slightly earlier ones, with their frame. Call it for all labels: it empties the queue."""
        if not self._flowing:
            return None
        pair = self._pairing.add(labels)
        while not (pair and pair[1] is labels) and (parts := receive_parts(self._socket, 0)):
            with suppress(MessageError):
                if isinstance(frame := by_reference.unpack(parts).message, Frame):
                    pair = self._pairing.add(frame) or pair
        return pair

    def close(self) -> None:
        self._socket.close()
