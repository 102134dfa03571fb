"""Bodies for cluttered scenes: furniture, thin things, openings, plants, heaps and stacks."""

import numpy as np
from numpy.random import Generator

from sfg_stream.scenes.bodies import BUILDERS, Body, Part, Sway, affine, random_material
from sfg_stream.scenes.raycast import BALL, BOX, CYLINDER
from sfg_stream.scenes.shading import PATTERNS


def random_clutter(rng: Generator) -> list[Body]:
    """The floor, the backdrop, and still bodies. Small ones stand on those with a flat top."""
    room = [(affine((0, -1, 0), (200, 1, 200)), 0.0), (affine((0, 0, 1), (200, 200, 1)), rng.uniform(3.5, 8))]
    bodies = [_body(rng, [Part(BOX, slab)], (0, 0, z), rng.normal(0, 0.25)) for slab, z in room]
    lined_up = rng.random() < 0.5
    for _ in range(rng.integers(5, 15)):
        build = _BUILDERS[rng.integers(len(_BUILDERS))]
        size, z = rng.uniform(0.6, 1.9), rng.uniform(-3, 4)
        x, top = rng.uniform(-1, 1) * (4 + 0.45 * z), 0.0
        while True:
            scale = size * np.exp(rng.normal(0, 0.22, 3))
            parts = [Part(shape, affine(scale=scale) @ to_body) for shape, to_body in build(rng)]
            turn = rng.normal(0, 0.15) if lined_up else rng.uniform(-3, 3)
            bodies.append(_body(rng, parts, (x, top + scale[1], z), turn, 0.6 * size))
            if build not in (_carton, _table) or size < 0.4 or rng.random() < 0.3:
                break
            x, top, size = x + rng.normal(0, 0.3) * size, top + 2 * scale[1], size * rng.uniform(0.35, 0.85)
            build = _carton if rng.random() < 0.4 else _BUILDERS[rng.integers(len(_BUILDERS))]
    return bodies


def _body(rng: Generator, parts: list[Part], centre: tuple[float, ...], turn: float, radius: float = 0.0) -> Body:
    vividness = rng.choice([0.02, 0.15, 0.5, 1.0])
    material = random_material(rng, rng.random(), rng.choice(PATTERNS), vividness, rng.uniform(0.3, 1.2))
    return Body(parts, material, Sway(centre), Sway((0, turn, 0)), radius)


# As in `bodies`, each builder's parts reach down to y = -1. Those with a flat top have it at y = 1.
def _carton(rng: Generator) -> list[Part]:
    shape = BOX if rng.random() < 0.8 else CYLINDER
    return [Part(shape, affine(scale=(rng.uniform(0.4, 1.2), 1, rng.uniform(0.15, 1))))]


def _legs(rng: Generator, top: float, reach: float) -> list[Part]:
    shape, girth, half = int(rng.choice([BOX, CYLINDER])), rng.uniform(0.03, 0.1), (top + 1) / 2
    corners = [(x, z) for x in (-reach, reach) for z in (-reach, reach)]
    return [Part(shape, affine((x, top - half, z), (girth, half, girth))) for x, z in corners]


def _table(rng: Generator) -> list[Part]:
    return [Part(int(rng.choice([BOX, CYLINDER])), affine((0, 0.93, 0), (1.2, 0.07, 1.2))), *_legs(rng, 0.9, 0.8)]


def _chair(rng: Generator) -> list[Part]:
    back = Part(BOX, affine((0, 0.5, 0.5), (0.55, rng.uniform(0.2, 0.5), 0.06)))
    posts = [Part(BOX, affine((x, 0.4, 0.5), (0.05, 0.5, 0.05))) for x in (-0.5, 0.5)]
    return [Part(BOX, affine((0, -0.1, 0), (0.58, 0.07, 0.58))), back, *posts, *_legs(rng, -0.1, 0.5)]


def _grid(rng: Generator) -> list[Part]:
    """A fence, a shelf or a wall with windows, by the width and the depth of its bars."""
    bar, depth = rng.choice([0.025, 0.05, 0.1, 0.2]), rng.choice([0.04, 0.1, 0.4])
    across, up = (np.linspace(-1, 1, rng.integers(2, 3 + int(0.15 / bar))) for _ in range(2))
    uprights = [Part(BOX, affine((x, 0, 0), (bar, 1, depth))) for x in across]
    return uprights + [Part(BOX, affine((0, y, 0), (1 + bar, bar, depth))) for y in up[:4]]


def _plant(rng: Generator) -> list[Part]:
    parts, width = [Part(CYLINDER, affine((0, -0.75, 0), (0.3, 0.25, 0.3)))], rng.uniform(0.05, 0.25)
    for _ in range(rng.integers(5, 12)):
        lean = affine((0, -0.5, 0), turn=(0, rng.uniform(0, 7), 0)) @ affine(turn=(0, 0, rng.uniform(0, 1.2)))
        length = rng.uniform(0.3, 0.7)
        parts.append(Part(CYLINDER, lean @ affine((0, length / 2, 0), (0.02, length / 2, 0.02))))
        parts.append(Part(BALL, lean @ affine((0, length + 0.4, 0), (width, 0.45, 0.03), (0, rng.uniform(0, 3), 0))))
    return parts


def _heap(rng: Generator) -> list[Part]:
    shape, scale = int(rng.choice([BALL, BALL, BOX, CYLINDER])), rng.uniform(0.15, 0.45, 3)
    places = rng.normal((0, -0.5, 0), (0.7, 0.35, 0.6), (rng.integers(5, 16), 3))
    return [Part(shape, affine(place, scale, rng.normal(0, 1, 3))) for place in places]


def _sticks(rng: Generator) -> list[Part]:
    girth = rng.uniform(0.02, 0.09)
    return [
        Part(CYLINDER, affine(rng.normal(0, 0.3, 3), (girth, 1.5, girth), rng.normal(0, 0.4, 3)))
        for _ in range(rng.integers(1, 4))
    ]


_BUILDERS = (*BUILDERS[2:], *[_carton] * 5, _table, _chair, _grid, _grid, _plant, _heap, _sticks)
