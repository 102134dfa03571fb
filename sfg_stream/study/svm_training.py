"""The RBF SVM on the four powers (section 5.5). No image is ever on both sides of a split."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

from sfg_stream.study.sampling import Pairs
from sfg_stream.study.svm_weights import SWAPPED, SvmWeights, features

FOLDS = 10
_GRID = tuple(product((0.3, 3.0), (0.03, 0.1, 0.3)))  # C and gamma
_MOST_PAIRS = 3000  # in one fit, whose time grows with their square
_CENTRES = 32

Decide = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class TrainedSvm:
    """A margin is positive where the SVM picks the figure."""

    c: float
    gamma: float
    held_out: np.ndarray
    """Which pairs are in the test third."""
    test_margins: np.ndarray
    cross_margins: np.ndarray
    """For every pair, from the other nine folds."""
    weights: SvmWeights
    """For the cue, from all the pairs."""
    fidelity: float
    """The share of pairs for which `weights` pick the same side as the SVM."""


def train(pairs: Pairs, seed: int) -> TrainedSvm:
    rng = np.random.default_rng(seed)
    x = features(pairs.cue_powers).astype(np.float64)
    rank = rng.permutation(pairs.image.max() + 1)[pairs.image]
    test_images = (rank.max() + 1) // 3
    held_out, fold = rank < test_images, rank % FOLDS

    def accuracy(choice: tuple[float, float]) -> float:
        return np.mean(cross_margins(x[~held_out], fold[~held_out], *choice) > 0).item()

    c, gamma = max(_GRID, key=accuracy)
    margins, decide = cross_margins(x, fold, c, gamma), _fit(x, c, gamma)
    weights = _compact(decide, x, gamma, _log_odds_per_margin(margins))
    fidelity = np.mean((weights.log_odds(x) > 0) == (decide(x) > 0)).item()
    return TrainedSvm(c, gamma, held_out, _fit(x[~held_out], c, gamma)(x[held_out]), margins, weights, fidelity)


def cross_margins(x: np.ndarray, fold: np.ndarray, c: float, gamma: float) -> np.ndarray:
    margins = np.empty(len(x))
    for left_out in np.unique(fold):
        margins[fold == left_out] = _fit(x[fold != left_out], c, gamma)(x[fold == left_out])
    return margins


def _fit(x: np.ndarray, c: float, gamma: float) -> Decide:
    """`x` has the figure on the left. As in the paper, half of it is swapped to make the negative examples."""
    x, whiten = np.random.default_rng(0).permutation(x)[:_MOST_PAIRS], _whitening(x)
    positive = np.arange(len(x)) % 2 == 0
    svm = SVC(C=c, gamma=gamma).fit(np.where(positive[:, None], x, x[:, SWAPPED]) @ whiten, positive)
    return lambda new: (svm.decision_function(new @ whiten) - svm.decision_function(new[:, SWAPPED] @ whiten)) / 2


def _whitening(x: np.ndarray) -> np.ndarray:
    """The four powers rise and fall together, which would hide their ratios from a kernel on raw distances."""
    variances, axes = np.linalg.eigh(np.cov(np.r_[x, x[:, SWAPPED]].T))
    return axes / np.sqrt(variances + 1e-3)


def _log_odds_per_margin(margins: np.ndarray) -> float:
    """Platt scaling, with no intercept since neither side is likelier."""
    both_ways = np.r_[margins, -margins][:, None]
    fitted = LogisticRegression(fit_intercept=False).fit(both_ways, np.arange(len(both_ways)) < len(margins))
    return max(0.0, fitted.coef_.item())


def _compact(decide: Decide, x: np.ndarray, gamma: float, scale: float) -> SvmWeights:
    """Most pairs end up as support vectors, too many to run live. A few centres are fitted to the SVM's margins."""
    metric = _whitening(x) * np.sqrt(gamma)
    count = min(_CENTRES, len(np.unique(x.round(3), axis=0)))
    centres = KMeans(count, n_init=3, random_state=0).fit(x @ metric).cluster_centers_
    basis = SvmWeights(metric, centres, np.zeros(count)).basis(x)
    return SvmWeights(metric, centres, scale * Ridge(0.01, fit_intercept=False).fit(basis, decide(x)).coef_)
