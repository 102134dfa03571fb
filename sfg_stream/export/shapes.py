"""A frame's labels as what other viewers can draw. Their pixel centres are at halves, where ours are at integers."""

from dataclasses import dataclass

import cv2
import numpy as np

from sfg_stream.messages import Frame
from sfg_stream.messages.contours import ContourTable
from sfg_stream.messages.labels import Labels
from sfg_stream.vision.calibration import Calibration
from sfg_stream.vision.drawing import LAYERS, SCALE

TO_CORNER_ORIGIN = 0.5
_WHITE, _GRAY = (255, 255, 255), (150, 150, 150)
_TICKS_ACROSS_FRAME = 100
_JPEG_QUALITY = 90


@dataclass(frozen=True)
class Shape:
    name: str
    points: np.ndarray
    """A path that repeats its first point if it is closed. For sides, the two ends of one tick after another."""
    colour: tuple[int, ...]
    """Red, green and blue, from 0 to 255."""


def occlusions(labels: Labels) -> list[Shape]:
    return _lines(labels.occlusions)


def other_contours(labels: Labels) -> list[Shape]:
    table = labels.contours
    return [] if table.p_occlusion is None else _lines(table[table.p_occlusion < 0.5], _GRAY)


def sides(labels: Labels) -> list[Shape]:
    """Ticks from each occlusion into the side that is in front, coloured by confidence as the overlay's ribbons are."""
    table = labels.occlusions
    table = table[table.figure != 0]
    spacing = max(4.0, float(np.hypot(*labels.size)) / _TICKS_ACROSS_FRAME)
    starts = table.points + TO_CORNER_ORIGIN
    ticks = np.stack([starts, starts + 0.7 * spacing * table.normals], axis=1)
    colours = SCALE[(255 * abs(2 * table.p_left.clip(0, 1) - 1)).astype(np.uint8), ::-1].tolist()
    shapes = []
    for index, length in enumerate(table.lengths().tolist()):
        own = ticks[table.offsets[index] : table.offsets[index + 1]]
        step = int(np.clip(len(own) * spacing / max(length, spacing), 1, len(own)))
        shapes.append(Shape(f"contour {table.id[index]}", own[step // 2 :: step].reshape(-1, 2), colours[index]))
    return shapes


def regions(labels: Labels) -> list[Shape]:
    """The front layers come last, so that a shared border has the colour of its owner."""
    return [
        Shape(f"region {one.id}, layer {one.layer}", _path(ring, True), LAYERS[min(one.layer, len(LAYERS) - 1)][::-1])
        for one in sorted(labels.regions or (), key=lambda one: -one.layer)
        for ring in one.outline
    ]


KINDS = {"regions": regions, "other_contours": other_contours, "contours": occlusions, "sides": sides}


def points_in_space(labels: Labels) -> np.ndarray | None:
    """(n, 3) float32 metres in the optical frame, on the occlusions. None without metric depth and a calibration."""
    xyz = labels.occlusions.xyz
    return None if xyz is None else xyz[np.isfinite(xyz).all(axis=1)]


def jpeg(frame: Frame) -> bytes:
    return cv2.imencode(".jpg", frame.image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def calibration_of(frame: Frame | None) -> Calibration | None:
    return frame.calibration.resized(*frame.header.size) if frame and frame.calibration else None


def _lines(table: ContourTable, colour: tuple[int, ...] = _WHITE) -> list[Shape]:
    return [
        Shape(f"contour {id}", _path(table.line(index), table.closed[index]), colour if table.figure[index] else _GRAY)
        for index, id in enumerate(table.id.tolist())
    ]


def _path(points: np.ndarray, closed: bool) -> np.ndarray:
    return (np.concatenate([points, points[:1]]) if closed else points) + TO_CORNER_ORIGIN
