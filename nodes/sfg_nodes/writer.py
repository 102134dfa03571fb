"""Writes the labels file."""

import os
from contextlib import suppress
from typing import BinaryIO

from sfg_stream import topics
from sfg_stream.errors import SfgError
from sfg_stream.messages.labels import Labels
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node
from sfg_stream.runtime.outputs import STANDARD_OUTPUT


class WriterNode(Node):
    inputs = (topics.FIGURE_GROUND,)
    backlog = 256
    read_only = True

    def __init__(self, context: Context, /) -> None:
        super().__init__(context)
        out = str(context.config.out)
        self._path = None if out == STANDARD_OUTPUT else context.output_path(out)
        self._file: BinaryIO | None = None

    def receive(self, message: Labels) -> None:
        try:
            # Opened late, so that a run that fails to start leaves an earlier file as it was.
            self._file = self._file or self._open()
            self._file.write(message.to_line())
            self._file.flush()
        except OSError as error:
            raise SfgError(f"can't write {self._path or 'to standard output'}: {error.strerror}") from None

    def close(self) -> None:
        if self._file:
            # Every line was flushed, so closing can only repeat an error that has been reported.
            with suppress(OSError):
                self._file.close()

    def _open(self) -> BinaryIO:
        return self._path.open("wb") if self._path else os.fdopen(os.dup(1), "wb")
