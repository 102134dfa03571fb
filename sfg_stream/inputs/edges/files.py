"""Each frame's edges, from a file or a folder."""

from pathlib import Path

from sfg_stream.config import SourceConfig
from sfg_stream.inputs.annotations.files import FrameFiles
from sfg_stream.inputs.edges.reader import EdgeReader
from sfg_stream.messages import SuppliedEdges


class EdgeFiles(FrameFiles[SuppliedEdges]):
    def __init__(self, source: SourceConfig) -> None:
        super().__init__(Path(str(source.edges)), source, EdgeReader(source.edges_kind, related=not source.stills))
