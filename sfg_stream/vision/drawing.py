"""Labels drawn on their frame, as cliffs are on a map: a line, with a ribbon on the side that owns it."""

from collections.abc import Sequence

import cv2
import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.images import size_of, to_bgr
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample

# From blue through teal to yellow. Lightness rises with confidence, so the scale needs no colour vision.
SCALE = cv2.applyColorMap(np.linspace(70, 255, 256).astype(np.uint8), cv2.COLORMAP_VIRIDIS).reshape(256, 3)
_LINE = (255, 255, 255)
_UNKNOWN_LINE = (150, 150, 150)
_DIMMING = 0.7
_SUBPIXEL_BITS = 3
# A ribbon is short strokes of dots. Dots this close hit every pixel, and the strokes overlap to cover bends.
_GRAIN, _STROKE_SPACING = 0.7, 2.0
_STROKE = tuple(_GRAIN * step for step in (-2, -1, 0, 1, 2))
_STRETCH = 32
# From the front layer backwards, red through purple to blue: none of them is on the ribbons' scale.
LAYERS = ((40, 70, 255), (140, 50, 200), (170, 50, 120), (170, 60, 40), (110, 45, 15), (50, 20, 5))
_TINT = 0.4

Tint = tuple[list[np.ndarray], int]
"""A region's rings, and its layer."""


def draw(
    image: np.ndarray,
    lines: Polylines,
    sides: np.ndarray,
    confidence: np.ndarray,
    legend: bool,
    regions: Sequence[Tint] = (),
) -> np.ndarray:
    """A new BGR image. Per line, `sides` is +1 for left, -1 for right or 0 for a gray line; `confidence` is 0 to 1."""
    canvas = cv2.convertScaleAbs(to_bgr(image), alpha=_DIMMING)
    unit = max(1.0, float(np.hypot(*canvas.shape[:2])) / 1000)
    if regions:
        _tint(canvas, regions)
    lines = lines.clipped(size_of(canvas), 20 * unit)
    decided = sides != 0
    colours, widths = SCALE[(255 * confidence).astype(np.uint8)], sides * unit * (4 + 4 * confidence)
    places = sample(lines, _STROKE_SPACING, 4 * unit)
    _paint_ribbons(canvas, *places[:3], np.flatnonzero(decided), widths, colours)

    corners = (lines.points * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    paths = np.split(corners, lines.offsets[1:-1])
    for chosen, colour in ((~decided, _UNKNOWN_LINE), (decided, _LINE)):
        for closed in (False, True):
            some = [paths[index] for index in np.flatnonzero(chosen & (lines.closed == closed))]
            cv2.polylines(canvas, some, closed, colour, round(unit), cv2.LINE_AA, _SUBPIXEL_BITS)
    if legend:
        _draw_legend(canvas, unit)
    if legend and regions:
        _draw_layer_legend(canvas, unit)
    return canvas


def _tint(canvas: np.ndarray, regions: Sequence[Tint]) -> None:
    tints = np.zeros_like(canvas)
    outlines = [[(ring * 2**_SUBPIXEL_BITS).round().astype(np.int32) for ring in rings] for rings, _ in regions]
    for rings, (_, layer) in zip(outlines, regions, strict=True):
        cv2.fillPoly(tints, rings, LAYERS[min(layer, len(LAYERS) - 1)], shift=_SUBPIXEL_BITS)
    # A line parts neighbours of one layer.
    cv2.polylines(tints, [ring for rings in outlines for ring in rings], True, _LINE, 1, cv2.LINE_8, _SUBPIXEL_BITS)
    cv2.addWeighted(canvas, 1, tints, _TINT, 0, canvas)


@kernel
def _paint_ribbons(
    canvas: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
    tangents: np.ndarray,
    shown: np.ndarray,
    widths: np.ndarray,
    colours: np.ndarray,
) -> None:
    """Paint `widths` pixels to the left of each line, or to its right where negative, fading outward."""
    height, width, _ = canvas.shape
    pixels, painted = canvas.reshape(-1, 3), np.zeros(height * width, np.bool_)
    for line in shown:
        steps = int(abs(widths[line]) / _GRAIN + 0.5)
        blue, green, red = np.int32(colours[line, 0]), np.int32(colours[line, 1]), np.int32(colours[line, 2])
        # A stretch at a time, so that its pixels stay in the cache.
        for first in range(offsets[line], offsets[line + 1], _STRETCH):
            for step in range(steps):
                share = (step + 0.5) / steps
                left, opacity = share * widths[line], int(256 * (1 - 0.8 * share * share))
                for i in range(first, min(first + _STRETCH, offsets[line + 1])):
                    tx, ty = tangents[i, 0], tangents[i, 1]
                    middle_x, middle_y = positions[i, 0] + left * ty + 0.5, positions[i, 1] - left * tx + 0.5
                    for along in _STROKE:
                        x, y = middle_x + along * tx, middle_y + along * ty
                        at = np.uint64(int(y) * width + int(x))
                        if (x >= 0) & (x < width) & (y >= 0) & (y < height) and not painted[at]:
                            painted[at] = True
                            pixels[at, 0] += (blue - pixels[at, 0]) * opacity >> 8
                            pixels[at, 1] += (green - pixels[at, 1]) * opacity >> 8
                            pixels[at, 2] += (red - pixels[at, 2]) * opacity >> 8


def _draw_legend(canvas: np.ndarray, unit: float) -> None:
    height, width = canvas.shape[:2]
    box_width, box_height, bar = round(330 * unit), round(20 * unit), slice(round(212 * unit), round(286 * unit))
    if width < box_width or height < 8 * box_height:
        return
    box = canvas[-box_height:, :box_width]
    box //= 4
    box[box_height // 4 : -box_height // 4, bar] = SCALE[np.linspace(0, 255, bar.stop - bar.start).astype(int)]
    _write(box, (("ribbon side is in front", 6), ("50%", 180), ("100%", 291)), unit)


def _draw_layer_legend(canvas: np.ndarray, unit: float) -> None:
    height, width = canvas.shape[:2]
    left, box_width, box_height = round(330 * unit), round(170 * unit), round(20 * unit)
    if width < left + box_width or height < 8 * box_height:
        return
    box = canvas[-box_height:, left : left + box_width]
    box //= 4
    bar = box[box_height // 4 : -box_height // 4, round(52 * unit) : round(130 * unit)]
    bar[:] = np.array(LAYERS)[np.arange(bar.shape[1]) * len(LAYERS) // bar.shape[1]]
    _write(box, (("front", 16), ("back", 135)), unit)


def _write(box: np.ndarray, words: Sequence[tuple[str, int]], unit: float) -> None:
    for text, x in words:
        origin = round(x * unit), round(14 * unit)
        cv2.putText(box, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * unit, (255, 255, 255), round(unit), cv2.LINE_AA)
