"""Records the frames that were labelled, with their labels."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from sfg_stream import topics, wire
from sfg_stream.config.effective import effective_config
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.recording.writer import RecordingWriter
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node
from sfg_stream.runtime.pairing import Pairing
from sfg_stream.wire.compression import compress_lossless

log = logging.getLogger(__name__)


class RecorderNode(Node):
    inputs = (topics.FRAMES, topics.FIGURE_GROUND)
    backlog = 64
    read_only = True

    def __init__(self, context: Context, /, quality: Annotated[int, Meta(ge=1, le=100)] | None = None) -> None:
        """Frames are stored without loss, or as JPEG if `quality` is given."""
        super().__init__(context)
        self._quality = quality
        self._config = effective_config(
            context.config, {name: node.settings for name, node in context.graph.nodes.items()}
        )
        self._pairing = Pairing()
        self._writer: RecordingWriter | None = None
        self._labels_seen = {source: wire.LossCounter() for source in context.spec.sources}
        self._unbroken = set(context.spec.sources)
        if context.live and quality is None:
            # Compiling the kernel at the first frame could take longer than the backlog lasts.
            compress_lossless(np.zeros((1, 1), np.uint8))

    def deliver(self, delivery: wire.Delivery) -> None:
        if isinstance(delivery.message, Labels):
            self._labels_seen[topics.source_of(delivery.topic)].see(delivery)
        super().deliver(delivery)

    def receive(self, message: Frame | Labels) -> None:
        if not (pair := self._pairing.add(message)):
            return
        frame, labels = pair
        # Opened late, so that a run that fails to start leaves an earlier recording as it was.
        self._writer = self._writer or self._open()
        if labels.source in self._unbroken and (cause := self._break_in(labels.source)):
            self._unbroken.remove(labels.source)
            self._writer.note_break(labels, cause)
            log.warning("%s; labelling the recording again may differ from frame %d on", cause, labels.seq)
        # A stage that was restarted resets the frame after ingest has sent it.
        self._writer.write(replace(frame, header=replace(frame.header, reset=labels.reset)), labels)

    def tick(self) -> None:
        if self._writer:
            self._writer.flush_if_due()

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _open(self) -> RecordingWriter:
        config = self.context.config
        path = self.context.output_path(str(config.record))
        writer = RecordingWriter(path, self._config, config.overwrite, self._quality)
        for name, source in config.sources.items():
            # The recorder may be on a host that doesn't have the file.
            if source.ignore_mask and Path(source.ignore_mask).is_file():
                writer.attach_ignore_mask(name, Path(source.ignore_mask).read_bytes())
        return writer

    def _break_in(self, source: str) -> str | None:
        """Why the labels so far depend on more than the frames recorded, if they do."""
        if self.context.restarts or self._labels_seen[source].restarts:
            return "a node was restarted"
        if self._labels_seen[source].missed or self._pairing.unpaired[source]:
            return "frames were lost on the way to the recorder"
        return None
