"""Serves the live page for as long as the previews node runs."""

from contextlib import closing
from typing import Annotated

from msgspec import Meta

from sfg_stream import topics
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node
from sfg_stream.viewer.live import LiveFeed
from sfg_stream.viewer.server import serving


class ViewerNode(Node):
    inputs = (topics.PREVIEWS_END,)
    expendable = True

    def __init__(
        self, context: Context, /, host: str = "127.0.0.1", port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    ) -> None:
        super().__init__(context)
        self._host, self._port = host, port

    def run(self) -> None:
        context = self.context
        feed = LiveFeed(context.transport, context.graph.previews_endpoint, f"preset {context.config.preset}")
        with closing(feed), serving(feed, self._host, self._port):
            context.subscribe()
            while context.open_inputs:
                feed.pump()
                context.receive(0)
