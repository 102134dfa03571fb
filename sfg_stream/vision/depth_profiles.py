"""What a depth picture says across a line.

All of it is reckoned in nearness, one over depth. There a plane is a straight line however it slants, and the noise
of a stereo or structured-light camera is the same at every range.
"""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.compiled import kernel

REACH = 9
"""A profile has this many readings to each side."""
# The diagonal of a picture in which they are a pixel apart.
_DIAGONAL = 600
# A sensor's edge may lie this far from the true one, in readings: fully believed, and not at all.
_ON_THE_LINE, _OFF_THE_LINE = 2.5, 7.0
_WIDEST_SHADOW = 0.08


class Profiles(NamedTuple):
    """A value for each place. The steps are in nearness, and mean nothing where `known` is 0."""

    step: np.ndarray
    """How much nearer the left side is than the slant explains."""
    whole_step: np.ndarray
    """The same, but not discounted where the sensor's edge is some way off the line."""
    known: np.ndarray
    """The share of readings that the sensor gave."""


class Surface(NamedTuple):
    """A depth picture, prepared for reading at the places of an image of `size`."""

    nearness: np.ndarray
    """0 for no reading. A filled hole is negative."""
    size: tuple[int, int]

    @property
    def spacing(self) -> float:
        """Between the readings of a profile, in the image's pixels."""
        return max(float(np.hypot(*self.size)) / _DIAGONAL, 0.7 * self.size[0] / self.nearness.shape[1])

    def readings(self, positions: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(n, 2 * REACH): from right to left, half a reading off the line. No two are ever blended."""
        height, width = self.nearness.shape
        return _readings(self.nearness, positions, normals, self.spacing, width / self.size[0], height / self.size[1])

    def profiles(self, positions: np.ndarray, normals: np.ndarray) -> Profiles:
        return Profiles(*_profiles(self.readings(positions, normals)))

    def noise(self) -> float:
        """The usual size of a step where there is none. Most of any picture is no boundary."""
        x, y = np.meshgrid(*(np.linspace(0, length, 26, dtype=np.float32)[1:-1] for length in self.size))
        positions = np.column_stack((x.ravel(), y.ravel()))
        probes = self.profiles(positions, np.resize(np.eye(2, dtype=np.float32), positions.shape))
        steps = abs(probes.step[probes.known > 0.8])
        return float(np.median(steps)) if len(steps) else 0.0


def nearness_of(depth: np.ndarray) -> np.ndarray:
    """`Surface.nearness`. A narrow hole is the shadow of the nearer side, so it takes the farther side's depth."""
    return _filled(depth, round(_WIDEST_SHADOW * depth.shape[1]))


@kernel
def _filled(depth: np.ndarray, widest: int) -> np.ndarray:
    height, width = depth.shape
    nearness = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            nearness[y, x] = np.float32(1) / depth[y, x] if depth[y, x] > 1e-6 else 0
        last = -1
        for x in range(width):
            if nearness[y, x] > 0:
                if last >= 0 and x - last <= widest:
                    for hole in range(last + 1, x):
                        nearness[y, hole] = -min(nearness[y, last], nearness[y, x])
                last = x
    return nearness


@kernel
def _readings(
    nearness: np.ndarray, positions: np.ndarray, normals: np.ndarray, spacing: float, across: float, down: float
) -> np.ndarray:
    height, width = nearness.shape
    readings = np.zeros((len(positions), 2 * REACH), np.float32)
    for i in range(len(positions)):
        for k in range(2 * REACH):
            out = (k - REACH + 0.5) * spacing
            x, y = (
                (positions[i, 0] + out * normals[i, 0] + 0.5) * across,
                (positions[i, 1] + out * normals[i, 1] + 0.5) * down,
            )
            if 0 <= x < width and 0 <= y < height:
                readings[i, k] = nearness[int(y), int(x)]
    return readings


@kernel
def _profiles(readings: np.ndarray) -> np.ndarray:
    results = np.zeros((3, len(readings)), np.float32)
    step, whole_step, known = results
    values, slopes = np.empty(2 * REACH, np.float32), np.empty(2 * REACH - 3, np.float32)
    for i in range(len(readings)):
        left = right = given = 0
        for k in range(REACH):
            right, left = right + (readings[i, k] != 0), left + (readings[i, REACH + k] != 0)
            given += (readings[i, k] > 0) + (readings[i, REACH + k] > 0)
        if min(left, right) < 3:
            continue
        _without_gaps(readings[i], values)
        # The median slant over three readings, which steadies it against a sensor's coarse levels.
        for k in range(len(slopes)):
            slope, at = (values[k + 3] - values[k]) / 3, k
            while at and slopes[at - 1] > slope:
                slopes[at], at = slopes[at - 1], at - 1
            slopes[at] = slope
        slant, rise = slopes[len(slopes) // 2], 0.0
        for k in range(2 * REACH):
            values[k] -= slant * (k - REACH + 0.5)
        for k in range(1, 2 * REACH):
            belief = (_OFF_THE_LINE - abs(k - REACH)) / (_OFF_THE_LINE - _ON_THE_LINE)
            rise += (values[k] - values[k - 1]) * min(max(belief, 0), 1)
            whole_step[i] += (values[k] - values[k - 1]) * (belief > 0)
        step[i], known[i] = rise, given / (2 * REACH)
    return results


@kernel
def _without_gaps(readings: np.ndarray, values: np.ndarray) -> None:
    """Fill `values` with the readings, and where there is none, with the farther of the two beside the gap."""
    last = np.inf
    for k in range(len(values)):
        last = abs(readings[k]) if readings[k] else last
        values[k] = last
    last = np.inf
    for k in range(len(values) - 1, -1, -1):
        last = abs(readings[k]) if readings[k] else last
        values[k] = min(values[k], last)
