"""Random rigid bodies: what each is made of, how it is painted and how it moves."""

import colorsys
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from sfg_stream.scenes.raycast import BALL, BOX, CYLINDER
from sfg_stream.scenes.shading import CHECKS, MARBLE, MATERIAL, PATCHES, PATTERNS, RINGS, STRIPES

ROOM_BODIES = 2  # the floor and the backdrop come first
_ZERO = (0.0, 0.0, 0.0)


class Part(NamedTuple):
    """A unit solid and its (4, 4) map into the body."""

    shape: int
    to_body: NDArray


@dataclass(frozen=True)
class Sway:
    """A smooth, bounded wander about `centre`: a sine on each axis, `rate` in radians a second."""

    centre: ArrayLike
    reach: ArrayLike = _ZERO
    rate: ArrayLike = _ZERO
    phase: ArrayLike = _ZERO

    @classmethod
    def random(cls, rng: Generator, centre: ArrayLike, reach: ArrayLike) -> "Sway":
        return cls(centre, reach, rng.uniform(0.5, 1.3, 3), rng.uniform(0, 2 * np.pi, 3))

    def at(self, time: float) -> NDArray:
        return np.add(self.centre, np.multiply(self.reach, np.sin(np.multiply(self.rate, time) + self.phase)))


@dataclass(frozen=True)
class Body:
    """`turn` is a rotation vector, and `radius` that of a ball of about the same bulk."""

    parts: list[Part]
    material: NDArray
    position: Sway
    turn: Sway = field(default_factory=lambda: Sway(_ZERO))
    radius: float = 0.0

    def pose(self, time: float) -> NDArray:
        return affine(self.position.at(time), turn=self.turn.at(time))


def affine(shift: ArrayLike = _ZERO, scale: ArrayLike = 1.0, turn: ArrayLike = _ZERO) -> NDArray:
    """(4, 4): scale along the axes, turn by a rotation vector, then shift."""
    matrix = np.eye(4)
    matrix[:3, :3] = cv2.Rodrigues(np.array(turn, float))[0] * np.asarray(scale)
    matrix[:3, 3] = shift
    return matrix


def random_bodies(rng: Generator) -> list[Body]:
    """The floor, the backdrop, a few fixtures in front of it, and the moving bodies."""
    hue, back = rng.random(), rng.uniform(5.0, 7.0)
    floor = random_material(rng, hue, rng.choice([CHECKS, CHECKS, MARBLE, RINGS]), vividness=0.25, scale=0.35)
    backdrop = random_material(rng, hue + rng.uniform(0.3, 0.7), rng.choice([MARBLE, STRIPES, PATCHES]), 0.3, 0.3)
    bodies = [
        Body([Part(BOX, affine((0, -1, 0), (200, 1, 200)))], floor, Sway(_ZERO), Sway((0, rng.uniform(0, 3), 0))),
        Body([Part(BOX, affine(scale=(200, 200, 1)))], backdrop, Sway((0, 0, back + 1))),
    ]
    bodies += [_fixture(rng, x, back) for x in rng.permutation(np.linspace(-6, 6, 5))[: rng.integers(1, 4)]]
    for index, (centre, size, floats) in enumerate(_places(rng)):
        material = random_material(rng, hue + 0.382 * index, rng.choice(PATTERNS), vividness=1.0, scale=1.0)
        bodies.append(_mover(rng, centre, size, floats, material))
    return bodies


def _pigment(hue: float) -> float:
    """Squeeze the colour wheel toward the reds, ochres, teals and blues of everyday things."""
    return float(np.interp(hue % 1, (0, 0.42, 0.48, 0.92, 0.94, 1), (0, 0.14, 0.42, 0.63, 0.94, 1)))


def random_material(rng: Generator, hue: float, pattern: int, vividness: float, scale: float) -> NDArray:
    saturation, value = vividness * rng.uniform(0.4, 0.8), rng.uniform(0.55, 0.95)
    base = np.array(colorsys.hsv_to_rgb(_pigment(hue), saturation, value))
    other_hue = _pigment(hue + rng.normal(0, 0.1))
    other = colorsys.hsv_to_rgb(other_hue, saturation * rng.random(), 0.3 if value > 0.8 else 1)
    paint = base + (other - base) * rng.uniform(0.3, 1.0) * vividness**0.5
    frequencies = scale * rng.uniform(0.9, 2.4), rng.uniform(3.0, 10.0) * scale**0.4
    grain_contrast, gloss = rng.uniform(0.05, 0.22) * vividness**0.5, vividness * rng.uniform(0, 0.7)
    return np.array((base[::-1] ** 2, paint[::-1] ** 2, pattern, *frequencies, grain_contrast, gloss), MATERIAL)


def _fixture(rng: Generator, x: float, back: float) -> Body:
    """A still pillar or slab."""
    shape = int(rng.choice([BOX, CYLINDER]))
    width, height = rng.uniform(0.35, 0.9), rng.uniform(1.0, 3.5)
    part = Part(shape, affine(scale=(width, height, width if shape == CYLINDER else 0.3)))
    material = random_material(rng, rng.random(), rng.choice(PATTERNS), vividness=0.45, scale=0.6)
    position = Sway((x + rng.uniform(-0.7, 0.7), height, back - rng.uniform(1.3, 2.0)))
    return Body([part], material, position, Sway((0, rng.uniform(-0.6, 0.6), 0)))


def _places(rng: Generator) -> list[tuple[NDArray, float, bool]]:
    """Centre, size and whether it floats, for bodies that start clear of each other."""
    places: list[tuple[NDArray, float, bool]] = []
    wanted = rng.integers(7, 12)
    for _ in range(200):
        size, floats, z = rng.uniform(0.6, 1.2), rng.random() < 0.3, rng.uniform(-2.2, 3.2)
        centre = np.array([rng.uniform(-1, 1) * (3.8 + 0.45 * z), size + floats * rng.uniform(0.7, 2.0), z])
        if all(np.linalg.norm(centre - other) > size + reach + 0.5 for other, reach, _ in places):
            places.append((centre, size, floats))
        if len(places) == wanted:
            break
    return places


def _mover(rng: Generator, centre: NDArray, size: float, floats: bool, material: NDArray) -> Body:
    build = BUILDERS[rng.integers(len(BUILDERS))]
    parts = [Part(shape, affine(scale=size) @ to_body) for shape, to_body in build(rng)]
    position = Sway.random(rng, centre, (rng.uniform(0.4, 0.9), 0.3 * floats, 0.3))
    axes = np.array([floats, 1.0, floats])  # what stands on the floor turns only about the vertical
    return Body(parts, material, position, Sway.random(rng, axes * rng.uniform(-2, 2, 3), 0.5 * axes), 0.75 * size)


# Each builder's parts reach down to y = -1, so that the body can stand on the floor.
def _simple(rng: Generator) -> list[Part]:
    shape = int(rng.choice([BALL, BALL, BOX, CYLINDER]))
    scale = rng.uniform(0.7, 1.05, 3) * (1.0 if shape == BALL else 0.75)
    return [Part(shape, affine((0, scale[1] - 1, 0), scale))]


def _stack(rng: Generator) -> list[Part]:
    parts, top, radius = [], -1.0, rng.uniform(0.7, 0.9)
    for _ in range(3):
        height = radius * rng.uniform(0.6, 0.9)
        parts.append(Part(BALL, affine((rng.normal(0, 0.05), top + height, 0), (radius, height, radius))))
        top, radius = top + 1.7 * height, radius * rng.uniform(0.65, 0.85)
    return parts


def _animal(rng: Generator) -> list[Part]:
    girth, leg = rng.uniform(0.42, 0.58), rng.uniform(0.12, 0.18)
    legs = [Part(CYLINDER, affine((x, -0.55, z), (leg, 0.45, leg))) for x in (-0.5, 0.5) for z in (-0.2, 0.2)]
    neck = Part(BALL, affine((0.72, 0.42, 0), (0.22, 0.55, 0.22), (0, 0, -0.5)))
    head = Part(BALL, affine((1.05, 0.85, 0), (0.42, 0.26, 0.26), (0, 0, rng.uniform(-0.6, 0.2))))
    return [Part(BALL, affine(scale=(0.95, girth, girth))), neck, head, *legs]


def _mushroom(rng: Generator) -> list[Part]:
    stem, cap = rng.uniform(0.2, 0.35), rng.uniform(0.75, 1.0)
    return [
        Part(CYLINDER, affine((0, -0.35, 0), (stem, 0.65, stem))),
        Part(BALL, affine((0, 0.5, 0), (cap, rng.uniform(0.3, 0.55), cap))),
    ]


def _cluster(rng: Generator) -> list[Part]:
    parts = [Part(BALL, affine((0, -0.25, 0), 0.75))]
    for _ in range(rng.integers(3, 6)):
        turn = affine(turn=(0, rng.uniform(0, 2 * np.pi), 0)) @ affine(turn=(0, 0, rng.uniform(0.2, 1.6)))
        girth = rng.uniform(0.22, 0.42)
        parts.append(Part(BALL, turn @ affine((0, 0.55, 0), (girth, rng.uniform(0.45, 0.7), girth))))
    return parts


BUILDERS = (_simple, _simple, _simple, _stack, _animal, _mushroom, _cluster)
