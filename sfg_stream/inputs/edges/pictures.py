"""Edge maps, masks and label images of any depth and colour, as one integer per pixel."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import decode_image
from sfg_stream.vision.images import size_of

Kind = Literal["edge-map", "mask", "labels"]

_PNG, _JPEG = b"\x89PNG", b"\xff\xd8"
_PALETTE_COLOUR_TYPE = b"\x03"
_TRANSPARENT = -1


@dataclass(frozen=True, eq=False)
class Picture:
    values: np.ndarray
    """int32: the gray level, the palette index, or the colour as 0xRRGGBB."""
    low: int
    high: int
    colours: np.ndarray | None
    """The BGR image, where `values` only name colours and say nothing of strength."""
    kind: Kind | None
    """Set where the form alone settles it."""


def check_size(found: tuple[int, ...], size: tuple[int, int]) -> None:
    if found != size:
        turned = found[::-1] == size
        fix = "turn them as the upright frame is" if turned else "make them at the frame's size"
        raise InputError(f"they are {'x'.join(map(str, found))}, but the frame is {size[0]}x{size[1]}; {fix}")


def decode(data: bytes, size: tuple[int, int]) -> Picture:
    """From the content of an image file."""
    is_png = data.startswith(_PNG) and len(data) > 25
    if is_png:
        # The header is enough to refuse a picture that would take long to decode.
        check_size(tuple(np.frombuffer(data, ">u4", 2, 16).tolist()), size)
    if is_png and data[25:26] == _PALETTE_COLOUR_TYPE:
        return _decode_palette(data)
    # Only a JPEG is turned by its EXIF tag, because the flag that does so also discards alpha.
    flags = cv2.IMREAD_ANYCOLOR if data.startswith(_JPEG) else cv2.IMREAD_UNCHANGED
    image = decode_image(data, "the file", flags)
    check_size(size_of(image), size)
    return _from_image(image)


def from_arrays(edges: Any, size: tuple[int, int]) -> Picture | None:
    """From an image, or from a stack or list of object masks. None for anything else, such as lists of points."""
    shape = size[::-1]
    if isinstance(edges, list | tuple) or np.ndim(edges) == 3:
        first: tuple[int, ...] = np.shape(edges[0]) if len(edges) and hasattr(edges[0], "shape") else ()
        is_image = isinstance(edges, np.ndarray) and edges.shape[-1] <= 4
        if len(first) == 2 and first[-1] != 2 and not is_image:
            return _from_masks(edges, size)
    if not isinstance(edges, np.ndarray) or edges.ndim not in (2, 3):
        return None
    if edges.shape[:2] != shape and edges.shape[-1] == 2:
        return None
    check_size(size_of(edges), size)
    return _from_image(edges)


def _from_masks(masks: Any, size: tuple[int, int]) -> Picture:
    """Mask i becomes region i + 1, and covers those before it."""
    if len(masks) == 1:
        check_size(np.shape(masks[0])[::-1], size)
        return _from_image(np.asarray(masks[0]))
    regions = np.zeros(size[::-1], np.int32)
    for region, mask in enumerate(map(np.asarray, masks), start=1):
        check_size(mask.shape[::-1], size)
        regions[mask > max(mask.max() / 2, 0)] = region
    return _picture(regions, kind="labels")


def _decode_palette(data: bytes) -> Picture:
    """OpenCV would give the colours alone, but in a label image it is the index that names a region."""
    import av

    try:
        (frame,) = av.CodecContext.create("png", "r").decode(av.Packet(data))
        indices, palette = frame.to_ndarray()
    except (av.FFmpegError, ValueError):
        raise InputError("the file is not an image that can be decoded") from None
    # The palette comes as ARGB.
    colours = np.ascontiguousarray(palette[:, ::-1]).view(np.uint32).take(indices)[..., None].view(np.uint8)
    is_gray = not np.ptp(palette[: int(indices.max()) + 1, 1:], axis=1).any()
    return _from_image(colours) if is_gray else _picture(indices, colours[..., :3])


def _from_image(image: np.ndarray) -> Picture:
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype.kind not in "biuf" or channels not in (1, 3, 4):
        raise InputError(f"an image should hold numbers in 1, 3 or 4 channels, not {image.dtype} {image.shape}")
    if channels == 1:
        return _picture(_integers(image.reshape(image.shape[:2])))
    if channels == 4:
        return _with_alpha(_from_image(image[..., :3]), image[..., 3])
    blue, green, red = np.moveaxis(image, 2, 0)
    if np.array_equal(blue, green) and np.array_equal(green, red):
        return _picture(_integers(blue))
    if image.dtype != np.uint8:
        levels = _integers(image).astype(np.float32)
        image = cv2.convertScaleAbs(levels, alpha=255 / max(float(levels.max()), 1))
    return _picture(cv2.cvtColor(image, cv2.COLOR_BGR2BGRA).view("<i4")[..., 0] & 0xFFFFFF, image)


def _with_alpha(opaque: Picture, alpha: np.ndarray) -> Picture:
    """Flat colours on a clear ground are labels. For a cut-out or a drawing in one colour, alpha is the picture."""
    if alpha.min() == alpha.max():
        return opaque
    covered = alpha > alpha.max() / 2
    values = np.where(covered, opaque.values, _TRANSPARENT)
    changes = np.count_nonzero((values[:, 1:] != values[:, :-1]) & covered[:, 1:] & covered[:, :-1])
    is_flat = changes < np.count_nonzero(covered) / 10 and np.ptp(values[covered]) > 0
    return _picture(values if is_flat else _integers(alpha))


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


def _picture(values: np.ndarray, colours: np.ndarray | None = None, kind: Kind | None = None) -> Picture:
    values = np.array(values, np.int32, order="C")
    return Picture(values, int(values.min()), int(values.max()), colours, kind)
