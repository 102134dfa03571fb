"""Writes the labels file."""

from typing import BinaryIO

from sfg_stream import topics
from sfg_stream.labels import Labels
from sfg_stream.labels_file import to_line
from sfg_stream.runtime.node import Node


class WriterNode(Node):
    inputs = (topics.FIGURE_GROUND,)
    backlog = 256
    _file: BinaryIO | None = None

    def receive(self, message: Labels) -> None:
        # Opened late, so that a run that fails to start leaves an earlier file as it was.
        self._file = self._file or self.context.output_path(str(self.context.config.out)).open("wb")
        self._file.write(to_line(message))
        self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()
