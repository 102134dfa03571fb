"""Good continuation: a boundary that a junction or a gap has cut in two usually keeps its owner."""

import numpy as np

from sfg_stream.vision.compiled import brief_kernel
from sfg_stream.vision.grid import bucket, near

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
    ends, headings = _ends(offsets, positions, tangents, lengths)
    return _lend(log_odds, float(share), *_straightest(ends, headings, parents, *bucket(ends, *size, _REACH)))


@brief_kernel
def _ends(
    offsets: np.ndarray, positions: np.ndarray, tangents: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where each contour ends, and its heading out of that end. Contour i starts at end 2i and stops at 2i + 1."""
    ends = np.empty((2 * (len(offsets) - 1), 2), np.float32)
    headings = np.empty_like(ends)
    for end in range(len(ends)):
        sample, way = (offsets[end // 2 + 1] - 1, 1) if end % 2 else (offsets[end // 2], -1)
        for axis in range(2):
            headings[end, axis] = way * tangents[sample, axis]
            ends[end, axis] = positions[sample, axis] + headings[end, axis] * lengths[sample] / 2
    return ends, headings


@brief_kernel
def _straightest(
    ends: np.ndarray, headings: np.ndarray, parents: np.ndarray, starts: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    partners = np.full(len(ends), -1, np.int32)
    straightness = np.full(len(ends), _MIN_STRAIGHTNESS, np.float32)
    for end in range(len(ends)):
        for first, stop in near(starts, _REACH, ends[end, 0], ends[end, 1]):
            for at in range(first, stop):
                other = order[at]
                dx, dy = ends[other, 0] - ends[end, 0], ends[other, 1] - ends[end, 1]
                cosine = -headings[end, 0] * headings[other, 0] - headings[end, 1] * headings[other, 1]
                unrelated = parents[end // 2] != parents[other // 2]
                if unrelated & (dx * dx + dy * dy <= _REACH**2) & (cosine > straightness[end] - _TIE):
                    # A fork that two contours continue equally well belongs to neither.
                    partners[end] = other if cosine > straightness[end] + _TIE else -1
                    straightness[end] = max(cosine, straightness[end])
    return partners, straightness


@brief_kernel
def _lend(log_odds: np.ndarray, share: float, partners: np.ndarray, straightness: np.ndarray) -> np.ndarray:
    """Walk on from each end for as long as two ends choose each other."""
    total = log_odds.copy()
    for start in range(len(partners)):
        end, gain = start, 1.0
        for _ in range(_HOPS):
            partner = partners[end]
            if partner < 0 or partners[partner] != end:
                break
            # Contours that meet start to start, or stop to stop, run opposite ways.
            gain *= share * straightness[end] * (-1 if end % 2 == partner % 2 else 1)
            for cue in range(len(log_odds)):
                total[cue, start // 2] += gain * log_odds[cue, partner // 2]
            end = partner ^ 1
    return total
