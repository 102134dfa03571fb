"""The colour of each point that a ray met: solid textures under a sun with soft shadows and a sky."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfg_stream.scenes.raycast import BALL, BOX, CYLINDER, Solids, Vector
from sfg_stream.vision.compiled import kernel

MARBLE, STRIPES, CHECKS, PATCHES, RINGS = PATTERNS = range(5)
NOISE_PERIOD = 32
MATERIAL = np.dtype(
    [
        ("base", "f8", 3),  # linear BGR
        ("paint", "f8", 3),
        ("pattern", "i8"),
        ("pattern_frequency", "f8"),
        ("grain_frequency", "f8"),
        ("grain_contrast", "f8"),
        ("gloss", "f8"),
    ]
)


class Surfaces(NamedTuple):
    """Per body, a MATERIAL and a (4, 4) map from the world into its texture; and the noise lattice that all share."""

    material: NDArray
    to_texture: NDArray
    lattice: NDArray


class Light(NamedTuple):
    """The sun's unit direction and colour, the sky's colour, and the depth map and projection of the sun's view.

    `blockers` has a row (x, y, z, radius, body) for each ball that dims the sky around it.
    """

    direction: Vector
    sun: Vector
    sky: Vector
    depth: NDArray
    projection: NDArray
    blockers: NDArray


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _step(start: Vector, direction: Vector, length: float) -> Vector:
    return start[0] + length * direction[0], start[1] + length * direction[1], start[2] + length * direction[2]


@kernel
def _unit(v: Vector) -> Vector:
    scale = 1 / np.sqrt(_dot(v, v) + 1e-30)
    return v[0] * scale, v[1] * scale, v[2] * scale


@kernel
def _transform(m: NDArray, p: Vector) -> Vector:
    return (
        m[0, 0] * p[0] + m[0, 1] * p[1] + m[0, 2] * p[2] + m[0, 3],
        m[1, 0] * p[0] + m[1, 1] * p[1] + m[1, 2] * p[2] + m[1, 3],
        m[2, 0] * p[0] + m[2, 1] * p[1] + m[2, 2] * p[2] + m[2, 3],
    )


@kernel
def _saturate(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@kernel
def _noise(lattice: NDArray, p: Vector, frequency: float) -> float:
    """Value noise in [-1, 1], turned so that its lattice lines up with no flat face."""
    x = _dot(p, (0.80, 0.36, -0.48)) * frequency + 65536
    y = _dot(p, (-0.60, 0.48, -0.64)) * frequency + 65536
    z = _dot(p, (0.00, 0.80, 0.60)) * frequency + 65536
    u, v, w = x - int(x), y - int(y), z - int(z)
    i, j, k = int(x) & (NOISE_PERIOD - 1), int(y) & (NOISE_PERIOD - 1), int(z) & (NOISE_PERIOD - 1)
    total = 0.0
    for di in range(2):
        for dj in range(2):
            near, far = lattice[i + di, j + dj, k], lattice[i + di, j + dj, k + 1]
            total += (u if di else 1 - u) * (v if dj else 1 - v) * (near + w * (far - near))
    return total


@kernel
def _zigzag(x: float) -> float:
    """A triangle wave of period 1 between -1 and 1."""
    return 4 * abs(x - np.floor(x) - 0.5) - 1


@kernel
def _paint_share(lattice: NDArray, pattern: int, p: Vector, frequency: float, pixel: float) -> float:
    """How much of a pixel `pixel` wide at p is painted."""
    x, y, z = p[0] * frequency, p[1] * frequency, p[2] * frequency
    edge = 4 * pixel * frequency
    if pattern == CHECKS:
        across, along = _saturate(0.5 + _zigzag(x) / edge), _saturate(0.5 + _zigzag(z) / edge)
        return across + along - 2 * across * along
    if pattern == STRIPES:
        return _saturate(0.5 + (_zigzag(y + 0.3 * x) - 0.2) / edge)
    swirl = _noise(lattice, p, 1.6 * frequency)
    if pattern == PATCHES:
        return _saturate(0.5 + 3 * (swirl - 0.15) / edge)
    return 0.5 + 0.5 * _zigzag(0.5 * x + swirl if pattern == MARBLE else 2 * np.sqrt(x * x + y * y) + 0.4 * swirl)


@kernel
def _grain(lattice: NDArray, p: Vector, frequency: float, pixel: float) -> float:
    """Three octaves of noise, each fading out as it gets too fine for a pixel to resolve."""
    total = 0.0
    for _ in range(3):
        weight = _saturate(2.5 - 2.5 * frequency * pixel)
        if weight > 0:
            total += weight * _noise(lattice, p, frequency)
        frequency *= 2.3
    return total


@kernel
def _normal(shape: int, to_unit: NDArray, point: Vector) -> Vector:
    """The outward unit normal; a high power of the coordinates rounds the edges of boxes and cylinders."""
    x, y, z = _transform(to_unit, point)
    if shape == BOX:
        x, z = x**31, z**31
    elif shape == CYLINDER:
        rim = (x * x + z * z) ** 15
        x, z = x * rim, z * rim
    if shape != BALL:
        y = y**31
    return _unit(
        (
            to_unit[0, 0] * x + to_unit[1, 0] * y + to_unit[2, 0] * z,
            to_unit[0, 1] * x + to_unit[1, 1] * y + to_unit[2, 1] * z,
            to_unit[0, 2] * x + to_unit[1, 2] * y + to_unit[2, 2] * z,
        )
    )


@kernel
def _sun_share(depth: NDArray, projection: NDArray, point: Vector) -> float:
    """The lit share of a window three texels wide in the sun's view."""
    x, y, distance = _transform(projection, point)
    x, y = x / distance, y / distance
    if not (1 <= x < depth.shape[1] - 2 and 1 <= y < depth.shape[0] - 2):
        return 1.0
    column, row, lit = int(x) - 1, int(y) - 1, 0.0
    for j in range(row, row + 4):
        for i in range(column, column + 4):
            if depth[j, i] < distance - 0.1:
                lit -= min(2 - abs(i - x), 1.0) * min(2 - abs(j - y), 1.0)
    return 1 + lit / 9


@kernel
def _sky_share(blockers: NDArray, body: int, point: Vector, normal: Vector) -> float:
    hidden = 0.0
    for i in range(len(blockers)):
        toward = blockers[i, 0] - point[0], blockers[i, 1] - point[1], blockers[i, 2] - point[2]
        squared, radius = _dot(toward, toward), blockers[i, 3]
        if squared < 9 * radius * radius and blockers[i, 4] != body:
            hidden += max(_dot(toward, normal), 0.0) * (radius * radius / squared - 1 / 9) / np.sqrt(squared)
    return (0.75 + 0.25 * normal[1]) / (1 + 2 * hidden)


@kernel
def shade(
    solids: Solids,
    surfaces: Surfaces,
    light: Light,
    eye: Vector,
    rays: NDArray,
    focal: float,
    hits: tuple[NDArray, NDArray, NDArray, NDArray],
    colours: NDArray,
) -> None:
    """Fill `colours` (N, 3) with gamma-encoded BGR, 255 for white. `hits` is x, y, depth and solid index."""
    x, y, depth, nearest = hits
    for i in range(len(x)):
        ray = (
            rays[0, 0] * x[i] + rays[0, 1] * y[i] + rays[0, 2],
            rays[1, 0] * x[i] + rays[1, 1] * y[i] + rays[1, 2],
            rays[2, 0] * x[i] + rays[2, 1] * y[i] + rays[2, 2],
        )
        solid, point, view = nearest[i], _step(eye, ray, depth[i]), _unit(ray)
        body = solids.body[solid]
        material = surfaces.material[body]
        normal = _normal(solids.shape[solid], solids.to_unit[solid], point)
        footprint = depth[i] / (focal * np.sqrt(abs(_dot(normal, view)) + 0.05))
        inside = _transform(surfaces.to_texture[body], point)
        painted = _paint_share(surfaces.lattice, material.pattern, inside, material.pattern_frequency, footprint)
        grain = 1 + material.grain_contrast * _grain(surfaces.lattice, inside, material.grain_frequency, footprint)
        sun = max(_dot(normal, light.direction), 0.0)
        if sun > 0:
            sun *= _sun_share(light.depth, light.projection, _step(point, normal, 0.12))
        sky = _sky_share(light.blockers, body, point, normal)
        glint = material.gloss * sun * max(_dot(normal, _unit(_step(light.direction, view, -1.0))), 0.0) ** 48
        for channel in range(3):
            albedo = grain * grain * (material.base[channel] * (1 - painted) + material.paint[channel] * painted)
            radiance = max(albedo * (sun * light.sun[channel] + sky * light.sky[channel]) + glint, 0.0)
            colours[i, channel] = 255 * np.sqrt(1.25 * radiance / (1 + 0.45 * radiance))
