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
_PNG_SIGNATURE = b"\x89PNG"
_DEPTH_HEADER_BYTES = 12


class UnknownEncoding(InputError):
    """The message may be sound, but isn't of a kind that can be labelled."""


def to_capture(message: Any) -> Capture:
    """With the header's frame_id, and its stamp unless the publisher left that at zero."""
    stamp = message.header.stamp
    nanoseconds = stamp.sec * NANOSECONDS + stamp.nanosec
    return Capture(
        to_array(message),
        Stamp.from_nanoseconds(nanoseconds) if nanoseconds else None,
        frame_id=message.header.frame_id,
    )


def to_array(message: Any) -> np.ndarray:
    """An Image or CompressedImage as (height, width) gray or (height, width, 3) BGR, in uint8 or uint16."""
    data = np.frombuffer(message.data, np.uint8)
    return _decompress(data, message.format) if hasattr(message, "format") else _unpack(data, message)


def _unpack(data: np.ndarray, message: Any) -> np.ndarray:
    encoding, width, height, step = message.encoding.strip().lower(), message.width, message.height, message.step
    if encoding not in _ENCODINGS:
        raise UnknownEncoding(
            f"the image encoding {message.encoding!r:.40} is not supported;"
            " use 8 or 16-bit mono, RGB, BGR or Bayer, or YUV 4:2:2"
        )
    check_frame_size(width, height)
    depth, channels, conversion = _ENCODINGS[encoding]
    row = width * channels * depth
    # Hand-written publishers often leave the step out, or count it in pixels.
    step = row if data.size == row * height else step
    if step < row or data.size < step * (height - 1) + row:
        raise InputError(f"{data.size:,} bytes with a step of {step:,} don't make a {width}x{height} {encoding} image")
    dtype = np.dtype(f"{'>' if message.is_bigendian else '<'}u{depth}")
    image = np.ndarray((height, width, channels), dtype, data.data, strides=(step, channels * depth, depth))
    return _convert(image.astype(f"=u{depth}", order="C"), conversion, encoding)


def _decompress(data: np.ndarray, description: str) -> np.ndarray:
    """The bytes say what the codec is. Publishers describe it in too many ways, and often wrongly."""
    if data[_DEPTH_HEADER_BYTES:][: len(_PNG_SIGNATURE)].tobytes() == _PNG_SIGNATURE:
        data = data[_DEPTH_HEADER_BYTES:]  # compressedDepth
    # The camera's calibration holds for the pixels as they are, so an EXIF rotation must not turn them.
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    image = decode_image(data.tobytes(), f"the data in the format {description!r:.60}", flags)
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
