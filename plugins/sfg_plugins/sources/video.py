"""A video file."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from sfg_stream.errors import InputError
from sfg_stream.header import Stamp
from sfg_stream.plugin import Capture, Source


class Video(Source):
    """A video file, with its container's timestamps."""

    priority = -1

    def __init__(self, uri: str, /) -> None:
        if not Path(uri).exists():
            raise InputError(f"{uri} doesn't exist")
        self._capture = cv2.VideoCapture(uri, cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise InputError(f"{uri} is not a video that can be decoded")
        self.total = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))) or None

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri

    def frames(self) -> Iterator[Capture]:
        while (read := self._capture.read())[0]:
            yield Capture(read[1], Stamp.from_seconds(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000))

    def close(self) -> None:
        self._capture.release()
