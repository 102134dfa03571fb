"""The paper's measures of (n, 2, K, K) patch pairs. Unlike the cue's, they keep the mean, which bins 1 and 2 hold."""

import numpy as np

from sfg_stream.study.sampling import Pairs
from sfg_stream.vision.anisotropy import Analysis, log_ratio, oriented_spectra

LITERAL = Analysis(window="hamming-literal")
BINS = 8
# Far below the power of 8-bit rounding. It keeps the logarithm of a flat patch finite.
_FLAT_POWER = 0.1


def as_presented(pairs: Pairs, patches: np.ndarray | None = None) -> np.ndarray:
    """The patches, with each pair that lost the toss turned half round. The figure still comes first.

    The literal window is off-centre. If every pair faced the same way, it would weigh one side nearer the boundary.
    """
    patches = pairs.patches if patches is None else patches
    return np.where(pairs.turned[:, None, None, None], half_turn(patches), patches)


def half_turn(patches: np.ndarray) -> np.ndarray:
    return patches[..., ::-1, ::-1]


def spectra(patches: np.ndarray, analysis: Analysis = LITERAL) -> np.ndarray:
    """(n, 2, 2, 8): equation 3, by side, by ACROSS and ALONG, and by bin."""
    rows = np.stack([patches.swapaxes(-2, -1), patches], axis=-3) * analysis.taper().astype(np.float64)
    return np.square(abs(np.fft.rfft(rows)[..., :BINS])).mean(axis=-2)


def high_powers(patches: np.ndarray, analysis: Analysis = LITERAL) -> np.ndarray:
    """(n, 2, 2): equation 4 over bins 3 to 8."""
    return spectra(patches, analysis)[..., analysis.indices].sum(axis=-1)


def credit(patches: np.ndarray, analysis: Analysis = LITERAL) -> np.ndarray:
    """For each pair, 1 if equation 6 picks the figure, 0 if it picks the ground, and a half for a tie."""
    return np.heaviside(log_ratio(high_powers(patches, analysis)), 0.5)


def cue_credit(patches: np.ndarray, analysis: Analysis) -> np.ndarray:
    """The same from the cue's own spectra, which remove each patch's mean first."""
    powers = oriented_spectra(patches.astype(np.float32), analysis)[..., analysis.indices].sum(axis=-1)
    return np.heaviside(log_ratio(powers), 0.5)


def log_power(power: np.ndarray) -> np.ndarray:
    return np.log10(np.maximum(power, _FLAT_POWER))


def mean_2d_spectra(patches: np.ndarray) -> np.ndarray:
    """(2, K, K): each side's mean log power under a 2D window, with zero frequency at [K/2, K/2]."""
    taper = LITERAL.taper().astype(np.float64)
    power = np.square(abs(np.fft.fft2(patches * np.outer(taper, taper))))
    return np.fft.fftshift(log_power(power).mean(axis=0), axes=(-2, -1))
