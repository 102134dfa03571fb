"""Making one region of the parts of a thing that a nearer one cuts in two, which depth can tell."""

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.images import size_of

_DIRECTIONS = 8
# In the picture's pixels: between the lines that cross it, and from a border to where its part is read.
_APART, _NEAR, _FAR = 2, 2, 7
# As shares of the depth: how far a part may be off the straight line to the other, and how much nearer their cover is.
_OFF_LINE, _LEAST_STEP = 0.01, 0.015
# Of the lines that go from either part under the cover, so many and such a share must come out at the other.
_FEWEST_LINES, _LEAST_SHARE = 5, 0.55
# In area. A much larger neighbour is the ground, which a thing meets at its foot.
_MOST_UNEQUAL = 5


def rejoined(picture: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    """`picture` numbers the regions from 0, and so does the result. `nearness` covers the same, at any size."""
    count = int(picture.max()) + 1
    nearness = cv2.resize(nearness, size_of(picture), interpolation=cv2.INTER_NEAREST_EXACT)
    direction, first, cover, second, is_straight = _passages(picture, nearness).T
    entered, left = ((direction * count + cover) * count + part for part in (first, second))
    whole = _how_many_alike(np.where(is_straight, entered * count + second, -1)) * is_straight
    is_joined = (whole >= _FEWEST_LINES) & (whole >= _LEAST_SHARE * np.maximum(*map(_how_many_alike, (entered, left))))
    areas = np.bincount(picture.ravel())
    is_joined &= np.maximum(areas[first], areas[second]) <= _MOST_UNEQUAL * np.minimum(areas[first], areas[second])
    links = coo_matrix((whole[is_joined], (first[is_joined], second[is_joined])), (count, count))
    return connected_components(links, directed=False)[1].take(picture)


def _how_many_alike(keys: np.ndarray) -> np.ndarray:
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[which]


@kernel
def _passages(picture: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    """A row for each time that a line crosses a region: its direction, the three regions, and whether depth runs on."""
    height, width = picture.shape
    reach = int(np.hypot(height, width) / 2) + 1
    numbers, values, starts = (
        np.empty(2 * reach, np.int64),
        np.empty(2 * reach, np.float32),
        np.empty(2 * reach + 1, np.int64),
    )
    rows = [(0, 0, 0, 0, 0)][:0]
    for direction in range(_DIRECTIONS):
        dx, dy = np.cos(np.pi * direction / _DIRECTIONS), np.sin(np.pi * direction / _DIRECTIONS)
        for aside in range(-reach, reach, _APART):
            length = runs = 0
            for along in range(-reach, reach):
                x, y = width / 2 + along * dx - aside * dy, height / 2 + along * dy + aside * dx
                if 0 <= x < width and 0 <= y < height:
                    numbers[length], values[length] = picture[int(y), int(x)], nearness[int(y), int(x)]
                    if length == 0 or numbers[length] != numbers[length - 1]:
                        starts[runs], runs = length, runs + 1
                    length += 1
            starts[runs] = length
            for run in range(1, runs - 1):
                first, cover, second = numbers[starts[run - 1]], numbers[starts[run]], numbers[starts[run + 1]]
                rows.append((direction, first, cover, second, int(_runs_on(values, starts[run - 1 : run + 3]))))
    return np.array(rows).reshape(-1, 5)


@kernel
def _runs_on(values: np.ndarray, bounds: np.ndarray) -> bool:
    """Whether the first and the last of three runs lie on one straight line, behind the middle one."""
    near = bounds[1] - _NEAR, bounds[2] + _NEAR - 1
    far = max(bounds[1] - _FAR, bounds[0] + 1), min(bounds[2] + _FAR, bounds[3] - 1) - 1
    if far[0] > near[0] - 2 or far[1] < near[1] + 2:
        return False
    level, middle = abs(values[far[0]]), (bounds[1] + bounds[2]) // 2
    slope = (abs(values[far[1]]) - level) / (far[1] - far[0])
    for at in near:
        if not abs(abs(values[at]) - level - slope * (at - far[0])) < _OFF_LINE * level:
            return False
    return abs(values[middle]) - level - slope * (middle - far[0]) > _LEAST_STEP * level
