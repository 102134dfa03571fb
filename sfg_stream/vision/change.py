"""Where a picture differs from an earlier one by more than noise and exposure explain."""

import cv2
import numpy as np

from sfg_stream.vision.images import to_bgr

# Of the detail's energy. An edge that moves a third of a cell leaves more than this share unexplained.
_SHARE = 0.1
# Most of a fixed camera's picture is still, so what is usual there is noise. The bounds are in gray levels.
_OVER_USUAL, _LEAST_NOISE, _MOST_NOISE = 4, 2.0, 8.0
_AROUND = np.ones((9, 9), np.uint8)
_WINDOW = (5, 5)
_BLOCK, _LEAST_DRIFT = (12, 12), 2.0  # pixels, and gray levels
_SPECK = 40  # cells
_MOST_GAIN = 1.6
_OVER_CHANNELS = np.full((1, 3), 1 / 3, np.float32)


def detail_of(image: np.ndarray) -> np.ndarray:
    """A small BGR picture as `changed` compares it."""
    return cv2.subtract(image, cv2.blur(image, _WINDOW), dtype=cv2.CV_32F)


def changed(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    """From two pictures' detail, the cells in which something happened."""
    energy, old_energy, shared = (
        cv2.blur(cv2.transform(a * b, _OVER_CHANNELS), _WINDOW)
        for a, b in ((now, now), (before, before), (now, before))
    )
    # New exposure only scales the detail.
    gain = (shared / (old_energy + 1e-3)).clip(1 / _MOST_GAIN, _MOST_GAIN)
    unexplained = energy + gain * (gain * old_energy - 2 * shared)
    noise = np.clip(_OVER_USUAL * np.median(unexplained[::4, ::4]), _LEAST_NOISE**2, _MOST_NOISE**2)
    return unexplained > _SHARE * energy + noise


def has_drifted(image: np.ndarray, earlier: np.ndarray) -> bool:
    """Whether any block differs at all, once its noise is averaged out. It finds what is too faint for `changed`."""
    difference = cv2.blur(cv2.subtract(to_bgr(image), to_bgr(earlier), dtype=cv2.CV_32F), _BLOCK)
    return cv2.norm(difference, cv2.NORM_INF) > _LEAST_DRIFT


def without_specks(marked: np.ndarray) -> np.ndarray:
    """Less the patches that a change in a single cell explains. Compression makes grit come and go like that."""
    if not marked.any():
        return marked
    _, patches, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
    return marked & (stats[:, cv2.CC_STAT_AREA] > _SPECK).take(np.asarray(patches, np.int32))


def spread(marked: np.ndarray) -> np.ndarray:
    """(h, w, 1) float32: 1 on and around the marked cells, fading to 0."""
    return cv2.blur(cv2.dilate(marked.view(np.uint8), _AROUND).astype(np.float32), _WINDOW)[..., None]
