"""Edge maps, masks and label images of any depth and colour, as one integer per pixel."""

import io
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image, ImageOps

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.shapes import Size, check_size
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES
from sfg_stream.vision.cracks import count_cracks, count_crisp_cracks
from sfg_stream.vision.images import size_of
from sfg_stream.vision.limits import check_frame_size

_TRANSPARENT = -1
_CRISP_SHARE = 0.6
_GRAY_MODES = ("1", "L", "I", "F")


@dataclass(frozen=True, eq=False)
class Picture:
    values: np.ndarray
    """int32: the gray level, the palette index, or the colour as 0xRRGGBB."""
    low: int
    high: int
    colours: np.ndarray | None
    """The BGR image, where `values` only name colours and say nothing of strength."""

    @staticmethod
    def of(values: np.ndarray, colours: np.ndarray | None = None) -> "Picture":
        values = np.array(values, np.int32, order="C")
        return Picture(values, int(values.min()), int(values.max()), colours)

    @cached_property
    def is_binary(self) -> bool:
        return bool(((self.values == self.low) | (self.values == self.high)).all())

    @cached_property
    def is_crisp(self) -> bool:
        """Whether most changes of value are steps between flat areas, as in labels and unlike in blur or noise."""
        return count_crisp_cracks(self.values) >= _CRISP_SHARE * count_cracks(self.values)

    @cached_property
    def ground(self) -> float:
        """The value that covers most of the picture, if one does."""
        return float(_median_pixel(self.values))

    @cached_property
    def strength(self) -> np.ndarray:
        """uint8: how far each pixel is from the ground, with 255 for the farthest."""
        if self.colours is not None:
            ground = np.array([*_median_pixel(self.colours), 0.0])
            distance = np.maximum.reduce(cv2.split(cv2.absdiff(np.ascontiguousarray(self.colours), ground)))
        elif self.ground > (self.low + self.high) / 2:
            distance = self.high - self.values
        else:
            distance = self.values - self.low
        return cv2.convertScaleAbs(distance, alpha=255 / max(float(distance.max()), 1))

    def as_mask(self) -> np.ndarray:
        """Two regions: a clean mask's own values, or else 0 and 255."""
        if self.is_binary:
            return self.values
        if self.is_crisp:
            covered = self.values != self.low
        elif self.colours is None:
            covered = self.values > (self.low + self.high) / 2
        else:
            covered = self.strength > 127
        return covered * np.int32(255)


def decode(data: bytes, size: Size | None = None) -> Picture:
    """From the content of an image file, turned as its EXIF says. It must then have `size`, if that is given."""
    try:
        picture = _decode(data, size)
    except (OSError, SyntaxError, EOFError, cv2.error, Image.DecompressionBombError):
        raise InputError("the file is not an image that can be decoded") from None
    check_size(size_of(picture.values), size or size_of(picture.values))
    return picture


def _decode(data: bytes, size: Size | None) -> Picture:
    # Pillow would otherwise try all that it knows, and runs another program for PostScript.
    formats = [name for suffix, name in Image.registered_extensions().items() if suffix in IMAGE_SUFFIXES]
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=formats)
    except Image.UnidentifiedImageError:
        return _decode_deep(data)
    # The header is enough to refuse a picture that would take long to decode.
    if size and image.size != size[::-1]:
        check_size(image.size, size)
    check_frame_size(*image.size)
    if image.mode.startswith("RGB") and ";16" in str(getattr(image, "tile", "")):
        return _decode_deep(data)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.split(";")[0] in _GRAY_MODES:
        return from_image(np.asarray(image.convert("L") if image.mode == "1" else image))
    colours = cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    # In a label image it is the index that names a region, unless the palette only stands for gray levels.
    if image.mode == "P" and (colours[..., :2] != colours[..., 1:3]).any():
        return Picture.of(np.asarray(image), colours[..., :3])
    return from_image(colours)


def _decode_deep(data: bytes) -> Picture:
    """Pillow has no mode for 64-bit floats, and keeps only the high byte of 16-bit colours."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise OSError
    return from_image(image)


def from_image(image: np.ndarray) -> Picture:
    """From gray, BGR or BGRA pixels."""
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype.kind not in "biuf" or channels not in (1, 3, 4):
        raise InputError(f"an image should hold numbers in 1, 3 or 4 channels, not {image.dtype} {image.shape}")
    if channels == 1:
        return Picture.of(_integers(image.reshape(image.shape[:2])))
    if channels == 4:
        return _with_alpha(from_image(image[..., :3]), image[..., 3])
    blue, green, red = np.moveaxis(image, 2, 0)
    if np.array_equal(blue, green) and np.array_equal(green, red):
        return Picture.of(_integers(blue))
    if image.dtype != np.uint8:
        levels = _integers(image).astype(np.float32)
        image = cv2.convertScaleAbs(levels, alpha=255 / max(float(levels.max()), 1))
    return Picture.of(cv2.cvtColor(image, cv2.COLOR_BGR2BGRA).view("<i4")[..., 0] & 0xFFFFFF, image)


def _with_alpha(opaque: Picture, alpha: np.ndarray) -> Picture:
    """Flat colours on a clear ground are labels. For a cut-out or a drawing in one colour, alpha is the picture."""
    if alpha.min() == alpha.max():
        return opaque
    covered = alpha > alpha.max() / 2
    values = np.where(covered, opaque.values, _TRANSPARENT)
    changes = np.count_nonzero((values[:, 1:] != values[:, :-1]) & covered[:, 1:] & covered[:, :-1])
    is_flat = changes < np.count_nonzero(covered) / 10 and np.ptp(values[covered]) > 0
    return Picture.of(values if is_flat else _integers(alpha))


def _integers(image: np.ndarray) -> np.ndarray:
    """Whole numbers keep their values. Fractions are strengths, and are spread over 0 to 255."""
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError("the image holds NaN or infinity; replace those with 0")
    if image.dtype.kind == "f" and (image != image.round()).any():
        if image.min() < 0:
            raise InputError("the image holds negative fractions, as logits do; threshold it first, as in `logits > 0`")
        return (image / image.max() * 255).round()
    if image.dtype.itemsize > 2 and not -(2**31) <= float(image.min()) <= float(image.max()) < 2**31:
        raise InputError("region numbers should fit in 32 bits, signed; number them afresh")
    return image


def _median_pixel(image: np.ndarray) -> np.ndarray:
    pixels = image.reshape(-1, *image.shape[2:])
    return np.median(pixels[:: 1 + 2 * (len(pixels) // 20_000)], axis=0)
