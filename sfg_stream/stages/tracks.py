"""The contours that have an id, whether they are in sight or not."""

from dataclasses import dataclass

import numpy as np

NONE = -1
SLOW = 20.0
"""In view pixels a second. Less may be only the jitter of a contour that stands still."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """A row for each contour."""

    ids: np.ndarray
    ages: np.ndarray
    lengths: np.ndarray
    """When it was last seen."""
    sides: np.ndarray
    """The side last published, in the direction published: +1 left, -1 right."""
    occluding: np.ndarray
    """+1 for an occlusion, and -1 for none."""
    advances: np.ndarray
    velocities: np.ndarray
    """(n, 2): its motion against what lies behind. Like `advances`, in view pixels a second."""
    drifts: np.ndarray
    """(n, 2): its motion against the camera's, likewise."""
    parents: np.ndarray
    """The id that it broke away from, or NONE."""

    touching: np.ndarray
    """Seconds for which only its id has kept it apart from a longer contour."""

    @property
    def resting(self) -> np.ndarray:
        return np.hypot(*self.drifts.T) < SLOW

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> "Tracks":
        return Tracks(*(column[rows] for column in vars(self).values()))

    def followed_by(self, other: "Tracks") -> "Tracks":
        return Tracks(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))
