"""Stage 1: captures become numbered, stamped frames."""

from copy import copy
from typing import Any, NamedTuple, TypeVar

from sfg_stream.config import SourceConfig
from sfg_stream.inputs.annotations.files import FrameFiles
from sfg_stream.inputs.annotations.reader import Reader
from sfg_stream.inputs.depth.intake import DepthIntake
from sfg_stream.inputs.edges import EdgeFiles, EdgeReader
from sfg_stream.inputs.objects import ObjectFiles, ObjectReader
from sfg_stream.messages import Frame, SuppliedEdges
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.messages.objects import SuppliedObjects
from sfg_stream.plugin import Capture
from sfg_stream.stages.stage import Stage
from sfg_stream.text.wording import valid_text
from sfg_stream.vision.images import size_of
from sfg_stream.vision.pixels import PixelConverter

T = TypeVar("T")


class _Progress(NamedTuple):
    """The readers learn from each frame, so a call works on copies of them."""

    previous: Header | None
    convert: PixelConverter
    read_edges: EdgeReader
    depth: DepthIntake


class Ingest(Stage):
    state: _Progress

    def __init__(self, name: str, source: SourceConfig) -> None:
        self._name, self._source = name, source
        self._edge_files = EdgeFiles(source) if source.edges else None
        self._object_files = ObjectFiles(source.objects, source) if source.objects else None
        read_edges = EdgeReader(source.edges_kind, related=not source.stills)
        self.state = _Progress(None, PixelConverter(source.bits, source.stills), read_edges, DepthIntake(name, source))

    def __call__(self, capture: Capture) -> Frame:
        state = _Progress._make(map(copy, self.state))
        capture = state.depth.halved(capture)
        previous, image = state.previous, state.convert(capture.image)
        seq = int(capture.seq) if capture.seq is not None else previous.seq + 1 if previous else 0
        given = capture.stamp
        # NumPy's integers, as a camera's SDK may give, would overflow as nanoseconds.
        stamp = Stamp(int(given.sec), int(given.nanosec)) if given else Stamp.from_seconds(seq / self._source.fps)
        width, height = size = size_of(image)
        continues = previous is not None and previous.size == size and previous.stamp <= stamp
        header = Header(
            source=self._name,
            frame_id=valid_text(capture.frame_id),
            seq=seq,
            name=valid_text(capture.name),
            stamp=stamp,
            width=width,
            height=height,
            reset=capture.reset or self._source.stills or state.convert.rescaled or not continues,
            shed=capture.shed,
        )
        edges = _supplied(capture.edges, SuppliedEdges, state.read_edges, self._edge_files, header)
        objects = _supplied(capture.objects, SuppliedObjects, ObjectReader(), self._object_files, header)
        extras = capture.extras | state.depth(capture, header, image)
        frame = Frame(header, image, edges, objects, **extras)
        self.state = state._replace(previous=header)
        return frame


def _supplied(given: Any, kind: type[T], read: Reader[T], files: FrameFiles[T] | None, header: Header) -> T | None:
    """Files take the place of what was recorded, but not of what a caller gives with the frame."""
    if given is None or isinstance(given, kind):
        return files(header) if files else given
    return read(given, header.size, header.name)
