"""The fused spectral anisotropy kernel.

It needs no FFT: a band's power is a few squared dot products. It works on a batch of samples at once, with the
sample as the innermost index, so that every loop but one load per pixel runs in SIMD lanes.
"""

from functools import cache

import numpy as np

from sfg_stream.vision.anisotropy import ACROSS, ALONG, Analysis, fits
from sfg_stream.vision.compiled import kernel

_LANES = 32


def band_powers(gray: np.ndarray, positions: np.ndarray, tangents: np.ndarray, analysis: Analysis) -> np.ndarray:
    """The same as `anisotropy.band_powers`, for a uint8 image."""
    powers = np.zeros((len(positions), 2, 2), np.float32)
    usable = np.flatnonzero(fits((gray.shape[1], gray.shape[0]), positions, tangents, analysis.patch_size))
    if len(usable):
        _band_powers(_pack_neighbours(gray), gray.shape[1], positions, tangents, usable, *_basis(analysis), powers)
    return powers


@cache
def _basis(analysis: Analysis) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write a row's band power as `sum(energy * row**2) + sum(signs * (vectors @ row)**2)`.

    By Parseval, a wide band is the row's energy less the few bins outside it.
    """
    size, taper = analysis.patch_size, analysis.taper().astype(np.float64)
    index = np.arange(size // 2 + 1)
    in_band = np.isin(index, analysis.indices)
    has_twin = (index > 0) & (2 * index < size)
    by_parseval = in_band.mean() > 0.5
    weights = in_band - np.where(has_twin, 1.0, 0.5) * by_parseval
    angles = 2 * np.pi * np.outer(index, np.arange(size)) / size
    vectors = np.r_[np.cos(angles), np.sin(angles)] * taper
    signs = np.r_[weights, weights * has_twin] / size
    energy = taper**2 / 2 * by_parseval
    return (
        energy.astype(np.float32),
        vectors[signs != 0].astype(np.float32),
        signs[signs != 0].astype(np.float32),
    )


@kernel
def _pack_neighbours(gray: np.ndarray) -> np.ndarray:
    """Each pixel's 2x2 block in one word, so that a bilinear sample costs a single load."""
    width, pixels = gray.shape[1], gray.ravel()
    blocks = np.empty(len(pixels), np.uint32)
    right, below, diagonal = pixels[1:], pixels[width:], pixels[width + 1 :]
    for i in range(len(diagonal)):
        blocks[i] = np.uint32(pixels[i]) | np.uint32(right[i] << 8 | below[i] << 16 | diagonal[i] << 24)
    last = len(pixels) - 1
    for i in range(len(diagonal), len(pixels)):
        blocks[i] = pixels[i] | pixels[min(i + 1, last)] << 8 | pixels[min(i + width, last)] << 16
    return blocks


@kernel
def _band_powers(
    blocks: np.ndarray,
    width: int,
    positions: np.ndarray,
    tangents: np.ndarray,
    usable: np.ndarray,
    energy: np.ndarray,
    vectors: np.ndarray,
    signs: np.ndarray,
    powers: np.ndarray,
) -> None:
    size = len(energy)
    # A row holds that row of every patch in the batch, as [column, lane].
    patch, turned = np.empty((size, size * _LANES), np.float32), np.empty((size, size * _LANES), np.float32)
    origins, words = np.empty(size * _LANES, np.int32), np.empty(size * _LANES, np.uint32)
    rays, spare = np.empty((4, size * _LANES), np.float32), np.empty((2, size * _LANES), np.float32)
    for first in range(0, len(usable), _LANES):
        batch = usable[first : first + _LANES]
        _aim(positions, tangents, batch, width, origins, rays)
        for side in range(2):
            for row in range(size):
                _read_row(blocks, width, origins, rays, row + 1 if side else row - size, words, spare, patch[row])
            _centre_and_turn(patch, turned, spare[0])
            for direction, lines in ((ACROSS, patch), (ALONG, turned)):
                _line_powers(lines, energy, vectors, signs, spare[0], spare[1])
                for lane in range(len(batch)):
                    powers[batch[lane], side, direction] = max(_lane_sum(spare[1], lane), 0)


@kernel
def _aim(
    positions: np.ndarray, tangents: np.ndarray, batch: np.ndarray, width: int, origins: np.ndarray, rays: np.ndarray
) -> None:
    """Where each column crosses the contour, and its step to the right.

    Coordinates are relative to the sample's own pixel, in `origins`, where float32 is precise.
    """
    size = len(origins) // _LANES
    for lane in range(_LANES):
        sample = batch[min(lane, len(batch) - 1)]
        x, y, tx, ty = positions[sample, 0], positions[sample, 1], tangents[sample, 0], tangents[sample, 1]
        for column in range(size):
            i, along = column * _LANES + lane, np.float32(column - (size - 1) / 2)
            origins[i] = int(y) * width + int(x)
            rays[0, i], rays[1, i] = x - np.floor(x) + along * tx, y - np.floor(y) + along * ty
            rays[2, i], rays[3, i] = -ty, tx


@kernel
def _read_row(
    blocks: np.ndarray,
    width: int,
    origins: np.ndarray,
    rays: np.ndarray,
    across: int,
    words: np.ndarray,
    shares: np.ndarray,
    row: np.ndarray,
) -> None:
    """Bilinear samples `across` pixels right of the contour. Three loops, so that only the look-up is scalar."""
    for i in range(len(row)):
        x, y = rays[0, i] + np.float32(across) * rays[2, i], rays[1, i] + np.float32(across) * rays[3, i]
        left, top = np.floor(x), np.floor(y)
        shares[0, i], shares[1, i] = x - left, y - top
        words[i] = max(np.int32(origins[i] + np.int32(top * np.float32(width) + left)), np.int32(0))
    for i in range(len(row)):
        words[i] = blocks[words[i]]
    for i in range(len(row)):
        word = words[i]
        a, b = np.float32(np.uint8(word)), np.float32(np.uint8(word >> 8))
        c, d = np.float32(np.uint8(word >> 16)), np.float32(np.uint8(word >> 24))
        upper, lower = a + (b - a) * shares[0, i], c + (d - c) * shares[0, i]
        row[i] = upper + (lower - upper) * shares[1, i]


@kernel
def _lane_sum(row: np.ndarray, lane: int) -> np.float32:
    total = np.float32(0)
    for column in range(len(row) // _LANES):
        total += row[np.uint64(column * _LANES + lane)]
    return total


@kernel
def _centre_and_turn(patch: np.ndarray, turned: np.ndarray, means: np.ndarray) -> None:
    """Subtract each patch's mean, and fill `turned` with the patches transposed."""
    size = len(patch)
    for i in range(len(means)):
        means[i] = 0
    for row in range(size):
        for i in range(len(means)):
            means[i] += patch[row, i]
    for lane in range(_LANES):
        mean = _lane_sum(means, lane) / np.float32(size * size)
        for column in range(size):
            means[column * _LANES + lane] = mean
    for row in range(size):
        for i in range(len(means)):
            patch[row, i] -= means[i]
    # Moving two lanes as one word halves the work.
    source, target = patch.view(np.uint64), turned.view(np.uint64)
    for row in range(size):
        for column in range(size):
            for pair in range(_LANES // 2):
                target[column, row * _LANES // 2 + pair] = source[row, column * _LANES // 2 + pair]


@kernel
def _line_powers(
    lines: np.ndarray, energy: np.ndarray, vectors: np.ndarray, signs: np.ndarray, dots: np.ndarray, sums: np.ndarray
) -> None:
    """Fill `sums` with the band power of each column of `lines`."""
    for i in range(len(sums)):
        sums[i] = dots[i] = 0
    for k in range(len(lines)):
        weight = energy[k]
        for i in range(len(sums)):
            sums[i] += weight * lines[k, i] * lines[k, i]
    for j in range(len(vectors)):
        for k in range(len(lines)):
            weight = vectors[j, k]
            for i in range(len(sums)):
                dots[i] += weight * lines[k, i]
        sign = signs[j]
        for i in range(len(sums)):
            sums[i] += sign * dots[i] * dots[i]
            dots[i] = 0
