"""From profiles of depth to log-odds."""

import numpy as np

from sfg_stream.vision.arrays import left_of
from sfg_stream.vision.depth_profiles import Surface

# A unit of step is this many times the frame's noise, but no less than this share of the depth.
_NOISES, _LEAST_SHARE = 1.5, 0.003
# In those units: what counts for half as an owner, a step, a fold and roughness, and the step that is half sure.
_OWNER_AT, _STEP_AT, _FOLD_AT, _ROUGH_AT, _SURE_AT = 2.5, 4.0, 1.5, 3.0, 5.0
# Log-odds. Things touch in a corner, whereas a ridge is the edge of one thing.
_OWNER, _STEP, _CORNER, _RIDGE, _PLANE, _NO_STEP = 4.0, 7.0, 4.0, -2.0, -4.0, -0.5
_CROSSING = 1.5
# How much longer the profile is that confirms a plane, and what counts for half as rough on it and as steep.
_WIDE, _WIDE_ROUGH_AT, _STEEP_AT = np.float32(5), 3.0, 0.6
_WELL_SEEN, _TOO_COARSE = 0.8, 0.015


def unit_of(noise: float, nearness: np.ndarray) -> np.ndarray:
    """The least step in nearness that means anything."""
    return np.hypot(np.float32(_NOISES * noise), np.float32(_LEAST_SHARE) * nearness) + np.float32(1e-12)


def judge(surface: Surface, noise: float, positions: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds that the left side is in front, and those of a boundary. Both are 0 where depth has nothing."""
    across = surface.profiles(positions, normals)
    along = surface.profiles(positions, -left_of(normals))
    unit, seen = unit_of(noise, across.level), across.known > _WELL_SEEN
    size = abs(across.step) / unit
    # A step that the line runs into, and not along, is another contour's.
    belief = size**2 / (size**2 + (_CROSSING * along.step / unit) ** 2 + 1e-6) * 2 * across.known.clip(max=0.5)
    left = _OWNER * np.sign(across.step) * _past(size, _OWNER_AT) * size / (size + _SURE_AT) * belief

    step, plane = _past(size, _STEP_AT), 1 - _past(across.roughness / unit, _ROUGH_AT)
    fold = _past(abs(across.fold) / unit, _FOLD_AT) * (abs(across.fold) > 0.4 * across.roughness)
    # To a sensor that is this coarse here, a real step would look flat too.
    plane *= 1 - _past(unit / (across.level + 1e-12), _TOO_COARSE)
    # A sensor may smear a step into a long ramp, which is a plane from close up.
    wide = surface.profiles(positions, _WIDE * normals)
    plane *= 1 - _past(wide.roughness / unit, _WIDE_ROUGH_AT) * _past(abs(across.slant) / unit, _STEEP_AT)
    shape = _PLANE * plane + np.where(across.fold > 0, _CORNER, _RIDGE) * fold
    return left, _STEP * step * belief + seen * (_NO_STEP + (1 - step) * shape)


def _past(sizes: np.ndarray, threshold: float) -> np.ndarray:
    """Near 0 well below the threshold, a half at it, and near 1 well above."""
    cubes = (sizes / threshold).clip(max=100) ** 3
    return cubes / (1 + cubes)
