"""Spectral anisotropy (Ramenahalli, Mihalas and Niebur 2014) as defined: rotate each patch pair, then take its DFTs.

`anisotropy_kernel` computes the same powers much faster, and is tested against this module.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
from msgspec import Meta

from sfg_stream.errors import InputError

Window = Literal["hamming", "hamming-literal", "bartlett"]
LEFT, RIGHT = 0, 1
ACROSS, ALONG = 0, 1

# Far below the power of one gray level of texture, so it matters only where a patch is flat.
_FLAT_POWER = 1e-3
_TIE = 1e-4


@dataclass(frozen=True)
class Analysis:
    patch_size: Annotated[int, Meta(ge=4, le=64)] = 16
    band: tuple[int, int] = (3, 8)
    """First and last bin, counted as in the paper: bin 1 is the mean."""
    window: Window = "hamming"

    def __post_init__(self) -> None:
        highest = self.patch_size // 2 + 1
        if not 1 <= self.band[0] <= self.band[1] <= highest:
            raise InputError(f"band {list(self.band)} should lie within bins 1 to {highest} at this patch_size")

    @property
    def indices(self) -> range:
        """The band as DFT indices."""
        return range(self.band[0] - 1, self.band[1])

    def taper(self) -> np.ndarray:
        """The window, of period `patch_size`. It is taken at pixel centres, since the literal form is off-centre."""
        phase = (np.arange(self.patch_size) + (0 if self.window == "hamming-literal" else 0.5)) / self.patch_size
        taper = 1 - abs(2 * phase - 1) if self.window == "bartlett" else 0.54 - 0.46 * np.cos(2 * np.pi * phase)
        return taper.astype(np.float32)


def fits(size: tuple[int, int], positions: np.ndarray, tangents: np.ndarray, patch_size: int) -> np.ndarray:
    """Which samples have a direction, and both patches inside an image of `size` (width, height)."""
    (x, y), (tx, ty), half = positions.T, abs(tangents.T), (patch_size - 1) / 2
    centre_x, centre_y = (size[0] - 1) / 2, (size[1] - 1) / 2
    inside_x = abs(x - centre_x) + tx * half + ty * patch_size <= centre_x
    inside_y = abs(y - centre_y) + ty * half + tx * patch_size <= centre_y
    return inside_x & inside_y & (tx + ty > 0)


def patch_pairs(gray: np.ndarray, positions: np.ndarray, tangents: np.ndarray, patch_size: int) -> np.ndarray:
    """(n, 2, K, K) float32: the left and the right patch, with columns along the contour and rows from left to right.

    The contour's own row belongs to neither.
    """
    image, half = gray.astype(np.float32), (patch_size - 1) / 2
    pairs = np.empty((len(positions), 2, patch_size, patch_size), np.float32)
    for pair, (x, y), (tx, ty) in zip(pairs, positions.tolist(), tangents.tolist(), strict=True):
        to_image = np.array([[tx, -ty, x - half * tx + patch_size * ty], [ty, tx, y - half * ty - patch_size * tx]])
        strip = cv2.warpAffine(
            image, to_image, (patch_size, 2 * patch_size + 1), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        pair[LEFT], pair[RIGHT] = strip[:patch_size], strip[patch_size + 1 :]
    return pairs


def oriented_spectra(patches: np.ndarray, analysis: Analysis) -> np.ndarray:
    """From (..., K, K) patches to (..., 2, K): mean power by DFT index, across and along the contour.

    The patch's mean is removed first, which keeps float32 precise and stops it leaking into the band.
    """
    centred = patches - patches.mean(axis=(-2, -1), keepdims=True)
    rows = np.stack([centred.swapaxes(-2, -1), centred], axis=-3) * analysis.taper()
    if not rows.size:
        return rows.sum(axis=-2)
    flat = np.ascontiguousarray(rows.reshape(-1, analysis.patch_size))
    spectra = cv2.dft(flat, flags=cv2.DFT_ROWS | cv2.DFT_COMPLEX_OUTPUT)
    return (spectra[..., 0] ** 2 + spectra[..., 1] ** 2).reshape(rows.shape).mean(axis=-2)


def band_powers(gray: np.ndarray, positions: np.ndarray, tangents: np.ndarray, analysis: Analysis) -> np.ndarray:
    """(n, 2, 2): the band's power by [LEFT, RIGHT] and [ACROSS, ALONG]; zero for a sample that doesn't fit."""
    powers = np.zeros((len(positions), 2, 2), np.float32)
    usable = np.flatnonzero(fits((gray.shape[1], gray.shape[0]), positions, tangents, analysis.patch_size))
    for batch in np.array_split(usable, len(usable) // 4096 + 1):
        patches = patch_pairs(gray, positions[batch], tangents[batch], analysis.patch_size)
        powers[batch] = oriented_spectra(patches, analysis)[..., analysis.indices].sum(axis=-1)
    return powers


def log_ratio(powers: np.ndarray) -> np.ndarray:
    """log(rho left / rho right), where rho is power across over power along. A flat patch has rho = 1."""
    logs = np.log(powers + np.float32(_FLAT_POWER))
    ratio = (logs[:, LEFT, ACROSS] - logs[:, LEFT, ALONG]) - (logs[:, RIGHT, ACROSS] - logs[:, RIGHT, ALONG])
    ratio[abs(ratio) < _TIE] = 0
    return ratio
