"""The measure that papers on occlusion boundaries report, after the protocol of DOOBNet (Wang, Liang and Li 2018).

It is written from the description, and was not checked against the authors' code.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import cKDTree

from sfg_stream.errors import InputError
from sfg_stream.scoring.matching import Contours, Points, along, cosines

_THRESHOLDS = (0.05, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_REACH = 0.0075  # of the image's diagonal
_MISS_COST = 100  # in reaches: so high that the matching is as large as it can be


@dataclass(frozen=True)
class PublishedScore:
    """The best F-measure, in percent, at one threshold on `p_occlusion` for the whole set.

    `boundary` is B-ODS. `oriented` is O-ODS, in which a pixel with the wrong owner counts against precision.
    """

    boundary: float
    oriented: float


def read_drawings(folder: Path, image: Path) -> list[Points]:
    """Each person's boundary pixels, from annotators/STEM.npz: rows of x, y and the normal into the figure."""
    path = folder / "annotators" / f"{image.stem}.npz"
    try:
        with np.load(path) as archive:
            tables = [rows.astype(float) for rows in archive.values()]
        if tables and all(rows.shape[1:] == (4,) and np.isfinite(rows).all() for rows in tables):
            return [Points(rows[:, :2], rows[:, 2:], np.ones(len(rows))) for rows in tables]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; the published measure needs it") from None
    except (ValueError, TypeError, AttributeError, EOFError, BadZipFile):
        pass
    raise InputError(f"{path} should hold an array for each person, with rows of x, y, normal x and normal y")


def published_score(frames: Iterable[tuple[list[Points], Contours, tuple[int, ...]]]) -> PublishedScore:
    """Each frame is its `read_drawings`, all of its labelled contours, and the image's shape."""
    counts = sum((_counts(*frame) for frame in frames), np.zeros((len(_THRESHOLDS), 5)))
    drawn, recalled, stated, on_boundary, rightly_owned = counts.T
    recall = recalled / drawn.clip(min=1)

    def best(precision: NDArray) -> float:
        return float(np.max(200 * precision * recall / (precision + recall).clip(min=1e-12)))

    return PublishedScore(best(on_boundary / stated.clip(min=1)), best(rightly_owned / stated.clip(min=1)))


def _counts(drawings: list[Points], contours: Contours, shape: tuple[int, ...]) -> NDArray:
    pixels, reach = _pixels(contours), _REACH * float(np.hypot(shape[0], shape[1]))
    rows = []
    for threshold in _THRESHOLDS:
        stated = pixels.where(pixels.value >= threshold)
        recalled, (on_boundary, rightly_owned) = 0, np.zeros((2, len(stated)), bool)
        for drawing in drawings:
            ours, theirs = _pair_off(stated.xy, drawing.xy, reach)
            recalled += len(ours)
            on_boundary[ours] = True
            rightly_owned[ours] |= cosines(stated.normal[ours], drawing.normal[theirs]) >= 0
        rows.append((sum(map(len, drawings)), recalled, len(stated), on_boundary.sum(), rightly_owned.sum()))
    return np.array(rows)


def _pixels(contours: Contours) -> Points:
    """Each pixel that a contour crosses, once, with the normal into the figure and the highest `p_occlusion` there."""
    points = along(contours, range(len(contours)))
    sides = np.array([1 if each["p_left"] >= 0.5 else -1 for each in contours])[points.value]
    sure = np.array([1 if each.get("p_occlusion") is None else each["p_occlusion"] for each in contours])[points.value]
    ranked = Points(points.xy.round(), points.normal * sides[:, None], sure).where(np.argsort(-sure, kind="stable"))
    return ranked.where(np.unique(ranked.xy, axis=0, return_index=True)[1])


def _pair_off(ours: NDArray, theirs: NDArray, reach: float) -> tuple[NDArray, NDArray]:
    """Indices of as many one-to-one pairs within `reach` as there can be, and the closest such."""
    near = cKDTree(ours).sparse_distance_matrix(cKDTree(theirs), reach, output_type="ndarray")
    candidates, row = np.unique(near["i"], return_inverse=True)
    if not len(candidates):
        return candidates, candidates
    # Each of our pixels has a column of its own for staying unpaired. The solver can stall on costs that aren't whole.
    own = np.arange(len(candidates))
    costs = np.concatenate([near["v"], np.full(len(own), _MISS_COST * reach)])
    graph = coo_matrix((np.round(100 * costs) + 1, (np.append(row, own), np.append(near["j"], len(theirs) + own))))
    rows, columns = min_weight_full_bipartite_matching(graph.tocsr())
    paired = columns < len(theirs)
    return candidates[rows[paired]], columns[paired]
