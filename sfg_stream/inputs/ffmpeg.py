"""What video files, streams and bags share of PyAV: opening, choosing a track, and making arrays of its pictures."""

import warnings
from functools import partial
from typing import Any, cast

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from sfg_stream.inputs.orientation import Orientation
from sfg_stream.vision.limits import MAX_FRAME_PIXELS, check_frame_size

SIZE_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}
# FFmpeg plays text files as pictures of a terminal.
_TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")

# Tags are often not UTF-8. PyAV 19 takes them as they come, and earlier releases have to be told to.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
open_input = partial(av.open, mode="r", **_LENIENT)

# Which of our options apply is known only once FFmpeg has seen the input. Other callers of PyAV keep this warning.
warnings.filterwarnings("ignore", r"The .* did not use these options", module=r"sfg_(stream|plugins)\.")


def main_track(container: "av.container.InputContainer") -> "av.VideoStream | None":
    """The video track that a player would choose. Cover art doesn't count."""
    track = cast("av.VideoStream | None", container.streams.best("video"))
    if track is None or track.disposition & Disposition.attached_pic:
        return None
    if track.codec_context is None or track.codec_context.name in _TEXT_CODECS:
        return None
    if pixels_of(track):
        check_frame_size(track.codec_context.width, track.codec_context.height)
    return track


def pixels_of(track: "av.VideoStream") -> int:
    return track.codec_context.width * track.codec_context.height


def checking_options(codec: str) -> dict[str, str]:
    """These two decoders hide damage unless asked. Others flag it, and would stop at harmless oddities if asked."""
    return SIZE_LIMIT | ({"err_detect": "explode"} if codec in ("mjpeg", "hevc") else {})


class PictureConverter:
    """Makes arrays of one track's pictures, the way round that players show them."""

    def __init__(self, track: "av.VideoStream | None" = None) -> None:
        # Left to itself, PyAV sets up a scaler and its threads anew for every frame.
        self._reformat = partial(VideoReformatter().reformat, threads=1)
        self._stored_aspect = float(track.sample_aspect_ratio or 1) if track else 1.0
        self._orientation: Orientation | None = None

    @property
    def pixel_aspect(self) -> float:
        """Of the last array made."""
        return 1 / self._stored_aspect if self._orientation and self._orientation.transpose else self._stored_aspect

    def __call__(self, picture: av.VideoFrame) -> np.ndarray:
        if self._orientation is None or picture.key_frame:
            self._orientation = _orientation_of(picture)
        return self._orientation.apply(self._to_array(picture))

    def _to_array(self, picture: av.VideoFrame) -> np.ndarray:
        """BGR in 8 bits, but for the formats that hold a sensor's own values, which may fill few of their bits."""
        form = picture.format
        bits = form.components[0].bits
        if bits > 8 and form.name.startswith("gray"):
            return picture.to_ndarray()
        if bits == 16 and form.is_rgb:
            return np.ascontiguousarray(self._reformat(picture, format="rgb48le").to_ndarray()[..., ::-1])
        return self._reformat(picture, format="bgr24").to_ndarray()


def _orientation_of(picture: av.VideoFrame) -> Orientation:
    # `picture.side_data` would tie the picture into a cycle, and keep its memory until a collection.
    matrix = SideDataContainer(picture).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return Orientation()
    return Orientation.from_matrix(*np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].tolist())
