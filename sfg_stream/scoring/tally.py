"""Scores, pooled over any number of frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfg_stream.scoring.matching import (
    Contours,
    Points,
    along,
    cosines,
    count_within,
    in_place,
    nearest_parallel,
    same_spots,
)
from sfg_stream.scoring.pictures import Overlap, best_overlaps, count_on_flat
from sfg_stream.scoring.published import published_score

# Shares of the image's diagonal.
_REACH, _SHARP_REACH = 0.0075, 0.0015
_CONFIDENCE_BINS = 10
_MIN_FLOW_SIDE = 32  # pixels; OpenCV's DIS flow crashes the process on thinner images


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known of one frame."""

    contours: Contours | None = None
    """Each with `points`, and an `owner` for each point."""
    disparity: NDArray | None = None
    objects: NDArray | None = None
    order: Sequence[tuple[int, int]] | None = None
    """Front and behind, by their numbers in `objects`."""
    drawings: list[Points] | None = None
    """Each person's boundary pixels, for the published measure."""


@dataclass(frozen=True)
class Score:
    """Percentages but for `regions`, or None where there was nothing to count. docs/evaluating.md defines them."""

    accuracy: float | None = None
    coverage: float | None = None
    precision: float | None = None
    decided: float | None = None
    calibration: float | None = None
    flicker: float | None = None
    sharp: float | None = None
    paint: float | None = None
    churn: float | None = None
    reversed: float | None = None
    iou: float | None = None
    regions: float | None = None
    switches: float | None = None
    order: float | None = None
    boundary: float | None = None
    oriented: float | None = None


class Tally:
    """Takes frames one at a time. With `video`, they come in order and are compared with the one before."""

    def __init__(self, video: bool = False) -> None:
        self._video = video
        self._parts: Counter[str] = Counter()
        self._wholes: Counter[str] = Counter()
        self._overconfidence = np.zeros(_CONFIDENCE_BINS)
        self._drawn: list[tuple[list[Points], Contours, tuple[int, ...]]] = []
        self.cut()

    def add(
        self, truth: Contours | None, contours: Contours, gray_image: NDArray | None, disparity: NDArray | None = None
    ) -> None:
        """`truth` is a truth file's contours and `contours` a labels line's. Truth needs the (H, W) uint8 image."""
        occlusions = [each for each in contours if each.get("p_occlusion") is None or each["p_occlusion"] >= 0.5]
        labelled = along(occlusions, range(len(occlusions)))
        if truth is not None and gray_image is not None:
            self._count_ownership(truth, occlusions, labelled, gray_image)
        if disparity is not None:
            self._count("paint", count_on_flat(labelled, disparity), len(labelled))
        if self._video and all("id" in each for each in occlusions):
            self._count_ids(labelled, np.array([each["id"] for each in occlusions], object)[labelled.value])

    def add_line(self, truth: Truth, line: Mapping[str, Any], gray_image: NDArray | None = None) -> None:
        """As `add`, for a whole line of a labels file and every kind of truth."""
        self.add(truth.contours, line["contours"], gray_image, truth.disparity)
        if truth.drawings is not None and gray_image is not None:
            self._drawn.append((truth.drawings, line["contours"], gray_image.shape))
        if truth.objects is not None and "regions" in line:
            self._count_regions(truth.objects, line["regions"], line.get("reset", not self._video))
        if truth.order is not None and "order" in line:
            stated = {(pair["front"], pair["behind"]) for pair in line["order"]}
            right = [(front, behind) in stated and (behind, front) not in stated for front, behind in truth.order]
            self._count("order", sum(right), len(right))

    def cut(self) -> None:
        """The next frame starts another clip."""
        self._last_verdicts: tuple[Points, NDArray] | None = None
        self._last_ids: tuple[Points, NDArray] | None = None
        self._last_overlaps: dict[int, Overlap] = {}

    def merge(self, other: "Tally") -> None:
        """Count the other's frames too."""
        self._overconfidence += other._overconfidence
        self._drawn += other._drawn
        self._parts.update(other._parts)
        self._wholes.update(other._wholes)

    def score(self) -> Score:
        parts = {**self._parts, "calibration": abs(self._overconfidence).sum()}
        means = {name: float(parts[name] / whole) for name, whole in self._wholes.items() if whole}
        figures = {name: mean if name == "regions" else 100 * mean for name, mean in means.items()}
        return Score(**figures, **(vars(published_score(self._drawn)) if self._drawn else {}))

    def _count(self, name: str, part: float, whole: int) -> None:
        self._parts.update({name: part})
        self._wholes[name] += whole

    def _count_ownership(self, truth: Contours, occlusions: Contours, labelled: Points, gray_image: NDArray) -> None:
        diagonal = float(np.hypot(*gray_image.shape))
        boundary = along(truth, [each["owner"] for each in truth])
        # From here on, a true point's normal points into the figure.
        inward = boundary.normal * boundary.value[:, None]
        owned = Points(boundary.xy, inward, boundary.value).where(boundary.value != 0)

        found, partner = nearest_parallel(owned, labelled, _REACH * diagonal)
        matched, partners = owned.where(found), labelled.where(partner)
        p_left = np.array([each["p_left"] for each in occlusions], float)[partners.value]
        decided = np.array([each.get("figure") != "unknown" for each in occlusions], bool)[partners.value]
        p_true = np.where(cosines(matched.normal, partners.normal) > 0, p_left, 1 - p_left)

        self._count_verdicts(p_true)
        self._count("coverage", len(matched), len(owned))
        self._count("decided", decided.sum(), len(matched))
        self._count("precision", count_within(labelled, boundary, _REACH * diagonal), len(labelled))
        self._count("sharp", count_within(owned, labelled, _SHARP_REACH * diagonal), len(owned))
        if self._video and min(gray_image.shape) >= _MIN_FLOW_SIDE:
            self._count_flips(Points(matched.xy, matched.normal, p_true > 0.5), gray_image.copy())

    def _count_verdicts(self, p_true: NDArray) -> None:
        credit = np.heaviside(p_true - 0.5, 0.5)
        confidence = np.maximum(p_true, 1 - p_true)
        bins = ((confidence - 0.5) * (2 * _CONFIDENCE_BINS)).astype(int).clip(max=_CONFIDENCE_BINS - 1)
        self._count("accuracy", credit.sum(), len(p_true))
        self._wholes["calibration"] += len(p_true)
        self._overconfidence += np.bincount(bins, confidence - credit, _CONFIDENCE_BINS)

    def _count_flips(self, verdicts: Points, image: NDArray) -> None:
        if self._last_verdicts is not None:
            earlier_verdicts, earlier_image = self._last_verdicts
            if len(verdicts) and len(earlier_verdicts) and image.shape == earlier_image.shape:
                now, before = same_spots(verdicts, image, earlier_verdicts, earlier_image)
                self._count("flicker", (verdicts.value[now] != earlier_verdicts.value[before]).sum(), len(now))
        self._last_verdicts = verdicts, image

    def _count_ids(self, points: Points, ids: NDArray) -> None:
        if self._last_ids is not None:
            earlier_points, earlier_ids = self._last_ids
            now, before = in_place(points, earlier_points)
            kept = ids[now] == earlier_ids[before]
            turned = cosines(points.normal[now], earlier_points.normal[before]) < 0
            self._count("churn", (~kept).sum(), len(kept))
            self._count("reversed", turned[kept].sum(), int(kept.sum()))
        self._last_ids = points, ids

    def _count_regions(self, objects: NDArray, regions: Sequence[Mapping[str, Any]], reset: bool) -> None:
        best, before = best_overlaps(regions, objects), {} if reset else self._last_overlaps
        switched = [best[number].region != before[number].region for number in best.keys() & before.keys()]
        self._count("iou", sum(overlap.iou for overlap in best.values()), len(best))
        self._count("regions", len(regions), 1)
        self._count("switches", sum(switched), len(switched))
        self._last_overlaps = best
