"""Writes the labels file."""

import json
import mimetypes
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from sfg_stream import topics
from sfg_stream.config import Config
from sfg_stream.errors import InputError
from sfg_stream.messages.labels import Labels
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.output_node import Output, OutputNode
from sfg_stream.runtime.outputs import STANDARD_OUTPUT
from sfg_stream.text.wording import valid_text

_FIRST_LINE = re.compile(rb'\{"version":\d+,"source":"[^"]*","frame_id":"')


class _LabelsFile(Output):
    def check_writable(self) -> None:
        if str(mimetypes.guess_type(self.path)[0]).startswith(("image/", "video/")):
            raise InputError(f"{self}: --out writes labels as JSON lines; for pictures, use --overlay")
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
        return [_LabelsFile(Path(str(config.out)), _FIRST_LINE, "--out")]

    def __init__(self, context: Context, /) -> None:
        super().__init__(context)
        self._output = self.files[0] if self.files else Output(Path("to standard output"))
        self._file: BinaryIO | None = None

    def receive(self, message: Labels) -> None:
        with self._output.writing():
            # Opened late, so that a run that fails to start leaves an earlier file as it was.
            self._file = self._file or (self._output.create() if self.files else os.fdopen(os.dup(1), "wb"))
            self._file.write(_line(message))
            self._file.flush()

    def close(self) -> None:
        if self._file:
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
