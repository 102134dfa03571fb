"""Records the frames that were labelled, with their labels."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from sfg_stream import topics, wire
from sfg_stream.config import Config
from sfg_stream.config.effective import effective_config
from sfg_stream.errors import InputError, PeerLost
from sfg_stream.messages import Frame
from sfg_stream.messages.control import STOPPED_EARLY
from sfg_stream.messages.labels import Labels
from sfg_stream.recording.format import is_recording
from sfg_stream.recording.writer import RecordingWriter
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.output_node import Output, OutputNode
from sfg_stream.runtime.outputs import STANDARD_OUTPUT
from sfg_stream.runtime.pairing import Pairing
from sfg_stream.wire.compression import compress_lossless

log = logging.getLogger(__name__)


class _RecordingFile(Output):
    def is_of_this_kind(self, file: Path) -> bool:
        return is_recording(file)

    def can_be_made_again(self, file: Path) -> bool:
        return False


class RecorderNode(OutputNode):
    inputs = (topics.FRAMES, topics.FIGURE_GROUND)
    backlog = 64
    read_only = True

    @classmethod
    def declare(cls, config: Config, parameters: Mapping[str, Any]) -> list[Output]:
        if config.record == STANDARD_OUTPUT:
            raise InputError("--record can't go to standard output; name a file")
        if (file := _RecordingFile(Path(str(config.record)), option="--record")).is_stream:
            raise InputError(f"{file} is a device or a pipe; name a file")
        return [file]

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

    def run(self) -> None:
        try:
            super().run()
        except PeerLost as failure:
            for source in self.context.spec.sources:
                self.context.incomplete.setdefault(source, str(failure))
            raise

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
            # Stopping early was the user's choice, and no fault of the recording.
            causes = self.context.incomplete.items()
            self._writer.close({source: cause for source, cause in causes if cause != STOPPED_EARLY})

    def _open(self) -> RecordingWriter:
        config = self.context.config
        with self.files[0].writing():
            writer = RecordingWriter(self.files[0].path, self._config, config.overwrite, self._quality)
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
