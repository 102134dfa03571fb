"""Telling edge maps, masks and label images apart, and tracing each."""

import math

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.edges.pictures import Kind, Picture
from sfg_stream.messages import SuppliedEdges
from sfg_stream.vision.cracks import count_cracks, count_crisp_cracks, trace_cracks
from sfg_stream.vision.limits import check_contour_size
from sfg_stream.vision.thinning import ridge_bands, thin
from sfg_stream.vision.tracing import trace

_CRISP_SHARE = 0.6
# Widths in pixels, for frames up to a diagonal of 1,000. They grow with larger ones.
_HAIRLINE, _THICKEST_LINE, _WIDEST_FRINGE, _THINNEST_BODY = 3, 9, 11, 21
# Length over width. A disc has about 3.
_COMPACT, _SLENDER, _NETWORK = 6, 15, 50
_SPECK = 64


def guess_kind(picture: Picture, usual: Kind | None) -> Kind:
    """What a picture of two or more values is. One that could be either is the `usual` kind, or else is refused."""
    if _is_binary(picture):
        return _lines_or_objects(_minority(picture.values == picture.high), usual)
    if _is_crisp(picture):
        ink = picture.values != _typical(picture.values)
        if np.count_nonzero(ink) > ink.size / 2 or not _may_be_lines(ink):
            return "labels"
        if usual is None and picture.colours is None and _elongation(ink) > 2 * _NETWORK:
            return "edge-map"
        return _settle(usual, "thick lines in several shades, or the labels of thin objects", "edge-map", "labels")
    return _soft_kind(picture, usual)


def trace_picture(picture: Picture, kind: Kind) -> SuppliedEdges:
    if kind == "edge-map":
        ink = _ink(picture)
        check_contour_size(0, int(np.count_nonzero(ink)), 0)
        lines, sides = trace(thin(ink), min_points=1, gap=0), None
    else:
        regions = picture.values if kind == "labels" else _object(picture)
        check_contour_size(0, count_cracks(regions), 0)
        lines, sides = trace_cracks(regions)
    check_contour_size(len(lines), 0, 0)
    return SuppliedEdges(lines, list(range(len(lines))), sides)


def _ink(picture: Picture) -> np.ndarray:
    return _minority(picture.values == picture.high) if _is_binary(picture) else ridge_bands(_strength(picture))


def _object(picture: Picture) -> np.ndarray:
    """Two regions: a clean mask's own values, or else 0 and 255."""
    if _is_binary(picture):
        return picture.values
    if _is_crisp(picture):
        covered = picture.values != picture.low
    elif picture.colours is None:
        covered = picture.values > (picture.low + picture.high) / 2
    else:
        covered = _strength(picture) > 127
    return covered * np.int32(255)


def _soft_kind(picture: Picture, usual: Kind | None) -> Kind:
    """A soft mask is ground and a plateau, with a narrow fringe between. Soft edges are ridges on their ground."""
    strength = _strength(picture)
    scale, plateau, fringe = _scale(strength), strength > 225, (strength >= 30) & (strength <= 225)
    # A detector's output may have a haze. In colour, edges are a drawing, and only a photograph has one.
    ground = strength < (50 if picture.colours is None else 12)
    if np.count_nonzero(ground) > ground.size / 2 and _surviving(fringe, _THINNEST_BODY * scale) < 0.4:
        bands = ridge_bands(strength)
        is_ridges = np.count_nonzero(plateau) < np.count_nonzero(bands) / 4 and _elongation(bands) > _SLENDER
        if is_ridges or _lines_or_objects(bands, usual) == "edge-map":
            return "edge-map"
    is_narrow = np.count_nonzero(fringe) < fringe.size / 4 and _surviving(fringe, _WIDEST_FRINGE * scale) < 0.25
    # Few levels are region numbers, which a threshold would merge.
    if is_narrow and picture.high - picture.low >= 32:
        return "mask"
    return _settle(usual, "a photograph, a very soft edge map, or labels blurred by JPEG", "edge-map", "labels")


def _lines_or_objects(ink: np.ndarray, usual: Kind | None) -> Kind:
    scale, usual = _scale(ink), "mask" if usual == "labels" else usual
    if _surviving(ink, _HAIRLINE) < 0.25:
        # An object that is leaving the frame ends as a sliver.
        return "mask" if usual == "mask" and np.count_nonzero(ink) < _SPECK * scale else "edge-map"
    bulk = _surviving(ink, _THINNEST_BODY * scale)
    if bulk > 0.7:
        return "mask"
    elongation = _elongation(ink)
    if bulk > 0.3 and elongation < _NETWORK:
        return "mask"
    if usual is None and elongation < _COMPACT:
        return "mask"
    if usual is None and elongation > _SLENDER and bulk < 0.1:
        # Where many lines meet and run side by side, they merge into wider parts.
        widest = _THICKEST_LINE * (1.5 if elongation > _NETWORK else 1)
        if _surviving(ink, widest * scale) < 0.25:
            return "edge-map"
    return _settle(usual, "thick lines, or thin objects", "edge-map", "mask")


def _may_be_lines(ink: np.ndarray) -> bool:
    return _surviving(ink, _THICKEST_LINE * _scale(ink)) < 0.25 and _elongation(ink) > _COMPACT


def _settle(usual: Kind | None, doubt: str, *kinds: Kind) -> Kind:
    if usual is None or usual not in kinds:
        raise InputError(f"the image is ambiguous: it could be {doubt}; set source.edges_kind to {' or '.join(kinds)}")
    return usual


def _is_binary(picture: Picture) -> bool:
    values = picture.values
    return np.count_nonzero(values == picture.low) + np.count_nonzero(values == picture.high) == values.size


def _is_crisp(picture: Picture) -> bool:
    return count_crisp_cracks(picture.values) >= _CRISP_SHARE * count_cracks(picture.values)


def _minority(bright: np.ndarray) -> np.ndarray:
    """Lines cover less than their ground does, whichever is the darker."""
    return ~bright if np.count_nonzero(bright) > bright.size / 2 else bright


def _typical(image: np.ndarray) -> np.ndarray:
    """The median pixel: the ground, where that covers most of the image."""
    pixels = image.reshape(-1, *image.shape[2:])
    return np.median(pixels[:: 1 + 2 * (len(pixels) // 20_000)], axis=0)


def _strength(picture: Picture) -> np.ndarray:
    """uint8: how far each pixel is from the ground, with 255 for the farthest."""
    if picture.colours is not None:
        ground = np.array([*_typical(picture.colours), 0.0])
        distance = np.maximum.reduce(cv2.split(cv2.absdiff(np.ascontiguousarray(picture.colours), ground)))
    elif _typical(picture.values) > (picture.low + picture.high) / 2:
        distance = picture.high - picture.values
    else:
        distance = picture.values - picture.low
    return cv2.convertScaleAbs(distance, alpha=255 / max(float(distance.max()), 1))


def _scale(image: np.ndarray) -> float:
    return max(1.0, math.hypot(*image.shape) / 1000)


def _surviving(ink: np.ndarray, width: float) -> float:
    """The share of the ink that lies in parts at least this wide."""
    square = np.ones((round(width) | 1,) * 2, np.uint8)
    opened = cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_OPEN, square)
    return cv2.countNonZero(opened) / max(int(np.count_nonzero(ink)), 1)


def _elongation(ink: np.ndarray) -> float:
    """The length over the width of the connected part that the average pixel of ink belongs to."""
    pixels = ink.view(np.uint8)
    _, parts = cv2.connectedComponents(pixels)
    rim = pixels > cv2.erode(pixels, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    # A strip's rim is twice its length, so its elongation is rim² / (4 area).
    return float(np.square(np.bincount(parts[rim]), dtype=float).sum()) / (4 * max(int(np.count_nonzero(ink)), 1))
