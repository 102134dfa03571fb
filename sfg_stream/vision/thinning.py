"""From soft or thick edges to lines one pixel wide."""

import cv2
import numpy as np

from sfg_stream.vision.compiled import kernel

_FAINTEST = 0.1


def ridge_bands(strength: np.ndarray) -> np.ndarray:
    """Of a uint8 map with 255 at its strongest, the pixels on the upper half of a ridge, however faint."""
    near, around = (cv2.dilate(strength, np.ones((side, side), np.uint8)) for side in (5, 15))
    # Compression leaves ripples for a block's width around a line, at up to a quarter of its strength.
    return (strength > np.maximum(near // 2, around // 4)) & (strength > round(255 * _FAINTEST))


def thin(ink: np.ndarray) -> np.ndarray:
    """The centre lines of a boolean image as a uint8 map, by Guo and Hall's rule. Line ends and rings survive."""
    padded = cv2.copyMakeBorder(ink.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    _peel(padded.ravel(), padded.shape[1], np.flatnonzero(padded.view(bool)))
    return padded[1:-1, 1:-1]


@kernel
def _peel(ink: np.ndarray, stride: int, queue: np.ndarray) -> None:
    """Only pixels beside a recent removal are looked at again, so the time follows the area and not the thickness."""
    ring = (-stride, 1 - stride, 1, stride + 1, stride, stride - 1, -1, -stride - 1)
    # A pixel stays in the queue until it has survived a look from both sides.
    looks = 2 * ink
    removed = np.empty_like(queue)
    waiting, side = len(queue), 0
    while waiting:
        kept = gone = 0
        for at in queue[:waiting]:
            looks[at] -= 1
            if _is_removable(ink, at, stride, side):
                removed[gone] = at
                gone += 1
            elif looks[at]:
                queue[kept] = at
                kept += 1
        for at in removed[:gone]:
            ink[at] = 0
        for at in removed[:gone]:
            for step in ring:
                if ink[at + step]:
                    if not looks[at + step]:
                        queue[kept] = at + step
                        kept += 1
                    looks[at + step] = 2
        waiting, side = kept, 1 - side


@kernel
def _is_removable(ink: np.ndarray, at: int, stride: int, side: int) -> bool:
    n, ne, e, se = ink[at - stride], ink[at - stride + 1], ink[at + 1], ink[at + stride + 1]
    s, sw, w, nw = ink[at + stride], ink[at + stride - 1], ink[at - 1], ink[at - stride - 1]
    branches = (~n & (ne | e)) + (~e & (se | s)) + (~s & (sw | w)) + (~w & (nw | n))
    neighbours = min((nw | n) + (ne | e) + (se | s) + (sw | w), (n | ne) + (e | se) + (s | sw) + (w | nw))
    sheltered = (n | ne | ~se) & e if side else (s | sw | ~nw) & w
    return branches == 1 and 2 <= neighbours <= 3 and not sheltered
