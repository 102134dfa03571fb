"""Telling edge maps, masks and label images apart by their looks.

`usual` is the kind of the frame before. It settles the doubtful cases, which without it are guessed or refused.
"""

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations import measures
from sfg_stream.inputs.annotations.measures import elongation, is_narrower_than, scale_of, share, share_wider_than
from sfg_stream.inputs.annotations.pictures import Picture
from sfg_stream.inputs.edges.pictures import Kind, ink_of


class _Width:
    """In pixels. All but the hairline are multiplied by `scale_of` the picture."""

    HAIRLINE = 3
    LINE = 9
    """No single line is this wide."""
    MERGED_LINES = 13.5
    """Nor are lines that meet and run side by side."""
    BODY = 21
    """What is this wide is part of an object."""


class _Elongation:
    """Length over width."""

    BLOB = 6
    STROKE = 15
    NETWORK = 50
    DENSE_NETWORK = 100


class _Bulk:
    """The share of the ink that is as wide as a body."""

    HARDLY_ANY = 0.1
    SOME = 0.3
    MOST = 0.7


_SLIVER_PIXELS = 64
# The strength below which a pixel is ground. A detector's gray output may be hazy, but a drawing in colour isn't.
_GRAY_HAZE, _COLOUR_HAZE = 50, 12
# Shading, as in a photograph, has more than this share of its middle tones in broad areas.
_SHADED_SHARE = 0.4


def guess_kind(picture: Picture, usual: Kind | None) -> Kind:
    """What a picture of two or more values is."""
    if picture.is_binary:
        return _lines_or_objects(ink_of(picture), usual)
    return _crisp_kind(picture, usual) if picture.is_crisp else _soft_kind(picture, usual)


def _lines_or_objects(ink: np.ndarray, usual: Kind | None) -> Kind:
    scale, usual = scale_of(ink), "mask" if usual == "labels" else usual
    if is_narrower_than(ink, _Width.HAIRLINE):
        is_object_leaving_frame = usual == "mask" and np.count_nonzero(ink) < _SLIVER_PIXELS * scale
        return "mask" if is_object_leaving_frame else "edge-map"
    bulk = share_wider_than(ink, _Width.BODY * scale)
    if bulk > _Bulk.MOST:
        return "mask"
    length = elongation(ink)
    is_body_with_limbs = bulk > _Bulk.SOME and length < _Elongation.NETWORK
    is_small_blobs = usual is None and length < _Elongation.BLOB
    if is_body_with_limbs or is_small_blobs:
        return "mask"
    is_strokes = usual is None and length > _Elongation.STROKE and bulk < _Bulk.HARDLY_ANY
    widest = _Width.MERGED_LINES if length > _Elongation.NETWORK else _Width.LINE
    if is_strokes and is_narrower_than(ink, widest * scale):
        return "edge-map"
    return _usual_or_refuse(usual, "thick lines, or thin objects", "edge-map", "mask")


def _crisp_kind(picture: Picture, usual: Kind | None) -> Kind:
    """Flat areas of several values are labels, unless all but the ground are as thin and long as lines."""
    ink = picture.values != picture.ground
    is_thin = share(ink) <= 0.5 and is_narrower_than(ink, _Width.LINE * scale_of(ink))
    if not is_thin or (length := elongation(ink)) <= _Elongation.BLOB:
        return "labels"
    if usual is None and picture.colours is None and length > _Elongation.DENSE_NETWORK:
        return "edge-map"
    return _usual_or_refuse(usual, "thick lines in several shades, or the labels of thin objects", "edge-map", "labels")


def _soft_kind(picture: Picture, usual: Kind | None) -> Kind:
    """Soft edges are ridges on a plain ground, and a soft mask is a plateau."""
    if _has_plain_ground(picture):
        ridges = ink_of(picture)
        has_plateau = share(picture.strength > measures.FULL_STRENGTH) >= share(ridges) / 4
        is_long_ridges = not has_plateau and elongation(ridges) > _Elongation.STROKE
        if is_long_ridges or _lines_or_objects(ridges, usual) == "edge-map":
            return "edge-map"
    if measures.is_soft_mask(picture):
        return "mask"
    return _usual_or_refuse(
        usual, "a photograph, a very soft edge map, or labels blurred by JPEG", "edge-map", "labels"
    )


def _has_plain_ground(picture: Picture) -> bool:
    ground = picture.strength < (_GRAY_HAZE if picture.colours is None else _COLOUR_HAZE)
    body = _Width.BODY * scale_of(ground)
    return share(ground) > 0.5 and share_wider_than(measures.fringe_of(picture), body) < _SHADED_SHARE


def _usual_or_refuse(usual: Kind | None, doubt: str, *kinds: Kind) -> Kind:
    if usual is None or usual not in kinds:
        raise InputError(f"the image is ambiguous: it could be {doubt}; set source.edges_kind to {' or '.join(kinds)}")
    return usual
