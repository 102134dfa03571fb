"""True contours and their owners, read from a rendering's depth and object maps."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def true_contours(depth: NDArray, objects: NDArray, parts: NDArray) -> list[dict[str, Any]]:
    """Chains of cracks between pixels, from junction to junction, each in a random but repeatable direction."""
    midpoints, ends, owners = _cracks(depth, objects, parts)
    rng = np.random.default_rng(zlib.crc32(midpoints.tobytes()))
    contours = []
    for chain in _chains(ends.tolist()):
        if len(chain) > 1:
            direction = rng.choice([-1, 1])
            cracks, senses = np.array(chain[::direction]).T
            contours.append(
                {"points": midpoints[cracks].tolist(), "owner": (owners[cracks] * senses * direction).tolist()}
            )
    return contours


def _cracks(depth: NDArray, objects: NDArray, parts: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Per boundary crack: its midpoint (x, y), the ids of its two corners, and its owner going from first to second."""
    height, width = depth.shape
    # Where surfaces meet, depth still differs by their slope over a pixel, which grows as the image shrinks.
    touching = 0.008 + 10 / np.hypot(width, height)
    midpoints, ends, owners = [], [], []
    for dx, dy in ((1, 0), (0, 1)):
        y, x = np.nonzero(parts[: height - dy, : width - dx] != parts[dy:, dx:])
        gap = np.log(depth[y + dy, x + dx] / depth[y, x])
        # Upright cracks run upward and level ones rightward, which puts pixel (x, y) on the left of both.
        owner = np.sign(gap).astype(int) * (abs(gap) > touching)
        boundary = (objects[y, x] != objects[y + dy, x + dx]) | (owner != 0)
        corner = (y + 1) * (width + 1) + x + 1
        midpoints.append(np.column_stack([x + dx / 2, y + dy / 2])[boundary])
        ends.append(np.column_stack([corner - dy, corner - dx * (width + 1)])[boundary])
        owners.append(owner[boundary])
    return np.concatenate(midpoints), np.concatenate(ends), np.concatenate(owners)


def _chains(ends: list[list[int]]) -> Iterator[list[tuple[int, int]]]:
    """Each crack once, as (index, +1 if walked from its first corner, else -1), in paths that stop at junctions."""
    meeting = defaultdict(list)
    for crack, corners in enumerate(ends):
        for corner in corners:
            meeting[corner].append(crack)
    unwalked = set(range(len(ends)))
    # Junctions and loose ends come first, so that only closed loops start anywhere else.
    for start in sorted(meeting, key=lambda corner: len(meeting[corner]) == 2):
        for crack in meeting[start]:
            chain, corner = [], start
            while crack in unwalked:
                unwalked.remove(crack)
                first, second = ends[crack]
                sense, corner = (1, second) if corner == first else (-1, first)
                chain.append((crack, sense))
                if len(meeting[corner]) == 2:
                    crack = sum(meeting[corner]) - crack
            if chain:
                yield chain
