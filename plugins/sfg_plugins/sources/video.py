"""A video file."""

from collections.abc import Iterator

from sfg_stream.inputs.opening import begin_reading, existing_path
from sfg_stream.plugin import Capture, Source, Unreadable


class Video(Source):
    """A video file, upright, with its container's timestamps."""

    priority = -1
    gives_away = True

    def __init__(self, uri: str, /) -> None:
        from sfg_stream.inputs.video_decoding import VideoFile

        self._file = VideoFile(existing_path(uri))
        self.total = self._file.expected_frames
        self._frames = begin_reading(self._file.frames())

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri

    def frames(self) -> Iterator[Capture | Unreadable]:
        return self._frames

    def close(self) -> None:
        self._file.close()
