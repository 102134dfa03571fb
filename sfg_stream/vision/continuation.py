"""Good continuation: a boundary that a junction or a gap has cut in two usually keeps its owner."""

import numpy as np

from sfg_stream.vision.compiled import brief_kernel
from sfg_stream.vision.grid import MAX_NEAR, bucket, near

_REACH = 5.1
_MIN_STRAIGHTNESS = 0.5
_TIE = 1e-4
_HOPS = 3


def borrow(
    log_odds: np.ndarray,
    share: float,
    offsets: np.ndarray,
    parents: np.ndarray,
    positions: np.ndarray,
    tangents: np.ndarray,
    lengths: np.ndarray,
    size: tuple[int, int],
) -> np.ndarray:
    """(cues, contours) log-odds for the left, plus `share` of those of the contours that continue each one.

    Contour i is made of samples `offsets[i]:offsets[i + 1]`. Those with the same parent were cut apart on purpose,
    and lend each other nothing.
    """
    count = len(parents)
    if not (share and count):
        return log_odds
    # Ends are numbered with all the starts first.
    samples, ways = np.concatenate([offsets[:-1], offsets[1:] - 1]), np.repeat(np.array([-1, 1], np.float32), count)
    headings = tangents[samples] * ways[:, None]
    ends = positions[samples] + headings * (lengths[samples] / 2)[:, None]
    partners, straightness = _straightest(ends, headings, parents, *bucket(ends, *size, _REACH))
    mutual = (partners >= 0) & (partners[partners] == np.arange(2 * count))
    gains = np.float32(-share) * ways * ways[partners] * straightness * mutual
    own, far_ends = log_odds[:, partners % count], (partners + count) % (2 * count)
    lent = gains * own
    for _ in range(_HOPS - 1):
        lent = gains * (own + lent[:, far_ends])
    return log_odds + lent[:, :count] + lent[:, count:]


@brief_kernel
def _straightest(
    ends: np.ndarray, headings: np.ndarray, parents: np.ndarray, firsts: np.ndarray, nexts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    partners = np.full(len(ends), -1, np.int32)
    straightness = np.full(len(ends), _MIN_STRAIGHTNESS, np.float32)
    found = np.empty(MAX_NEAR, np.int32)
    for end in range(len(ends)):
        for other in found[: near(firsts, nexts, _REACH, ends[end, 0], ends[end, 1], found)]:
            dx, dy = ends[other, 0] - ends[end, 0], ends[other, 1] - ends[end, 1]
            cosine = -headings[end, 0] * headings[other, 0] - headings[end, 1] * headings[other, 1]
            unrelated = parents[end % len(parents)] != parents[other % len(parents)]
            if unrelated and dx * dx + dy * dy <= _REACH**2 and cosine > straightness[end] - _TIE:
                # A fork that two contours continue equally well belongs to neither.
                partners[end] = other if cosine > straightness[end] + _TIE else -1
                straightness[end] = max(cosine, straightness[end])
    return partners, straightness
