"""From a recording or a labels file to another format, a frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from sfg_stream.errors import InputError, MessageError
from sfg_stream.export.formats import BY_SUFFIX, COCO, FOXGLOVE, RERUN
from sfg_stream.inputs.mcap_files import profile_of
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.messages.labels_file import read_labels
from sfg_stream.outputs.files import Output
from sfg_stream.recording.reader import RecordingReader

_Pair = tuple[Labels, Frame | None]


class Conversion:
    def __init__(self, source: Path, target: Path) -> None:
        if target.suffix.lower() not in BY_SUFFIX:
            raise InputError(f"{target} should end in one of {', '.join(BY_SUFFIX)}")
        self._source, self._format = source, BY_SUFFIX[target.suffix.lower()]
        self._format.load()
        self.output = Output(target, self._format.signature)
        self.problems: list[str] = []
        """One line for each part of the source that could not be read. The rest is still converted."""

    def run(self, stopped: Callable[[], bool]) -> Iterator[None]:
        """Yields once for each frame. The output is left as it was unless there is a first frame to write."""
        pairs = self._recorded() if self._source.is_file() and profile_of(self._source) is not None else self._lines()
        if (first := next(pairs, None)) is None:
            raise InputError(self.problems[0] if self.problems else f"{self._source} holds no frames")
        if self._format is COCO and first[0].regions is None:
            raise InputError(f"{self._source} has no regions to write as COCO; label it with --regions")
        with self.output.writing(), self.output.create() as file, closing(self._format.writer(file)) as writer:
            for pair in chain([first], pairs):
                writer.add(*pair)
                yield
                if stopped():
                    return

    def _lines(self) -> Iterator[_Pair]:
        try:
            yield from ((labels, None) for labels in read_labels(self._source))
        except InputError as error:
            self.problems.append(str(error))

    def _recorded(self) -> Iterator[_Pair]:
        with RecordingReader(self._source) as recording:
            self.problems = recording.problems
            for entry in recording.entries():
                try:
                    yield entry.labels(), entry.frame() if self._format in (FOXGLOVE, RERUN) else None
                except MessageError as error:
                    self.problems.append(f"{self._source}: the frame at {entry.time:.3f} s is left out: {error}")
