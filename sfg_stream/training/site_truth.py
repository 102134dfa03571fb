"""What a user's frame says about its own boundaries, through depth, masks of objects or true contours."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from sfg_stream.messages.depth import Depth
from sfg_stream.scenes.truth import true_contours
from sfg_stream.scoring.matching import Contours, Points, along
from sfg_stream.training.targets import depth_steps, without_slivers
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.images import size_of
from sfg_stream.vision.tracing import trace

_LEAST_DISPARITY = 1.25  # of a step, in the pixels of the matching
# Lengths are in the pixels of the picture that is trained on.
_ACROSS = np.arange(-9, 10)
_BESIDE = 4  # of the steps between those places, how many at each end give that side's own slope
_SNAP = np.arange(-4, 4.5, 0.5)
_WIDEST_SHADOW = 9
_SHORTEST = 10
_ALONG = 4  # a reading is smoothed over about this much of its contour


@dataclass(frozen=True)
class SiteTruth:
    """`points` lie on boundaries. Their value is 1 where the normal points into the figure, and 0 for no known owner.

    `flat` is an (H, W) mask of where there is certainly no boundary.
    """

    points: Points
    flat: NDArray


def from_contours(contours: Contours, scale: NDArray, shape: tuple[int, ...]) -> SiteTruth:
    """A truth file's contours, of an image that has since been resized by `scale`, (x, y). They count as complete."""
    resized = [{**each, "points": (np.reshape(each["points"], (-1, 2)) + 0.5) * scale - 0.5} for each in contours]
    points = _joined([along(resized, [each["owner"] for each in contours])])
    return SiteTruth(points, _distances(points, shape) > 4)


def from_nearness(image: NDArray, nearness: NDArray, objects: NDArray | None = None) -> SiteTruth:
    """`nearness` is (H, W) float32, in units of the smallest step that the sensor tells from noise, and NaN for none.

    Depth says who owns a boundary, and the image exactly where it runs. `objects` numbers each object's pixels.
    """
    filled = _without_shadows(nearness)
    lab = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2Lab).astype(np.float32), (0, 0), 0.7)
    found = [] if objects is None else _outlines(without_slivers(objects), filled, lab)
    clear_of_outlines = _distances(_joined(found), image.shape) > 5
    everywhere = np.nan_to_num(filled, nan=np.nanmin(filled, initial=0))
    lines = trace((depth_steps(everywhere, 0.3, 0.6) & clear_of_outlines).astype(np.uint8), _SHORTEST)
    for index in range(len(lines.closed)):
        points = _smoothed(lines.line(index))
        owners = _owners(points, filled)
        found.append(Points(_snapped(points, lab), points.normal, owners).where(owners != 0))
    points = _joined(found)
    # Any plane is the same at two blurs. A hole spreads its NaN, and so keeps its surroundings from counting as flat.
    bend = abs(cv2.GaussianBlur(nearness, (5, 5), 1.5) - cv2.GaussianBlur(nearness, (11, 11), 4))
    flat = cv2.erode((bend < 0.25).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    return SiteTruth(points, flat & (_distances(points, image.shape) > 5))


def nearness_of(depth: Depth) -> NDArray:
    """As `from_nearness` takes it, but of the depth's own size."""
    distance = np.where(depth.values > 0, depth.values, np.float32("nan"))
    if depth.disparity_scale:
        return depth.disparity_scale / distance / _LEAST_DISPARITY
    # The smallest step is taken as 1% of the distance, plus 5 mm for each square metre of it.
    return 100 * np.log(0.5 + 1 / distance)


def _outlines(objects: NDArray, nearness: NDArray, lab: NDArray) -> list[Points]:
    """Where depth shows no step, an object still owns its border with what is no object."""
    found, is_object = [], (objects > 0).astype(np.float32)
    for contour in true_contours(np.ones(objects.shape), objects, objects):
        points = _smoothed(np.array(contour["points"]))
        left, right = _profiles(is_object[..., None], points, np.array([2, -2]))[..., 0].mean(axis=0)
        found.append(Points(_snapped(points, lab), points.normal, _owners(points, nearness, 1.4 * (left - right))))
    return found


def _smoothed(vertices: NDArray) -> Points:
    return along([{"points": gaussian_filter1d(vertices, 2, axis=0, mode="nearest")}], [0])


def _owners(points: Points, nearness: NDArray, prior: float = 0.0) -> NDArray:
    """Along one contour: 1 where its left is nearer by a step, -1 where its right is, and otherwise 0."""
    rises = np.diff(_profiles(nearness[..., None], points, _ACROSS)[..., 0])
    slopes = np.sort([np.median(rises[:, :_BESIDE], axis=1), np.median(rises[:, -_BESIDE:], axis=1)], axis=0)
    # Where two slanted surfaces meet, every rise lies between their slopes. A step is what is left over.
    middle = rises[:, _BESIDE:-_BESIDE]
    step = (middle - middle.clip(slopes[0, :, None], slopes[1, :, None])).sum(axis=1)
    votes = prior + gaussian_filter1d(np.nan_to_num(step).clip(-2, 2), _ALONG)
    return np.sign(votes) * (abs(votes) > 1)


def _snapped(points: Points, lab: NDArray) -> NDArray:
    """Each point moved along its normal to the image's strongest edge nearby."""
    contrast = np.linalg.norm(_profiles(lab, points, _SNAP + 0.7) - _profiles(lab, points, _SNAP - 0.7), axis=2)
    merit = (gaussian_filter1d(contrast, _ALONG, axis=0) + 2) * np.exp(-(_SNAP**2) / 30)
    return points.xy + points.normal * _SNAP[merit.argmax(axis=1), None]


def _profiles(field: NDArray, points: Points, offsets: NDArray) -> NDArray:
    """(N, offsets, channels): the field along each point's normal."""
    places = points.xy[:, None] + offsets[:, None] * points.normal[:, None]
    return read_field(field, places.reshape(-1, 2), size_of(field)).reshape(len(points), len(offsets), -1)


def _without_shadows(nearness: NDArray) -> NDArray:
    """A narrow hole beside a step is where the nearer side hid the farther from the sensor."""
    window = np.ones((_WIDEST_SHADOW, _WIDEST_SHADOW), np.uint8)
    closed = cv2.morphologyEx(np.nan_to_num(nearness, nan=-1e9), cv2.MORPH_CLOSE, window)
    return np.where(np.isnan(nearness) & (closed > -1e9), closed, nearness)


def _joined(parts: list[Points]) -> Points:
    """From points whose value is 1 for the left or -1 for the right, to those of a `SiteTruth`."""
    rows = np.vstack([np.empty((0, 5)), *(np.column_stack([each.xy, each.normal, each.value]) for each in parts)])
    return Points(rows[:, :2], rows[:, 2:4] * np.where(rows[:, 4:] < 0, -1, 1), abs(rows[:, 4]))


def _distances(points: Points, shape: tuple[int, ...]) -> NDArray:
    away = np.ones(shape[:2], np.uint8)
    x, y = points.xy.round().astype(int).clip(0, (shape[1] - 1, shape[0] - 1)).T
    away[y, x] = 0
    return cv2.distanceTransform(away, cv2.DIST_L2, 3)
