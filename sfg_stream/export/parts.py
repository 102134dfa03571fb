"""A live run's Parquet. A file can't be read until it has its footer, so the run writes a series of whole ones."""

import io
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sfg_stream.export.formats import PARQUET, Writer
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.outputs.files import Output


class ParquetFile(Output):
    def part(self, number: int) -> "ParquetFile":
        return replace(self, path=self.path.with_stem(f"{self.path.stem}-{number:06}")) if number else self

    def at_risk(self) -> Iterable[Path]:
        if not self.live:
            return [self.path]
        family = re.compile(re.escape(self.path.stem) + r"(-\d{6,})?" + re.escape(self.path.suffix))
        return [file for file in self.path.parent.glob("*") if family.fullmatch(file.name)]

    def remove_later_parts(self) -> None:
        """Those of a run that --overwrite replaces would be read as this one's. Without it, there are none."""
        for file in self.existing():
            if file != self.path and self.is_of_this_kind(file):
                file.unlink()


class Parts:
    """Gathers a part in memory, compressed, so that no unfinished file ever spoils a query over the others."""

    def __init__(self, output: ParquetFile, seconds: float) -> None:
        self._output, self._seconds = output, seconds
        self._written, self._due_at = 0, 0.0
        self._content = io.BytesIO()
        self._writer: Writer | None = None

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        if self._writer is None:
            self._content, self._due_at = io.BytesIO(), time.monotonic() + self._seconds
            self._writer = PARQUET.writer(self._content)
        self._writer.add(labels)

    def write_if_due(self) -> None:
        if time.monotonic() >= self._due_at:
            self.close()

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
            part = self._output.part(self._written)
            with part.writing(), part.create() as file:
                file.write(self._content.getbuffer())
                if not self._written:
                    part.remove_later_parts()
            self._written += 1
