"""The black around a picture: letterbox bars, and what lies outside a fisheye's circle. Its rim is no boundary."""

import cv2
import numpy as np

# In gray levels. Video's black is 16 where its range is misread, and compression adds a little.
_BLACK = 24
_FLATNESS = 3.0
_MARGIN = 5
# A bar may hold a caption or a clock, and the picture beside it may have black parts of its own.
_MOST_LIT_IN_BAR, _LEAST_JUMP = 0.25, 0.3
_LEAST_PICTURE = 0.3
# As shares of the frame's shorter side.
_LEAST_RADIUS, _MOST_OFF_CENTRE, _ROUNDNESS, _SOFT_RIM = 0.42, 0.12, 0.012, 0.02


def in_surround(gray: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Which of the (n, 2) points lie in the surround or along its rim."""
    height, width = gray.shape
    outside = np.zeros(len(points), bool)
    if np.count_nonzero(gray[np.ix_((0, -1), (0, -1))] <= _BLACK) < 2 or min(height, width) < 8 * _MARGIN:
        return outside
    lit = gray > _BLACK
    if circle := _image_circle(gray, lit):
        return np.hypot(*(points - circle[:2]).T) > circle[2] - _MARGIN - _SOFT_RIM * min(height, width)
    (left, right), (top, bottom) = _bars(gray.T, lit.T), _bars(gray, lit)
    # Bars on both axes might be the black ground around a box, so they have to frame a picture in the middle.
    if (left or right) and (top or bottom):
        inner = gray[top : height - bottom, left : width - right]
        centred = max(abs(left - right), abs(top - bottom)) <= 2
        if not (centred and inner.size > _LEAST_PICTURE * gray.size and inner[2:-2, 2:-2].std() > _FLATNESS):
            return outside
    elif not _reaches_the_sides(lit[top : height - bottom] if top or bottom else lit.T[left : width - right]):
        return outside
    for along, before, after, length in zip(points.T, (left, top), (right, bottom), (width, height), strict=True):
        outside |= (before > 0) & (along < before + _MARGIN) | (after > 0) & (along > length - 1 - after - _MARGIN)
    return outside


def _bars(gray: np.ndarray, lit: np.ndarray) -> tuple[int, int]:
    """The rows of flat black above and below the picture, where that begins abruptly."""
    shares = np.count_nonzero(lit, axis=1) / lit.shape[1]

    def thickness(rows: np.ndarray, shares: np.ndarray) -> int:
        count = int(np.argmax(shares > _MOST_LIT_IN_BAR))
        abrupt = count > 0 and shares[count : count + 2].max() - shares[max(count - 2, 0)] > _LEAST_JUMP
        return count if abrupt and _is_flat(rows[: max(count - 1, 1)]) else 0

    return thickness(gray, shares), thickness(gray[::-1], shares[::-1])


def _reaches_the_sides(lit: np.ndarray) -> bool:
    """A picture between two bars runs the whole way along them, as an object on a black ground doesn't."""
    return bool(lit[:, :_MARGIN].any() and lit[:, -_MARGIN:].any())


def _image_circle(gray: np.ndarray, lit: np.ndarray) -> tuple[float, float, float] | None:
    """The x, y and radius of a large, central circle that has only black outside it."""
    height, width = gray.shape
    opened = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return None
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea)).reshape(-1, 2).astype(float)
    rim = hull[((hull > 0) & (hull < (width - 1, height - 1))).all(axis=1)]
    if len(rim) < 16:
        return None
    # On a circle, x² + y² is linear in x and y.
    centre = np.linalg.lstsq(np.c_[2 * rim, np.ones(len(rim))], (rim**2).sum(axis=1), rcond=None)[0][:2]
    distances, side = np.hypot(*(rim - centre).T), min(height, width)
    radius = float(np.median(distances))
    is_round = np.quantile(abs(distances - radius), 0.75) < _ROUNDNESS * side
    is_central = np.hypot(*(centre - (width / 2, height / 2))) < _MOST_OFF_CENTRE * side
    if not (is_round and is_central and radius > _LEAST_RADIUS * side):
        return None
    y, x = np.ogrid[:height:4, :width:4]
    beyond = gray[::4, ::4][np.hypot(x - centre[0], y - centre[1]) > 1.05 * radius]
    return (centre[0], centre[1], radius) if beyond.size and _is_flat(beyond) else None


def _is_flat(black: np.ndarray) -> bool:
    low, high = np.quantile(black.ravel()[:: 1 + black.size // 4001], (0.15, 0.85))
    return bool(high <= _BLACK and high - low <= 2 * _FLATNESS)
