"""Turning decoded video frames into BGR arrays."""

from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

_TELLING_COLOUR = 16
_BT601_OR_UNTAGGED = (2, 5, 6)


class BgrConverter:
    """Left to itself, PyAV sets up a scaler and its threads anew for every frame."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, picture: av.VideoFrame) -> np.ndarray:
        return self._reformatter.reformat(picture, format="bgr24", threads=1).to_ndarray()


class OpenCvColours:
    """Gives the very pixels that `cv2.VideoCapture` would, so that users' own loops get the same labels.

    How OpenCV converts to BGR depends on its version and the video's colour tags. So it reads along until a telling
    frame shows that PyAV converts alike, which is usually the first, and otherwise it supplies the pixels.
    """

    def __init__(self, path: Path) -> None:
        self._opencv = cv2.VideoCapture()
        # A pipe can't be read twice.
        if path.is_file() and str(path).isprintable():
            self._opencv.open(str(path.absolute()), cv2.CAP_FFMPEG)
            self._opencv.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        self._to_bgr = BgrConverter()
        self._differs = False

    def of(self, picture: av.VideoFrame) -> np.ndarray:
        """`picture` is the file's next frame."""
        read, theirs = self._opencv.read() if self._opencv.isOpened() else (False, None)
        if not read or theirs is None or theirs.shape[:2] != (picture.height, picture.width):
            self.close()
            return self._to_bgr(picture)
        if not self._differs:
            self._differs = not np.array_equal(theirs, self._to_bgr(picture))
            if not self._differs and _is_telling(theirs, picture.colorspace):
                self.close()
        return theirs

    def close(self) -> None:
        self._opencv.release()


def _is_telling(image: np.ndarray, colorspace: int) -> bool:
    """Black is the same under any conversion, and gray under any matrix. All versions use BT.601's unless tagged."""
    sample = image[::16, ::16]
    return bool(np.ptp(sample, axis=None if colorspace in _BT601_OR_UNTAGGED else 2).max() >= _TELLING_COLOUR)
