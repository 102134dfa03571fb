"""Ownership from motion: a boundary moves with the surface that owns it."""

import numpy as np

from sfg_stream.vision.compiled import kernel

# Patches, as offsets along and across the contour. One lies on the boundary, the other clear of it.
_STRIP = np.array([(along, across) for along in (-6, -3, 0, 3, 6) for across in (-2, -1, 0, 1, 2)], np.float32)
_SIDE = np.array([(along, across) for along in range(-9, 10, 3) for across in (4, 6, 8, 11)], np.float32)
_SEARCH_STEPS = 4
_NOISE = 3.0
# A place is at rest if it changed by no more than noise could, and no motion explains the change much better.
_MOST_NOISE, _LEAST_GAIN = 10.0, 1.4


def motion_votes(
    gray: np.ndarray, previous: np.ndarray, positions: np.ndarray, tangents: np.ndarray, guesses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Votes, and which samples are at rest, where any motion that was found is only noise.

    A vote, from -1 to 1, is how much better the left side's motion than the right's carries the boundary back a frame.
    `guesses` is (2, n, 2): rough steps back to `previous` for the left and the right side. Where both sides move
    alike, the vote is 0.
    """
    return _votes(gray, previous, positions, tangents, guesses, _SIDE, _STRIP)


@kernel
def _votes(
    gray: np.ndarray,
    previous: np.ndarray,
    positions: np.ndarray,
    tangents: np.ndarray,
    guesses: np.ndarray,
    side_patch: np.ndarray,
    strip_patch: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    votes, resting = np.zeros(len(positions), np.float32), np.zeros(len(positions), np.bool_)
    height, width = gray.shape
    now, before = gray.ravel(), previous.ravel()
    side, strip = np.empty(len(side_patch), np.int64), np.empty(len(strip_patch), np.int64)
    errors = np.empty(2)
    for i in range(len(positions)):
        x, y, tx, ty = positions[i, 0], positions[i, 1], tangents[i, 0], tangents[i, 1]
        # How far a patch can move before it leaves the image.
        room = min(x, y, width - 1 - x, height - 1 - y) - 16
        if not room >= 0:
            continue
        _place(strip_patch, x, y, tx, ty, width, strip)
        unmoved, moved = _difference(now, before, strip, 0), 0.0
        for which in range(2):
            way = 1 - 2 * which
            _place(side_patch, x, y, way * tx, way * ty, width, side)
            best, step_x, step_y = np.inf, 0, 0
            for guess in range(2):
                dx, dy = round(guesses[guess, i, 0]), round(guesses[guess, i, 1])
                if max(abs(dx), abs(dy)) <= room:
                    error = _difference(now, before, side, dy * width + dx)
                    if error < best or (error == best and guess == which):
                        best, step_x, step_y = error, dx, dy
            for _ in range(_SEARCH_STEPS):
                from_x, from_y = step_x, step_y
                for dx, dy in ((from_x + 1, from_y), (from_x - 1, from_y), (from_x, from_y + 1), (from_x, from_y - 1)):
                    if max(abs(dx), abs(dy)) <= room:
                        error = _difference(now, before, side, dy * width + dx)
                        if error < best:
                            best, step_x, step_y = error, dx, dy
                if step_x == from_x and step_y == from_y:
                    break
            unmoved, moved = unmoved + _difference(now, before, side, 0), moved + best
            errors[which] = _difference(now, before, strip, step_y * width + step_x) if best < np.inf else -1.0
        if min(errors[0], errors[1]) >= 0:
            votes[i] = (errors[1] - errors[0]) / (errors[0] + errors[1] + 2 * _NOISE)
            resting[i] = unmoved <= min(3 * _MOST_NOISE, _LEAST_GAIN * (moved + min(errors[0], errors[1])))
    return votes, resting


@kernel
def _place(patch: np.ndarray, x: float, y: float, tx: float, ty: float, width: int, pixels: np.ndarray) -> None:
    for k in range(len(patch)):
        along, left = patch[k, 0], patch[k, 1]
        pixels[k] = int(y + along * ty - left * tx + 0.5) * width + int(x + along * tx + left * ty + 0.5)


@kernel
def _difference(now: np.ndarray, before: np.ndarray, pixels: np.ndarray, step: int) -> float:
    total = np.int64(0)
    for pixel in pixels:
        total += abs(np.int64(now[np.uint64(pixel)]) - np.int64(before[np.uint64(pixel + step)]))
    return total / len(pixels)
