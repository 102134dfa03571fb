"""The boundaries between the regions of a label image, traced along the cracks between pixels.

Corner (x, y) is the top left corner of pixel (x, y). Headings 0 to 3 are east, south, west and north.
"""

import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.polylines import Polylines

_STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))
# From a corner, the pixel on the left of each heading. The one on the right is the next heading's left.
_LEFT = ((0, -1), (0, 0), (-1, 0), (-1, -1))
_HEADINGS = 15
_END = 16


def trace_cracks(regions: np.ndarray) -> tuple[Polylines, np.ndarray]:
    """Each boundary of an int32 image once, from junction to junction, and (n, 2) regions on its left and right.

    The points are the middles of the cracks and the junctions themselves. The image's own border is no boundary.
    """
    points, offsets, closed, sides = _trace(regions, _links(regions), count_cracks(regions))
    return Polylines(points, offsets, closed), sides


@kernel
def count_cracks(regions: np.ndarray) -> int:
    height, width = regions.shape
    count = 0
    for y in range(height):
        row, above = regions[y], regions[max(y - 1, 0)]
        for x in range(width - 1):
            count += row[x] != row[x + 1]
        for x in range(width):
            count += row[x] != above[x]
    return count


@kernel
def count_crisp_cracks(regions: np.ndarray) -> int:
    """The cracks with a plateau on both sides, as between labels. Blur, noise and thin lines leave few."""
    height, width = regions.shape
    count = 0
    for y in range(height):
        for x in range(width):
            if x and regions[y, x] != regions[y, x - 1]:
                count += _on_plateau(regions, x, y) and _on_plateau(regions, x - 1, y)
            if y and regions[y, x] != regions[y - 1, x]:
                count += _on_plateau(regions, x, y) and _on_plateau(regions, x, y - 1)
    return count


@kernel
def _on_plateau(regions: np.ndarray, x: int, y: int) -> bool:
    """Whether the pixel is part of a 2x2 block of one value."""
    height, width = regions.shape
    for v in range(max(y - 1, 0), min(y + 1, height - 1)):
        for u in range(max(x - 1, 0), min(x + 1, width - 1)):
            if regions[v, u] == regions[v, u + 1] == regions[v + 1, u] == regions[v + 1, u + 1]:
                return True
    return False


@kernel
def _links(regions: np.ndarray) -> np.ndarray:
    """Per corner, a bit for each heading that has a crack, and `_END` at junctions and on the border."""
    height, width = regions.shape
    links = np.zeros((height + 1, width + 1), np.uint8)
    for y in range(1, height):
        above, below, row = regions[y - 1], regions[y], links[y, 1:]
        for x in range(width - 1):
            east, south = np.uint8(above[x + 1] != below[x + 1]), np.uint8(below[x] != below[x + 1])
            west, north = np.uint8(above[x] != below[x]), np.uint8(above[x] != above[x + 1])
            row[x] = east | south << 1 | west << 2 | north << 3 | (east + south + west + north > 2) << 4
        links[y, 0] = (above[0] != below[0]) * (_END | 1)
        links[y, width] = (above[-1] != below[-1]) * (_END | 4)
    for x in range(1, width):
        links[0, x] = (regions[0, x - 1] != regions[0, x]) * (_END | 2)
        links[height, x] = (regions[-1, x - 1] != regions[-1, x]) * (_END | 8)
    return links


@kernel
def _trace(
    regions: np.ndarray, links: np.ndarray, cracks: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    points = np.empty((3 * cracks, 2), np.float32)
    offsets = np.zeros(cracks + 1, np.int32)
    closed = np.empty(cracks, np.bool_)
    sides = np.empty((cracks, 2), np.int32)
    lines = 0
    # Whatever is left after the lines between ends is rings.
    for wanted in (_END, 0):
        for y in range(links.shape[0]):
            row = links[y]
            for x in range(len(row)):
                while row[x] & _HEADINGS and row[x] & _END == wanted:
                    heading = _first_heading(row[x])
                    for side in range(2):
                        dx, dy = _LEFT[(heading + side) % 4]
                        sides[lines, side] = regions[y + dy, x + dx]
                    closed[lines] = not wanted
                    offsets[lines + 1] = _follow(links, x, y, points, offsets[lines])
                    lines += 1
    return points[: offsets[lines]].copy(), offsets[: lines + 1].copy(), closed[:lines].copy(), sides[:lines].copy()


@kernel
def _follow(links: np.ndarray, x: int, y: int, points: np.ndarray, start: int) -> int:
    """Walk from a corner to the next end, or round a ring, erasing the links. Returns where the new points stop."""
    at = start
    if links[y, x] & _END and _is_inner(links, x, y):
        points[at, 0], points[at, 1] = x - 0.5, y - 0.5
        at += 1
    while True:
        heading = _first_heading(links[y, x])
        dx, dy = _STEPS[heading]
        points[at, 0], points[at, 1] = x - 0.5 + dx / 2, y - 0.5 + dy / 2
        at += 1
        links[y, x] ^= 1 << heading
        x, y = x + dx, y + dy
        links[y, x] ^= 1 << (heading + 2) % 4
        if not links[y, x]:
            return at
        if links[y, x] & _END:
            break
    # Without a second point, a lone crack would have no left and right.
    if _is_inner(links, x, y) or at == start + 1:
        points[at, 0], points[at, 1] = x - 0.5, y - 0.5
        at += 1
    return at


@kernel
def _first_heading(link: int) -> int:
    return 0 if link & 1 else 1 if link & 2 else 2 if link & 4 else 3


@kernel
def _is_inner(links: np.ndarray, x: int, y: int) -> bool:
    return 0 < x < links.shape[1] - 1 and 0 < y < links.shape[0] - 1
