"""Scores, pooled over the points of any number of frames."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sfg_stream.scoring.matching import Contours, Points, along, cosines, count_within, nearest_parallel, same_spots

_REACH = 0.0075  # of the image's diagonal
_CONFIDENCE_BINS = 10
_MIN_FLOW_SIDE = 32  # pixels; OpenCV's DIS flow crashes the process on thinner images


@dataclass(frozen=True)
class Score:
    """Percentages, or None where there was nothing to count.

    A true point with a known owner is matched to the nearest labelled point within 0.75% of the image's
    diagonal that runs within 60 degrees of it. Contours with `p_occlusion` below 0.5 are left out.

    - accuracy: matched points whose `p_left` favours the true side; exactly 0.5 counts half
    - coverage: true points that were matched
    - decided: matched points whose `figure` is not "unknown"
    - precision: labelled length that lies on a true boundary
    - calibration: mean gap between confidence and accuracy, over ten bins of confidence
    - flicker: matched points whose side differs from that of the same spot a frame earlier
    """

    accuracy: float | None
    coverage: float | None
    decided: float | None
    precision: float | None
    calibration: float | None
    flicker: float | None


@dataclass
class _Share:
    part: float = 0
    whole: int = 0

    def add(self, part: float, whole: int) -> None:
        self.part += part
        self.whole += whole

    @property
    def percent(self) -> float | None:
        return float(100 * (self.part / self.whole)) if self.whole else None


class Tally:
    """Takes frames one at a time. With `video`, they come in order and flicker is measured."""

    def __init__(self, video: bool = False) -> None:
        self._video = video
        self._accuracy, self._overconfidence = _Share(), np.zeros(_CONFIDENCE_BINS)
        self._coverage, self._decided, self._precision, self._flicker = _Share(), _Share(), _Share(), _Share()
        self._previous: tuple[Points, NDArray] | None = None

    def add(self, truth: Contours, contours: Contours, gray_image: NDArray) -> NDArray:
        """`truth` is a truth file's contours and `contours` a labels line's; `gray_image` is (H, W) uint8.

        Returns, for each matched point, the probability that the labels gave to its true side.
        """
        reach = _REACH * float(np.hypot(*gray_image.shape))
        occlusions = [each for each in contours if each.get("p_occlusion") is None or each["p_occlusion"] >= 0.5]
        labelled = along(occlusions, range(len(occlusions)))
        boundary = along(truth, [each["owner"] for each in truth])
        # From here on, a true point's normal points into the figure.
        owned = Points(boundary.xy, boundary.normal * boundary.value[:, None], boundary.value).where(
            boundary.value != 0
        )

        found, partner = nearest_parallel(owned, labelled, reach)
        matched, partners = owned.where(found), labelled.where(partner)
        p_left = np.array([each["p_left"] for each in occlusions], float)[partners.value]
        decided = np.array([each.get("figure") != "unknown" for each in occlusions], bool)[partners.value]
        p_true = np.where(cosines(matched.normal, partners.normal) > 0, p_left, 1 - p_left)

        self._count_verdicts(p_true)
        self._coverage.add(len(matched), len(owned))
        self._decided.add(decided.sum(), len(matched))
        self._precision.add(count_within(labelled, boundary, reach), len(labelled))
        if self._video and min(gray_image.shape) >= _MIN_FLOW_SIDE:
            self._count_flips(Points(matched.xy, matched.normal, p_true > 0.5), gray_image.copy())
        return p_true

    def cut(self) -> None:
        """The next frame starts another clip."""
        self._previous = None

    def merge(self, other: "Tally") -> None:
        """Count the other's frames too."""
        self._overconfidence += other._overconfidence
        for mine, theirs in zip(self._shares, other._shares, strict=True):
            mine.add(theirs.part, theirs.whole)

    def score(self) -> Score:
        return Score(
            accuracy=self._accuracy.percent,
            coverage=self._coverage.percent,
            decided=self._decided.percent,
            precision=self._precision.percent,
            calibration=_Share(abs(self._overconfidence).sum(), self._accuracy.whole).percent,
            flicker=self._flicker.percent,
        )

    @property
    def _shares(self) -> tuple[_Share, ...]:
        return self._accuracy, self._coverage, self._decided, self._precision, self._flicker

    def _count_verdicts(self, p_true: NDArray) -> None:
        credit = np.heaviside(p_true - 0.5, 0.5)
        confidence = np.maximum(p_true, 1 - p_true)
        bins = ((confidence - 0.5) * (2 * _CONFIDENCE_BINS)).astype(int).clip(max=_CONFIDENCE_BINS - 1)
        self._accuracy.add(credit.sum(), len(p_true))
        self._overconfidence += np.bincount(bins, confidence - credit, _CONFIDENCE_BINS)

    def _count_flips(self, verdicts: Points, image: NDArray) -> None:
        if self._previous is not None:
            earlier_verdicts, earlier_image = self._previous
            if len(verdicts) and len(earlier_verdicts) and image.shape == earlier_image.shape:
                now, before = same_spots(verdicts, image, earlier_verdicts, earlier_image)
                self._flicker.add((verdicts.value[now] != earlier_verdicts.value[before]).sum(), len(now))
        self._previous = verdicts, image
