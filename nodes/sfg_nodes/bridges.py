"""Serves the frames and their labels to Foxglove or Rerun."""

import logging

from sfg_stream import topics
from sfg_stream.bus.endpoints import Port, is_loopback
from sfg_stream.errors import InputError
from sfg_stream.export.formats import FOXGLOVE, RERUN, Format
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node
from sfg_stream.runtime.pairing import Pairing

log = logging.getLogger(__name__)


class _Bridge(Node):
    inputs = (topics.FRAMES, topics.FIGURE_GROUND)
    read_only = expendable = True

    def __init__(self, context: Context, viewer: Format, host: str, port: int, /) -> None:
        super().__init__(context)
        self._pairing = Pairing()
        try:
            self._server = viewer.load().Server("127.0.0.1" if host == "localhost" else host, port)
        except (OSError, RuntimeError) as error:
            raise InputError(f"can't listen on {host}, port {port}: {error}") from None
        log.info("connect %s to %s", viewer.name, self._server.address)
        if not is_loopback(host):
            log.warning("anyone who can reach that address can watch the video")

    def receive(self, message: Frame | Labels) -> None:
        if pair := self._pairing.add(message):
            frame, labels = pair
            self._server.add(labels, frame)

    def close(self) -> None:
        self._server.close()


class FoxgloveNode(_Bridge):
    # Foxglove's usual port is our own viewer's.
    def __init__(self, context: Context, /, host: str = "127.0.0.1", port: Port = 8766) -> None:
        super().__init__(context, FOXGLOVE, host, port)


class RerunNode(_Bridge):
    def __init__(self, context: Context, /, host: str = "127.0.0.1", port: Port = 9876) -> None:
        super().__init__(context, RERUN, host, port)
