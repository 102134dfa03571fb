"""ROS image messages as arrays. They are read by their fields, so those of rclpy and of rosbags both do."""

from typing import Any

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import decode_image
from sfg_stream.messages.header import NANOSECONDS, Stamp
from sfg_stream.plugin import Capture
from sfg_stream.vision.limits import check_frame_size

# Channels, and the conversion to BGR. Each of these names is followed by 8 or 16 for the bits.
_COLOURS = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    # ROS names a Bayer pattern from the image's corner, and OpenCV from one row and one column further in.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{bits}": (bits // 8, *layout) for name, layout in _COLOURS.items() for bits in (8, 16)},
    **{
        f"{bits}uc{_COLOURS[name][0]}": (bits // 8, *_COLOURS[name])
        for name in ("mono", "bgr", "bgra")
        for bits in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2BGR_YUY2)),
}
_HALF_CHROMA = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
# By what publishers call them, which may be an encoder's name such as libx264 or hevc_nvenc.
_VIDEO_CODECS = {"264": "h264", "265": "hevc", "hevc": "hevc", "vp8": "vp8", "vp9": "vp9", "av1": "libdav1d"}
_PNG_SIGNATURE = b"\x89PNG"
_DEPTH_HEADER_BYTES = 12


class UnknownEncoding(InputError):
    """The message may be sound, but isn't of a kind that can be labelled."""


def to_capture(message: Any) -> Capture:
    return Capture(to_array(message), stamp_of(message), frame_id=frame_id_of(message))


def stamp_of(message: Any) -> Stamp | None:
    """None if the publisher left it at zero. Foxglove's messages have no header, but the same two fields."""
    stamp = message.header.stamp if hasattr(message, "header") else message.timestamp
    nanoseconds = stamp.sec * NANOSECONDS + stamp.nanosec
    return Stamp.from_nanoseconds(nanoseconds) if nanoseconds else None


def frame_id_of(message: Any) -> str:
    return getattr(message, "header", message).frame_id


def video_codec_of(message: Any) -> str | None:
    """FFmpeg's decoder for a message that is a frame of a video; None for a picture that stands alone."""
    description = getattr(message, "format", "").lower()
    if bytes(message.data[:4]).startswith((b"\xff\xd8", _PNG_SIGNATURE)):
        return None
    return next((codec for word, codec in _VIDEO_CODECS.items() if word in description), None)


def to_array(message: Any) -> np.ndarray:
    """An Image or CompressedImage as (height, width) gray or (height, width, 3) BGR, in uint8 or uint16."""
    data = np.frombuffer(message.data, np.uint8)
    return _decompress(data, message.format) if hasattr(message, "format") else _unpack(data, message)


def _unpack(data: np.ndarray, message: Any) -> np.ndarray:
    encoding, width, height, step = message.encoding.strip().lower(), message.width, message.height, message.step
    if encoding not in _ENCODINGS and encoding not in (*_HALF_CHROMA, "nv24"):
        raise UnknownEncoding(
            f"the image encoding {message.encoding!r:.40} is not supported;"
            " use 8 or 16-bit mono, RGB, BGR or Bayer, YUV 4:2:2, NV12, NV21 or NV24"
        )
    check_frame_size(width, height)
    depth, channels, conversion = _ENCODINGS.get(encoding) or (1, 1, _HALF_CHROMA.get(encoding))
    # The colours follow as further rows, which some publishers count in the height.
    rows = height if encoding in _ENCODINGS else 3 * height if encoding == "nv24" else 3 * height // 2
    rows = height if encoding in _HALF_CHROMA and data.size == width * height else rows
    row = width * channels * depth
    # Hand-written publishers often leave the step out, or count it in pixels.
    step = row if data.size == row * rows else step
    if step < row or data.size < step * (rows - 1) + row:
        raise InputError(f"{data.size:,} bytes with a step of {step:,} don't make a {width}x{height} {encoding} image")
    dtype = np.dtype(f"{'>' if message.is_bigendian else '<'}u{depth}")
    image = np.ndarray((rows, width, channels), dtype, data.data, strides=(step, channels * depth, depth))
    if encoding == "nv24":
        chroma = np.ndarray((height, width, 2), np.uint8, np.pad(data, (0, step)).data, step * height, (2 * step, 2, 1))
        return cv2.cvtColor(np.dstack([image[:height], chroma[..., ::-1]]), cv2.COLOR_YCrCb2BGR)
    return _convert(image.astype(f"=u{depth}", order="C"), conversion, encoding)


def _decompress(data: np.ndarray, description: str) -> np.ndarray:
    """The bytes say what the codec is. Publishers describe it in too many ways, and often wrongly."""
    if data[_DEPTH_HEADER_BYTES:][: len(_PNG_SIGNATURE)].tobytes() == _PNG_SIGNATURE:
        data = data[_DEPTH_HEADER_BYTES:]  # compressedDepth
    # The camera's calibration holds for the pixels as they are, so an EXIF rotation must not turn them.
    image = decode_image(data.tobytes(), f"the data in the format {description!r:.60}", upright=False)
    # A Bayer image is compressed as gray, and only the description tells it apart.
    encoding = description.partition(";")[0].strip().lower()
    is_mosaic = image.ndim == 2 and encoding.startswith("bayer") and encoding in _ENCODINGS
    return _convert(image, _ENCODINGS[encoding][2], encoding) if is_mosaic else image


def _convert(image: np.ndarray, conversion: int | None, encoding: str) -> np.ndarray:
    if conversion is None:
        return image[..., 0] if image.shape[2] == 1 else image
    try:
        return cv2.cvtColor(image, conversion)
    except cv2.error:
        raise InputError(f"a {encoding} image can't be {image.shape[1]}x{image.shape[0]}") from None
