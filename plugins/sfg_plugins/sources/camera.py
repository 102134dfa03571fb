"""A local camera."""

from collections.abc import Iterator

import cv2

from sfg_stream.errors import InputError
from sfg_stream.plugin import Capture, Source


class Camera(Source):
    """A camera, by index or device."""

    live = True

    def __init__(self, uri: str, /) -> None:
        self._capture = cv2.VideoCapture(int(uri) if uri.isdecimal() else uri)
        if not self._capture.isOpened():
            raise InputError(f"can't open the camera {uri}")

    @staticmethod
    def accepts(uri: str) -> bool:
        return uri.isdecimal() or uri.startswith(("/dev/video", "/dev/v4l/"))

    def frames(self) -> Iterator[Capture]:
        while (read := self._capture.read())[0]:
            yield Capture(read[1])

    def close(self) -> None:
        self._capture.release()
