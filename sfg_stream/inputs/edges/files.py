"""A source's `edges` setting."""

from pathlib import Path

from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.files import FrameFiles
from sfg_stream.inputs.edges.reader import EdgeReader
from sfg_stream.messages import SuppliedEdges
from sfg_stream.messages.header import Header


class EdgeFiles:
    def __init__(self, source: SourceConfig) -> None:
        self._if_missing = source.missing_edges
        self._read = EdgeReader(source.edges_kind, related=not source.stills)
        self._files = FrameFiles(Path(str(source.edges)), source, self._read)

    def __call__(self, header: Header) -> SuppliedEdges | None:
        """None leaves the frame to the detector."""
        edges = self._files.find(header)
        if edges is not None or self._if_missing == "detect":
            return edges
        if self._if_missing == "empty" or self._files.is_empty(header):
            return self._read([], header.size)
        raise InputError(f"{self._files.lacks(header)}; to go on without, set source.missing_edges to empty or detect")
