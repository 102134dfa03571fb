"""Writes the labels, as JSON lines or Parquet."""

import json
import logging
import mimetypes
import os
import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from sfg_stream import topics
from sfg_stream.config import Config
from sfg_stream.config.schema import Positive
from sfg_stream.errors import InputError
from sfg_stream.export.formats import PARQUET, Writer
from sfg_stream.export.parts import ParquetFile, Parts
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.output_node import Output, OutputNode
from sfg_stream.runtime.outputs import STANDARD_OUTPUT
from sfg_stream.text.wording import valid_text

log = logging.getLogger(__name__)

_FIRST_LINE = re.compile(rb'\{"version":\d+,"source":"[^"]*","frame_id":"')


class _LabelsFile(Output):
    def check_writable(self) -> None:
        if str(mimetypes.guess_type(self.path)[0]).startswith(("image/", "video/")):
            raise InputError(f"{self}: --out writes labels as JSON lines or Parquet; for pictures, use --overlay")
        super().check_writable()


class WriterNode(OutputNode):
    inputs = (topics.FIGURE_GROUND,)
    backlog = 256
    read_only = True

    @classmethod
    def declare(cls, config: Config, parameters: Mapping[str, Any]) -> list[Output]:
        if config.out == STANDARD_OUTPUT:
            if sys.stdout is None:
                raise InputError("--out -: standard output is closed")
            return []
        if (path := Path(str(config.out))).suffix.lower() == ".parquet":
            PARQUET.load()
            return [ParquetFile(path, PARQUET.signature, "--out")]
        return [_LabelsFile(path, _FIRST_LINE, "--out")]

    def __init__(self, context: Context, /, part_seconds: Positive = 60) -> None:
        """A live run finishes a Parquet file every `part_seconds`."""
        super().__init__(context)
        self._output = self.files[0] if self.files else Output(Path("to standard output"))
        self._part_seconds = part_seconds
        self._opened = ExitStack()
        self._writer: Writer | None = None
        if isinstance(self._output, ParquetFile) and context.config.regions.enabled:
            log.warning("Parquet holds contours alone; to keep the regions too, add --record or write JSON lines")

    def receive(self, message: Labels) -> None:
        with self._output.writing():
            # Opened late, so that a run that fails to start leaves an earlier file as it was.
            self._writer = self._writer or self._opened.enter_context(closing(self._open()))
            self._writer.add(message)

    def tick(self) -> None:
        if isinstance(self._writer, Parts):
            self._writer.write_if_due()

    def close(self) -> None:
        with self._output.writing():
            self._opened.close()

    def _open(self) -> Writer:
        output = self._output
        if not isinstance(output, ParquetFile):
            return _Lines(output.create() if self.files else os.fdopen(os.dup(1), "wb"))
        if output.live and not output.is_stream:
            return Parts(output, self._part_seconds)
        return PARQUET.writer(self._opened.enter_context(output.create()))


class _Lines:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        self._file.write(_line(labels))
        self._file.flush()

    def close(self) -> None:
        # Every line was flushed, so closing can only repeat an error that has been reported.
        with suppress(OSError):
            self._file.close()


def _line(labels: Labels) -> bytes:
    try:
        return labels.to_line()
    except TypeError:
        # A name or an id holds half a surrogate pair, which only this slower encoder lets through to be mended.
        line = json.dumps(labels.to_record(), default=_plain, ensure_ascii=False, separators=(",", ":"))
        return valid_text(line).encode() + b"\n"


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else vars(value)
