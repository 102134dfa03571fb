"""What a worse or differently mounted camera would have seen, with the truth and the supplied edges moved to match."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label

from sfg_stream.scoring.matching import Contours, along
from sfg_stream.scoring.tally import Truth
from sfg_stream.vision.images import size_of, to_gray

_NOISE_SIGMA = 10  # gray levels
_BLUR_SIGMA = 1.5  # pixels
_JPEG_QUALITY = 20
_CROP_SHARE = 0.65  # of each side


@dataclass(frozen=True, eq=False)
class Example:
    image: NDArray
    """uint8, gray or BGR."""
    truth: Truth
    edges: Contours | None
    index: int = 0
    """Its place in its set, which seeds the noise."""
    shot: int = 0
    """The same for all frames of a clip, so that they are cropped alike."""


def _gray(example: Example) -> Example:
    return replace(example, image=to_gray(example.image))


def _noisy(example: Example) -> Example:
    noise = _NOISE_SIGMA * np.random.default_rng(example.index).standard_normal(example.image.shape, np.float32)
    return replace(example, image=(example.image + noise).round().clip(0, 255).astype(np.uint8))


def _blurred(example: Example) -> Example:
    return replace(example, image=cv2.GaussianBlur(example.image, (0, 0), _BLUR_SIGMA))


def _compressed(example: Example) -> Example:
    _, jpeg = cv2.imencode(".jpg", example.image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return replace(example, image=np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED)))


def _cropped(example: Example) -> Example:
    """Successive shots keep each of the four corners in turn."""
    whole = np.array(size_of(example.image))
    width, height = size = np.ceil(whole * _CROP_SHARE).astype(int)
    x, y = origin = (whole - size) * divmod(example.shot % 4, 2)

    def crop(picture: NDArray) -> NDArray:
        return picture[y : y + height, x : x + width]

    return _moved(example, crop(example.image), crop, lambda points: points - origin, partial(_parts_inside, size=size))


def _resized(example: Example, pixels: int) -> Example:
    """To about this many pixels, keeping the shape."""
    old = np.array(size_of(example.image))
    scale = math.sqrt(pixels / old.prod())
    new = np.maximum(1, np.rint(old * scale)).astype(int)
    image = cv2.resize(example.image, new.tolist(), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    nearest = partial(cv2.resize, dsize=new.tolist(), interpolation=cv2.INTER_NEAREST_EXACT)
    return _moved(example, image, nearest, lambda points: (points + 0.5) * new / old - 0.5)


def _on_its_side(example: Example) -> Example:
    last_row = example.image.shape[0] - 1
    turn = partial(cv2.rotate, rotateCode=cv2.ROTATE_90_CLOCKWISE)
    return _moved(
        example, turn(example.image), turn, lambda points: np.column_stack([last_row - points[:, 1], points[:, 0]])
    )


def _upside_down(example: Example) -> Example:
    return _on_its_side(_on_its_side(example))


def _moved(
    example: Example,
    image: NDArray,
    reshape: Callable[[NDArray], NDArray],
    move: Callable[[NDArray], NDArray],
    trim: Callable[[Mapping[str, Any]], Iterator[Mapping[str, Any]]] = lambda contour: iter([contour]),
) -> Example:
    """`reshape` takes a picture of numbers to the new image, and `move` (n, 2) points. Neither mirrors the owners."""

    def follow(contours: Contours | None) -> Contours | None:
        moved = ({**each, "points": move(np.reshape(each["points"], (-1, 2)))} for each in contours or ())
        return contours and [part for contour in moved for part in trim(contour)]

    old = example.truth
    disparity, objects = (None if picture is None else reshape(picture) for picture in (old.disparity, old.objects))
    truth = replace(old, contours=follow(old.contours), disparity=disparity, objects=objects)
    return replace(example, image=image, truth=truth, edges=follow(example.edges))


def _parts_inside(contour: Mapping[str, Any], size: NDArray) -> Iterator[Mapping[str, Any]]:
    walked = along([contour], [contour.get("owner", 0)])
    inside = (abs(walked.xy - (size - 1) / 2) <= size / 2).all(axis=1)
    if inside.all():
        yield contour
        return
    for (run,) in find_objects(label(inside)[0]):
        if run.stop - run.start > 1:
            yield {"points": walked.xy[run]} | ({"owner": walked.value[run]} if "owner" in contour else {})


VARIATIONS: dict[str, Callable[[Example], Example]] = {
    "gray": _gray,
    f"noise, sigma {_NOISE_SIGMA}": _noisy,
    f"blur, sigma {_BLUR_SIGMA}": _blurred,
    f"JPEG, quality {_JPEG_QUALITY}": _compressed,
    "off-centre crop": _cropped,
    "320x240 class": partial(_resized, pixels=320 * 240),
    "1080p class": partial(_resized, pixels=1920 * 1080),
    "4K class": partial(_resized, pixels=3840 * 2160),
    "on its side": _on_its_side,
    "upside down": _upside_down,
}
