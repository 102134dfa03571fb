"""Between the frames that the network sees, its contours and maps move on with their owners."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from sfg_stream.messages import View
from sfg_stream.vision.carrying import carried, warped
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.flow import has_surprise
from sfg_stream.vision.polylines import Polylines

# A point of a likely boundary, by its log-odds, is lost if it fits this badly.
_LIKELY, _LOST = -1.5, 0.5
# Lost points that are scattered are noise. Where they crowd, a thing has changed its shape or has been covered.
_GRID, _CROWDED, _MOST_CROWDED = (24, 24), 0.155, 0.015
_OLDEST_SECONDS = 0.35


@dataclass(frozen=True, eq=False)
class KeyFrame:
    """What the network found in one view, and where that has got to since."""

    gray: np.ndarray
    seconds: float
    found_maps: np.ndarray
    found: Polylines
    maps: np.ndarray
    lines: Polylines
    flow: np.ndarray | float = 0.0
    """From the latest view back to that one."""
    age: int = 0

    @staticmethod
    def of(view: View, maps: np.ndarray, lines: Polylines) -> "KeyFrame":
        return KeyFrame(view.gray, view.header.stamp.seconds, maps, lines, maps, lines)

    def lines_within(self, size: tuple[int, int]) -> Polylines:
        """Less what has been carried out of a view of that size."""
        (x, y), (width, height) = self.lines.points.T, size
        return self.lines.without((np.minimum(x, y) < -0.5) | (x > width - 0.5) | (y > height - 0.5))

    def carried_into(self, view: View) -> "KeyFrame | None":
        """None if something has changed too much to be followed."""
        assert view.flow is not None and view.previous is not None
        if view.header.stamp.seconds - self.seconds > _OLDEST_SECONDS or has_surprise(
            view.gray, view.previous, view.flow
        ):
            return None
        readings = read_field(self.found_maps, self.found.points, view.size)
        lines, errors = carried(self.found, readings[:, 1:], self.gray, self.lines.points, view.gray, view.flow)
        lost = lines.points[(errors > _LOST) & (readings[:, 0] > _LIKELY)]
        if _is_crowded(lost, view.size, self.maps[..., 0].size):
            return None
        flow = self.flow + view.flow
        maps = warped(self.found_maps, flow, self.found.points, lines.points, view.size)
        return replace(self, maps=maps, lines=lines, flow=flow, age=self.age + 1)


def _is_crowded(points: np.ndarray, size: tuple[int, int], cells: int) -> bool:
    """Per cell of the maps, since those decide how many points a contour has, whatever the view's size."""
    column, row = (points * np.divide(_GRID, size)).astype(int).clip(0, np.subtract(_GRID, 1)).T
    counts = np.bincount(row * _GRID[0] + column, minlength=_GRID[0] * _GRID[1]).reshape(_GRID[::-1])
    density = cv2.blur(counts.astype(np.float32), (2, 2)) * counts.size / cells
    return bool((density > _CROWDED).mean() > _MOST_CROWDED)
