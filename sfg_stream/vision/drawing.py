"""Labels drawn on their frame, as cliffs are on a map: a line, with a ribbon on the side that owns it."""

import cv2
import numpy as np

from sfg_stream.labels import ContourTable
from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.images import to_bgr
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample

# From blue through teal to yellow. Lightness rises with confidence, so the scale needs no colour vision.
_SCALE = cv2.applyColorMap(np.linspace(70, 255, 256).astype(np.uint8), cv2.COLORMAP_VIRIDIS).reshape(256, 3)
_LINE = np.array([255, 255, 255], np.uint8)
_UNKNOWN_LINE = np.array([150, 150, 150], np.uint8)
_DIMMING = 0.7


def draw(image: np.ndarray, table: ContourTable, min_occlusion: float = 0.5, legend: bool = True) -> np.ndarray:
    """A new BGR image. A contour with an unknown owner is a gray line, and one that is no occlusion is left out."""
    canvas = cv2.convertScaleAbs(to_bgr(image), alpha=_DIMMING)
    unit = max(1.0, float(np.hypot(*canvas.shape[:2])) / 1000)
    places = sample(Polylines(table.points, table.offsets, table.closed), 0.7, 3 * unit)
    shown = np.ones(len(table), bool) if table.p_occlusion is None else table.p_occlusion >= min_occlusion
    confidence = abs(2 * table.p_left - 1)
    colours = _SCALE[(255 * confidence).astype(np.uint8)]
    widths = table.figure * unit * (4 + 4 * confidence)
    lines = np.where(table.figure[:, None] == 0, _UNKNOWN_LINE, _LINE)
    strokes = places.offsets, places.positions, places.tangents, np.flatnonzero(shown)
    _paint(canvas, *strokes, np.zeros_like(widths), widths, colours, 0.75)
    half = np.full_like(widths, unit / 2)
    _paint(canvas, *strokes, -half, half, lines, 0.0)
    if legend:
        _draw_legend(canvas, unit)
    return canvas


@kernel
def _paint(
    canvas: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
    tangents: np.ndarray,
    shown: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    colours: np.ndarray,
    fade: float,
) -> None:
    """Paint each line from `near` to `far` pixels to its left, losing `fade` of the opacity on the way."""
    height, width, _ = canvas.shape
    painted = np.zeros((height, width), np.bool_)
    for line in shown:
        steps = int(abs(far[line] - near[line]) / 0.7 + 0.5)
        for step in range(steps):
            share = (step + 0.5) / steps
            reach, opacity = near[line] + share * (far[line] - near[line]), 1 - fade * share * share
            for i in range(offsets[line], offsets[line + 1]):
                x, y = positions[i, 0] + reach * tangents[i, 1] + 0.5, positions[i, 1] - reach * tangents[i, 0] + 0.5
                if 0 <= x < width and 0 <= y < height and not painted[int(y), int(x)]:
                    painted[int(y), int(x)] = True
                    for c in range(3):
                        old = np.float32(canvas[int(y), int(x), c])
                        canvas[int(y), int(x), c] = old + opacity * (colours[line, c] - old)


def _draw_legend(canvas: np.ndarray, unit: float) -> None:
    height, width = canvas.shape[:2]
    box_width, box_height, bar = round(330 * unit), round(20 * unit), slice(round(212 * unit), round(286 * unit))
    if width < box_width or height < 8 * box_height:
        return
    box = canvas[-box_height:, :box_width]
    box //= 4
    box[box_height // 4 : -box_height // 4, bar] = _SCALE[np.linspace(0, 255, bar.stop - bar.start).astype(int)]
    for text, x in (("ribbon side is in front", 6), ("50%", 180), ("100%", 291)):
        origin = round(x * unit), round(14 * unit)
        cv2.putText(box, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * unit, (255, 255, 255), round(unit), cv2.LINE_AA)
