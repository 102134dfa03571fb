"""What spectral anisotropy sees along one contour, worked out again from a preview's picture."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np

from sfg_stream.inputs.image_files import decode_image
from sfg_stream.vision import anisotropy
from sfg_stream.vision.images import resize, to_gray
from sfg_stream.vision.limits import MAX_FRAME_SIDE, check_contour_size, check_frame_size
from sfg_stream.vision.pixels import PixelConverter
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample

_SPACING, _SMOOTHING = 4.0, 3.0
_MAX_SAMPLES = 500

_Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_FRAME_SIDE)]


@dataclass(frozen=True)
class Question:
    """Coordinates are those of the input frame, whose width and height are `size`."""

    jpeg: Annotated[bytes, msgspec.Meta(min_length=1)]
    view_size: tuple[_Side, _Side]
    analysis: anisotropy.Analysis
    size: tuple[_Side, _Side]
    points: Annotated[list[tuple[float, float]], msgspec.Meta(min_length=1)]
    closed: bool
    near: tuple[float, float]


def examine(question: Question) -> dict[str, Any] | None:
    """The patches at the place nearest to `near`, left then right, or None if they fit in the frame nowhere."""
    analysis, size = question.analysis, question.view_size
    check_frame_size(*size)
    gray = resize(to_gray(PixelConverter()(decode_image(question.jpeg, "the picture"))), size)
    line = Polylines.of([question.points], question.closed).rescaled(question.size, size)
    check_contour_size(1, len(line.points), length := line.total_length())
    places = sample(line, max(_SPACING, length / _MAX_SAMPLES), _SMOOTHING)
    usable = anisotropy.fits(size, places.positions, places.tangents, analysis.patch_size)
    if not usable.any():
        return None
    positions, tangents = places.positions[usable], places.tangents[usable]
    in_frame = Polylines.of([positions]).rescaled(size, question.size).points
    nearest = int(np.hypot(*(in_frame - question.near).T).argmin())
    patches = anisotropy.patch_pairs(gray, positions, tangents, analysis.patch_size)
    spectra = anisotropy.oriented_spectra(patches, analysis)
    votes = anisotropy.log_ratio(spectra[..., analysis.indices].sum(axis=-1))
    return {
        "position": in_frame[nearest].tolist(),
        "tangent": tangents[nearest].tolist(),
        "scale": question.size[0] / size[0],
        "band": analysis.band,
        "patches": patches[nearest].tolist(),
        "spectra": spectra[nearest, ..., : analysis.patch_size // 2 + 1].tolist(),
        "vote": float(votes[nearest]),
        "votes": {"left": int((votes > 0).sum()), "right": int((votes < 0).sum())},
    }
