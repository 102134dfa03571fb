"""Letting the image decide which of its neighbours an undecided pixel belongs to."""

import heapq

import numpy as np

from sfg_stream.vision.compiled import kernel

# Squared gray levels. Where there is no edge to stop at, two floods meet halfway.
_STEP = 30.0


@kernel
def flood(picture: np.ndarray, undecided: np.ndarray, image: np.ndarray) -> None:
    """Spread the positive labels of `picture` into the `undecided` pixels, each taking the cheapest to reach.

    A step costs the squared difference of colour in `image`, (h, w, channels). Pixels that none reaches stay.
    """
    height, width = picture.shape
    waiting, heap = undecided.copy(), [(np.inf, 0, 0)]

    def offer(cost: float, x: int, y: int, u: int, v: int) -> None:
        for channel in range(image.shape[2]):
            cost += (float(image[y, x, channel]) - float(image[v, u, channel])) ** 2
        heapq.heappush(heap, (cost + _STEP, v * width + u, y * width + x))

    for y in range(height):
        for x in range(width):
            if undecided[y, x]:
                for u, v in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
                    if 0 <= u < width and 0 <= v < height and not undecided[v, u] and picture[v, u] > 0:
                        offer(0.0, u, v, x, y)
    while len(heap) > 1:
        cost, to, source = heapq.heappop(heap)
        y, x = divmod(to, width)
        if waiting[y, x]:
            waiting[y, x], picture[y, x] = False, picture[source // width, source % width]
            for u, v in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
                if 0 <= u < width and 0 <= v < height and waiting[v, u]:
                    offer(cost, x, y, u, v)
