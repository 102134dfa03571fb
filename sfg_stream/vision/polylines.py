"""Many polylines in three arrays, so that no step needs a Python loop over them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sfg_stream.vision.arrays import expect, expect_offsets, offsets_of, rows_of_runs


@dataclass(frozen=True, eq=False)
class Polylines:
    """Line i is `points[offsets[i]:offsets[i + 1]]`. A closed line doesn't repeat its first point."""

    points: np.ndarray
    offsets: np.ndarray
    closed: np.ndarray

    def __post_init__(self) -> None:
        expect("points", self.points, np.float32, None, 2)
        expect_offsets("offsets", self.offsets, len(self.points))
        expect("closed", self.closed, bool, len(self))
        if not np.isfinite(self.points).all():
            raise ValueError("points should be finite")

    @staticmethod
    def of(lines: Iterable[ArrayLike], closed: Sequence[bool] | bool = False) -> "Polylines":
        """From one (n, 2) array or list of (x, y) per line."""
        arrays = [np.asarray(line, np.float32) for line in lines]
        return Polylines(
            np.concatenate([np.zeros((0, 2), np.float32), *arrays]),
            offsets_of([len(line) for line in arrays]),
            np.full(len(arrays), closed, bool),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def line(self, index: int) -> np.ndarray:
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def equals(self, other: "Polylines") -> bool:
        return all(
            np.array_equal(getattr(self, name), getattr(other, name)) for name in ("offsets", "points", "closed")
        )

    def take(self, lines: np.ndarray) -> "Polylines":
        """A copy with only these lines."""
        points = self.points.take(rows_of_runs(self.offsets, lines), axis=0)
        return Polylines(points, offsets_of(np.diff(self.offsets)[lines]), self.closed[lines])

    def followed_by(self, other: "Polylines") -> "Polylines":
        offsets = np.concatenate((self.offsets[:-1], other.offsets + self.offsets[-1]))
        return Polylines(
            np.concatenate((self.points, other.points)), offsets, np.concatenate((self.closed, other.closed))
        )

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point, and the one that it leads to. The last of an open line leads to itself."""
        following = np.arange(1, len(self.points) + 1)
        following[self.offsets[1:] - 1] = np.where(self.closed, self.offsets[:-1], self.offsets[1:] - 1)
        return self.points, self.points.take(following, axis=0)

    def lengths(self) -> np.ndarray:
        starts, stops = self.edges()
        return np.add.reduceat(np.hypot(*(stops - starts).T), self.offsets[:-1])

    def total_length(self) -> float:
        """In pixels, leaving out the edges that close lines."""
        steps = np.hypot(*np.diff(self.points.astype(np.float64), axis=0).T)
        steps[self.offsets[1:-1] - 1] = 0
        return float(steps.sum())

    def rescaled(self, old_size: tuple[int, int], new_size: tuple[int, int]) -> "Polylines":
        """The same lines on the image resized from one (width, height) to another."""
        if old_size == new_size:
            return self
        # By column, because NumPy is slow along rows of two.
        points = np.empty(self.points.shape, np.float32)
        for axis in range(2):
            scale = np.float32(new_size[axis] / old_size[axis])
            points[:, axis] = self.points[:, axis] * scale + np.float32((scale - 1) / 2)
        return Polylines(points, self.offsets, self.closed)

    def reversed(self, chosen: np.ndarray) -> "Polylines":
        """With the `chosen` lines running the other way."""
        counts, rows = np.diff(self.offsets), np.arange(len(self.points))
        mirrored = np.repeat(self.offsets[:-1] + self.offsets[1:] - 1, counts) - rows
        rows = np.where(np.repeat(chosen, counts), mirrored, rows)
        return Polylines(self.points.take(rows, axis=0), self.offsets, self.closed)

    def clipped(self, size: tuple[int, int], margin: float) -> "Polylines":
        """The same lines within `margin` of an image of `size`. What strays further is pressed onto that border."""
        low, high = -margin, np.add(size, margin)
        if not len(self) or (self.points.min() >= low and self.points.max() <= high.min()):
            return self
        starts, stops = (ends.astype(np.float64) for ends in self.edges())
        steps = stops - starts
        # An edge gains a vertex wherever it crosses a side of the border, so that its part inside stays as it is.
        with np.errstate(all="ignore"):
            shares = np.sort(np.c_[np.zeros(len(starts)), (low - starts) / steps, (high - starts) / steps].clip(-1, 1))
        edge, which = np.nonzero((shares >= 0) & (shares < 1))
        points = (starts[edge] + shares[edge, which, None] * steps[edge]).clip(low, high).astype(np.float32)
        return Polylines(points, np.searchsorted(edge, self.offsets).astype(np.int32), self.closed)

    def without(self, dropped: np.ndarray) -> "Polylines":
        """Leave out the points where `dropped` is true, breaking their lines there."""
        if not dropped.any():
            return self
        line = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        kept = np.flatnonzero(~dropped)
        starts = np.flatnonzero((np.diff(kept, prepend=-2) > 1) | (np.diff(line[kept], prepend=-1) > 0))
        whole = np.bincount(line, dropped) == 0
        offsets = np.append(starts, len(kept)).astype(np.int32)
        return Polylines(self.points[kept], offsets, (self.closed & whole)[line[kept[starts]]])
