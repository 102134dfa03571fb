"""The regions of earlier frames, and the ids that they pass on."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from sfg_stream.messages import View
from sfg_stream.vision.images import size_of
from sfg_stream.vision.tracking import settle

_PATIENCE_SECONDS = 1.5
_MOST_LOST = 200
# Overlaps, as intersection over union. A region that was lost counts for less than one of the last frame.
_LEAST_OVERLAP, _LOST_WEIGHT = 0.1, 0.6


@dataclass(frozen=True, eq=False)
class RegionMemory:
    """The pictures number the rows below from 1. The last frame's regions come first, then those that were lost."""

    shown: np.ndarray
    lost: np.ndarray
    count: int
    ids: np.ndarray
    ages: np.ndarray
    seen_at: np.ndarray
    """In seconds."""

    def moved(self, view: View) -> "RegionMemory":
        """To where the regions should be in the next frame."""
        assert view.flow is not None and view.camera_flow is not None
        shown, lost = _warped(self.shown, view.flow, view.size), _warped(self.lost, view.camera_flow, view.size)
        return replace(self, shown=shown, lost=lost)

    def waited(self, now: float) -> "RegionMemory":
        """A frame later, in which nothing has changed."""
        in_sight = np.arange(len(self.ids)) < self.count
        return replace(self, ages=self.ages + 1, seen_at=np.where(in_sight, now, self.seen_at))


def overlaps(first: np.ndarray, rows: int, second: np.ndarray, columns: int) -> np.ndarray:
    """(rows, columns): how many pixels have each pair of numbers in two pictures."""
    return np.bincount((first * columns + second).ravel(), minlength=rows * columns).reshape(rows, columns)


def remember(picture: np.ndarray, count: int, now: float, earlier: RegionMemory | None, next_id: int) -> RegionMemory:
    """`picture` numbers this frame's regions from 1. New ones get the ids from `next_id` on, and the age 0."""
    if earlier is None:
        ids = next_id + np.arange(count)
        return RegionMemory(picture, 0 * picture, count, ids, np.zeros(count, np.uint32), np.full(count, now))
    known = len(earlier.ids)
    shown, lost = (overlaps(picture, count + 1, old, known + 1)[1:] for old in (earlier.shown, earlier.lost))
    shared = (shown + lost)[:, 1:]
    scores = shared / np.maximum(shown.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared, 1)
    scores[:, earlier.count :] *= _LOST_WEIGHT
    pairs = np.argwhere(scores > _LEAST_OVERLAP).astype(np.int32, order="C")
    rows, _ = settle(pairs, np.argsort(-scores[scores > _LEAST_OVERLAP], kind="stable"), count, known)
    ids = np.where(rows >= 0, earlier.ids[rows], next_id + np.cumsum(rows < 0) - 1)

    waiting = ~np.isin(np.arange(known), rows) & (now - earlier.seen_at <= _PATIENCE_SECONDS)
    waiting = np.flatnonzero(waiting)[:_MOST_LOST]
    numbers = np.zeros(known + 1, np.int32)
    numbers[waiting + 1] = count + 1 + np.arange(len(waiting))
    just_lost = numbers.take(earlier.shown)
    return RegionMemory(
        picture,
        np.where(just_lost > 0, just_lost, numbers.take(earlier.lost)),
        count,
        np.concatenate((ids, earlier.ids[waiting])),
        np.concatenate(((earlier.ages[rows] + 1) * (rows >= 0), earlier.ages[waiting] + 1)),
        np.concatenate((np.full(count, now), earlier.seen_at[waiting])),
    )


def _warped(picture: np.ndarray, flow: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if not flow.any():
        return picture
    width, height = size_of(picture)
    places = cv2.resize(flow, (width, height)) * np.float32(width / size[0])
    places[..., 0] += np.arange(width, dtype=np.float32)
    places[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(picture, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
