"""Which solid each ray meets first. A solid is a unit ball, cube or y-axis cylinder under an affine map."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfg_stream.scenes.camera import Camera
from sfg_stream.vision.compiled import kernel

BALL, BOX, CYLINDER = range(3)
FAR = 1e3
_CUBE_CORNERS = np.array([(*corner, 1.0) for corner in itertools.product((-1, 1), repeat=3)]).T

Vector = tuple[float, float, float]


class Solids(NamedTuple):
    """One row per solid: its shape, its (4, 4) maps to and from the world, and the body that it is part of."""

    shape: NDArray
    to_world: NDArray
    to_unit: NDArray
    body: NDArray


def cast(solids: Solids, camera: Camera, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    """Depth and solid index at each float32 image position; FAR and 0 for a miss. `y` must not decrease."""
    corners = camera.projection @ solids.to_world @ _CUBE_CORNERS
    in_front = (corners[:, 2] > 0).all(axis=1, keepdims=True)
    on_screen = corners[:, :2] / np.maximum(corners[:, 2:], 1e-9)
    low, high = np.where(in_front, on_screen.min(axis=2), -1e9), np.where(in_front, on_screen.max(axis=2), 1e9)
    first = np.searchsorted(y, low[:, 1].astype(np.float32))
    last = np.searchsorted(y, high[:, 1].astype(np.float32))
    eyes = solids.to_unit @ np.append(camera.eye, 1.0)
    rays = solids.to_unit[:, :3, :3] @ camera.rays
    depth, nearest = np.full(len(x), FAR, np.float32), np.zeros(len(x), np.int32)
    for index, rows in enumerate(map(slice, first, last)):
        view = solids.shape[index], eyes[index], rays[index], low[index, 0], high[index, 0]
        _draw(index, *view, x[rows], y[rows], depth[rows], nearest[rows])
    return depth, nearest


@kernel
def _slab(origin: float, step: float) -> tuple[float, float]:
    """When a ray enters and leaves -1 < coordinate < 1."""
    inverse = 1 / (step + 1e-20)
    return -origin * inverse - abs(inverse), -origin * inverse + abs(inverse)


@kernel
def _entry(shape: int, eye: Vector, ray: Vector) -> float:
    """The depth at which a ray enters a unit solid, or FAR."""
    if shape == BOX:
        (x_in, x_out), (z_in, z_out) = _slab(eye[0], ray[0]), _slab(eye[2], ray[2])
        enter, leave = max(x_in, z_in), min(x_out, z_out)
    else:
        y_weight = 1.0 if shape == BALL else 0.0
        a = ray[0] * ray[0] + ray[2] * ray[2] + y_weight * ray[1] * ray[1] + 1e-20
        b = eye[0] * ray[0] + eye[2] * ray[2] + y_weight * eye[1] * ray[1]
        c = eye[0] * eye[0] + eye[2] * eye[2] + y_weight * eye[1] * eye[1] - 1
        if b * b < a * c:
            return FAR
        root = np.sqrt(abs(b * b - a * c))
        enter, leave = (-b - root) / a, (-b + root) / a
    y_in, y_out = _slab(eye[1], ray[1])
    enter, leave = max(enter, y_in), min(leave, y_out)
    return enter if 0 < enter <= leave else FAR


@kernel
def _draw(
    index: int,
    shape: int,
    eye: NDArray,
    rays: NDArray,
    left: float,
    right: float,
    x: NDArray,
    y: NDArray,
    depth: NDArray,
    nearest: NDArray,
) -> None:
    origin = eye[0], eye[1], eye[2]
    (xx, xy, x1), (yx, yy, y1), (zx, zy, z1) = rays[0], rays[1], rays[2]
    for i in range(len(x)):
        if left <= x[i] <= right:
            ray = xx * x[i] + xy * y[i] + x1, yx * x[i] + yy * y[i] + y1, zx * x[i] + zy * y[i] + z1
            entry = _entry(shape, origin, ray)
            if entry < depth[i]:
                depth[i], nearest[i] = entry, index
