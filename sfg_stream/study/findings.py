"""One of our figures beside the paper's, and whether they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata, wilcoxon

from sfg_stream.study import estimates

AGREES, NOT_TESTED = "agrees", "not tested"
_SIGNIFICANCE = 0.05


class Finding(NamedTuple):
    measure: str
    ours: str
    paper: str = ""
    verdict: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    method: str
    findings: Sequence[Finding] = ()
    plot: Figure | None = None


def compared(measure: str, ours: estimates.Estimate | None, paper: float | None, digits: int) -> Finding:
    """They agree if the paper's figure lies within our interval."""
    stated = "" if paper is None else str(paper)
    if ours is None:
        return Finding(measure, "too few images", stated, NOT_TESTED)
    text = "{:.{d}f} ({:.{d}f} to {:.{d}f})".format(*ours, d=digits)
    if paper is None:
        return Finding(measure, text)
    verdict = "ours is lower" if ours.high < paper else "ours is higher" if ours.low > paper else AGREES
    return Finding(measure, text, stated, verdict)


def accuracy(measure: str, credit: np.ndarray, image: np.ndarray, paper: float | None = None) -> Finding:
    return compared(measure, estimates.mean(100 * credit, image), paper, digits=1)


def signed_rank(measure: str, first: np.ndarray, second: np.ndarray, paper_p: float) -> Finding:
    """Wilcoxon's two-sided test. Wherever the paper found a difference, it found the first larger."""
    differences = (first - second)[first != second]
    p = wilcoxon(differences).pvalue if len(differences) else 1.0
    ours, paper = _outcome(p, np.sign(differences) @ rankdata(abs(differences)) > 0), _outcome(paper_p, True)
    return Finding(measure, f"{ours}, {_p(p)}", f"{paper}, {_p(paper_p)}", AGREES if ours == paper else "differs")


def _outcome(p: float, larger: bool) -> str:
    return "no difference" if p >= _SIGNIFICANCE else "larger" if larger else "smaller"


def _p(p: float) -> str:
    return f"p = {p:.2g}" if p > 1e-300 else "p < 1e-300"
