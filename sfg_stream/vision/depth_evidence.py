"""From the depth around a contour to log-odds, by a small network that learned how depth cameras fail.

`sfg_stream.training.depth_recipe` fits it, on rendered scenes alone.
"""

from functools import cache
from pathlib import Path

import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.depth_profiles import Surface

WEIGHTS = Path(__file__).with_name("depth_evidence.npz")
# A unit of step is this many times the frame's noise, but no less than this share of the depth.
_NOISES, _LEAST_SHARE = 1.5, 0.003
# Where it reads, in `Surface.spacing`: across the line, and in shorter rows some way along it.
_OUTWARD = (0.5, 1.5, 2.5, 3.5, 5, 6.5, 8.5, 12, 17, 25)
_ACROSS = np.array([-each for each in _OUTWARD[::-1]] + list(_OUTWARD), np.float32)
_BESIDE, _ALONG = np.array([-8.5, -2.5, 0, 2.5, 8.5], np.float32), 7.0
_WIDE, _INNER, _SHORT = len(_ACROSS), 3, len(_BESIDE)
# The features' runs: levels, rises, the rows' mean and difference, the slant, gaps in each row, and the coarseness.
_RUNS = np.array([_WIDE, _WIDE - 1, _SHORT, _SHORT, 1, _WIDE, _SHORT, 1])
_STARTS = tuple(np.cumsum([0, *_RUNS]).tolist())
FEATURES = _STARTS[-1]
# Going the other way along the line reverses each run, and negates those that are slopes.
REVERSED = np.concatenate([np.arange(start, start + run)[::-1] for start, run in zip(_STARTS, _RUNS, strict=False)])
SIGNS = np.array([1, -1, 1, 1, -1, 1, 1, 1], np.float32).repeat(_RUNS)
_SUREST_OWNER, _SUREST_FLAT, _SUREST_STEP = 6.0, -6.0, 7.0
# Real cameras are less clean than the simulated ones, and the other cues have seen some of the same evidence.
_TRUST, _DOUBT = 0.7, 0.7


def unit_of(noise: float, nearness: np.ndarray) -> np.ndarray:
    """The least step in nearness that means anything."""
    return np.hypot(np.float32(_NOISES * noise), np.float32(_LEAST_SHARE) * nearness) + np.float32(1e-12)


def judge(surface: Surface, noise: float, positions: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds that the left side is in front, and those of a boundary. Both are 0 where depth has nothing."""
    values, is_known = features(surface, noise, positions, normals)
    first, first_bias, second, second_bias, last, last_bias = _layers()
    hidden = np.maximum(values @ first + first_bias, 0).reshape(-1, len(second))
    outputs = np.maximum(hidden @ second + second_bias, 0) @ last + last_bias
    (left, boundary), (right, again) = outputs[::2].T, outputs[1::2].T
    owner = (_TRUST * (left - right)).clip(-_SUREST_OWNER, _SUREST_OWNER)
    return owner * is_known, (boundary + again - _DOUBT).clip(_SUREST_FLAT, _SUREST_STEP) * is_known


def features(surface: Surface, noise: float, positions: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, ...]:
    """(n, FEATURES), and whether there is any reading near each place."""
    scales = np.divide(surface.nearness.shape[::-1], surface.size)
    values, levels = _features(surface.nearness, positions, normals, surface.spacing, scales[0], scales[1])
    units, sizes = unit_of(noise, levels), values[:, : _STARTS[5]]
    sizes[:] = np.copysign(np.log(1 + abs(sizes) / units[:, None]), sizes)
    values[:, -1] = np.log(units / (levels + units)) + 4
    return values, levels > 0


@cache
def _layers() -> list[np.ndarray]:
    """The first is doubled, to judge each place as it is and as seen going the other way."""
    with np.load(WEIGHTS) as stored:
        first, bias, *others = (stored[name].astype(np.float32) for name in stored.files)
    return [np.hstack((first, (first * SIGNS[:, None])[REVERSED])), np.tile(bias, 2), *others]


@kernel
def _features(
    nearness: np.ndarray, positions: np.ndarray, normals: np.ndarray, spacing: float, across: float, down: float
) -> tuple[np.ndarray, np.ndarray]:
    """In nearness, with the slant taken out; and each place's own nearness, or 0."""
    height, width = nearness.shape
    values, levels = np.zeros((len(positions), FEATURES), np.float32), np.zeros(len(positions), np.float32)
    row, slopes = np.empty(_WIDE, np.float32), np.empty(_WIDE - 2 * _INNER - 2, np.float32)

    def read(i: int, out: float, along: float) -> np.float32:
        x = (positions[i, 0] + spacing * (out * normals[i, 0] - along * normals[i, 1]) + 0.5) * across
        y = (positions[i, 1] + spacing * (out * normals[i, 1] + along * normals[i, 0]) + 0.5) * down
        return nearness[int(y), int(x)] if 0 <= x < width and 0 <= y < height else np.float32(0)

    for i in range(len(positions)):
        near = 0
        for k in range(_WIDE):
            reading = read(i, _ACROSS[k], 0.0)
            row[k], values[i, _STARTS[5] + k] = abs(reading), 1.0 * (reading <= 0) + (reading == 0)
            near += reading != 0 and _INNER <= k < _WIDE - _INNER
        if not near:
            continue
        # A gap takes the farther of the readings beside it.
        start = 0
        for k in range(_WIDE + 1):
            if k == _WIDE or row[k]:
                for gap in range(start, k):
                    row[gap] = min(row[start - 1] if start else np.inf, row[k] if k < _WIDE else np.inf)
                start = k + 1
        for k in range(len(slopes)):
            slope, at = (row[k + _INNER + 2] - row[k + _INNER]) / (_ACROSS[k + _INNER + 2] - _ACROSS[k + _INNER]), k
            while at and slopes[at - 1] > slope:
                slopes[at], at = slopes[at - 1], at - 1
            slopes[at] = slope
        slant = (slopes[len(slopes) // 2 - 1] + slopes[len(slopes) // 2]) / 2
        level = levels[i] = (row[_WIDE // 2 - 1] + row[_WIDE // 2]) / 2
        values[i, _STARTS[4]] = 4 * slant
        for k in range(_WIDE):
            values[i, k] = row[k] - level - slant * _ACROSS[k]
        for k in range(_WIDE - 1):
            values[i, _STARTS[1] + k] = values[i, k + 1] - values[i, k]
        for k in range(_SHORT):
            before, after = read(i, _BESIDE[k], -_ALONG), read(i, _BESIDE[k], _ALONG)
            values[i, _STARTS[6] + k] = 1.0 * (before <= 0) + (after <= 0)
            if before and after:
                values[i, _STARTS[2] + k] = (abs(before) + abs(after)) / 2 - level - slant * _BESIDE[k]
                values[i, _STARTS[3] + k] = abs(abs(before) - abs(after))
    return values, levels
