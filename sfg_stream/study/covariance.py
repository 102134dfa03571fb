"""How far apart two decisions have to be for their errors to be unrelated (section 5.4)."""

from dataclasses import dataclass

import numpy as np

from sfg_stream.study import estimates
from sfg_stream.study.sampling import Sample
from sfg_stream.study.spectra import as_presented, credit

FARTHEST = 200  # pixels
_SMOOTHING = 7  # pixels


@dataclass(frozen=True, eq=False)
class Covariance:
    """Both are (images, FARTHEST + 1), by rounded distance between a place and a partner in the same image."""

    products: np.ndarray
    """Summed products of the two errors, each less its mean."""
    counts: np.ndarray

    @staticmethod
    def of(sample: Sample) -> "Covariance":
        first, second = sample.pairs, sample.partners
        first_credit, second_credit = credit(as_presented(first)), credit(as_presented(second))
        accuracy = np.r_[first_credit, second_credit].mean()
        products, counts = np.zeros((2, len(sample.paths), FARTHEST + 1))
        for image in range(len(sample.paths)):
            here, there = first.image == image, second.image == image
            distance = np.linalg.norm(first.positions[here, None] - second.positions[there], axis=2).round().astype(int)
            near = (distance > 0) & (distance <= FARTHEST)
            product = np.outer(accuracy - first_credit[here], accuracy - second_credit[there])
            np.add.at(products[image], distance[near], product[near])
            np.add.at(counts[image], distance[near], 1)
        return Covariance(products, counts)

    def between(self, nearest: int, farthest: int) -> estimates.Estimate | None:
        products, counts = (table[:, max(0, nearest) : farthest + 1].sum(axis=1) for table in vars(self).values())
        return estimates.ratio(products, counts, np.arange(len(counts)))

    def smoothed_at(self, distance: int) -> estimates.Estimate | None:
        return self.between(distance - _SMOOTHING // 2, distance + _SMOOTHING // 2)
