"""Each frame's objects, from a file or a folder."""

from pathlib import Path

from sfg_stream.config import SourceConfig
from sfg_stream.inputs.annotations.files import FrameFiles
from sfg_stream.inputs.objects.reader import ObjectReader
from sfg_stream.messages.objects import SuppliedObjects


class ObjectFiles(FrameFiles[SuppliedObjects]):
    unlisted_is_empty = True

    def __init__(self, path: str | Path, source: SourceConfig) -> None:
        super().__init__(Path(path), source, ObjectReader())
