"""What a node is: a short loop around something that knows no sockets."""

import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar

from sfg_stream import topics
from sfg_stream.messages import EndOfStream
from sfg_stream.runtime.context import Context
from sfg_stream.wire import Delivery


class Node:
    """Subclasses name their topics and override `receive`. Their keyword arguments are their parameters."""

    inputs: ClassVar[tuple[str, ...]] = ()
    """Each source's topics of these names, and with `topics.DIAGNOSTICS` every node's reports."""
    outputs: ClassVar[tuple[str, ...]] = ()
    per_source: ClassVar[bool] = False
    """Whether each source gets a node of its own, or one node serves them all."""
    backlog: ClassVar[int] = 4
    """How many messages of a live source may wait for this node before more are dropped."""
    read_only: ClassVar[bool] = False
    """A promise never to change a message, received or published. Without it, the node works on copies."""
    expendable: ClassVar[bool] = False
    """It has nothing to save, so its process is killed once all other nodes have finished."""

    def __init__(self, context: Context, /) -> None:
        self.context = context

    def receive(self, message: Any) -> None:
        """Handle a message from one of the inputs."""

    def tick(self) -> None:
        """Called after each message, and ten times a second while there are none."""

    def close(self) -> None:
        """Finish any output. Called however the run ends."""

    def run(self) -> None:
        # Subscribing last means that a source starts only when everything after it is ready.
        self.context.publisher.wait_for_subscribers()
        self.context.subscribe()
        while self.context.open_inputs:
            if delivery := self.context.receive():
                self.deliver(delivery)
            self.tick()

    def deliver(self, delivery: Delivery) -> None:
        if not isinstance(delivery.message, EndOfStream):
            start = time.perf_counter()
            self.receive(delivery.message if self.read_only or delivery.received else deepcopy(delivery.message))
            self.context.meter.count_frame(time.perf_counter() - start)


class StageNode(Node):
    """Publishes what its stage makes of each message. The last stage of a graph publishes the labels alone."""

    per_source = read_only = True

    def __init__(self, context: Context, stage: Callable[[Any], Any], /) -> None:
        super().__init__(context)
        self._stage = stage

    def receive(self, message: Any) -> None:
        result, (source,), (topic,) = self._stage(message), self.context.spec.sources, self.context.spec.outputs
        stream = topics.stream_of(topic)
        self.context.publish(source, stream, result.labels if stream == topics.FIGURE_GROUND else result)
