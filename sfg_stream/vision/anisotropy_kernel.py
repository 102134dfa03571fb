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
def _basis(analysis: Analysis) -> tuple[tuple[np.float32, ...], np.ndarray, np.ndarray]:
    """Write a row's band power as `sum(energy * row**2) + sum(signs * (vectors @ row)**2)`.

    By Parseval, a wide band is the row's energy less the few bins outside it. `energy` is a tuple because its
    length is then known at compile time, which unrolls the loops over a row.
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
        tuple(energy.astype(np.float32)),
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
        blocks[i] = pixels[i] | right[i] << 8 | below[i] << 16 | diagonal[i] << 24
    for i in range(len(diagonal), len(pixels)):
        last = len(pixels) - 1
        blocks[i] = pixels[i] | pixels[min(i + 1, last)] << 8 | pixels[min(i + width, last)] << 16
    return blocks


@kernel
def _band_powers(
    blocks: np.ndarray,
    width: int,
    positions: np.ndarray,
    tangents: np.ndarray,
    usable: np.ndarray,
    energy: tuple[np.float32, ...],
    vectors: np.ndarray,
    signs: np.ndarray,
    powers: np.ndarray,
) -> None:
    size = len(energy)
    row_size = size * _LANES
    # Coordinates are kept relative to each sample's own pixel, where float32 is precise.
    origin = np.empty(row_size, np.int32)
    row_x, row_y = np.empty(row_size, np.float32), np.empty(row_size, np.float32)
    step_x, step_y = np.empty(row_size, np.float32), np.empty(row_size, np.float32)
    share_x, share_y = np.empty(row_size, np.float32), np.empty(row_size, np.float32)
    words = np.empty(row_size, np.uint32)
    patch = np.empty(size * row_size, np.float32)
    sums = np.empty(row_size, np.float32)
    for first in range(0, len(usable), _LANES):
        for lane in range(_LANES):
            sample = usable[min(first + lane, len(usable) - 1)]
            x, y, tx, ty = positions[sample, 0], positions[sample, 1], tangents[sample, 0], tangents[sample, 1]
            for column in range(size):
                i, along = column * _LANES + lane, np.float32(column - (size - 1) / 2)
                origin[i] = int(y) * width + int(x)
                row_x[i], row_y[i] = x - np.floor(x) + along * tx, y - np.floor(y) + along * ty
                step_x[i], step_y[i] = -ty, tx
        for side in range(2):
            for row in range(size):
                across = np.float32(row + 1 if side else row - size)
                for i in range(row_size):
                    x, y = row_x[i] + across * step_x[i], row_y[i] + across * step_y[i]
                    left, top = np.floor(x), np.floor(y)
                    share_x[i], share_y[i] = x - left, y - top
                    words[i] = max(np.int32(origin[i] + np.int32(top * np.float32(width) + left)), np.int32(0))
                _look_up(blocks, words)
                _interpolate(words, share_x, share_y, patch[row * row_size : (row + 1) * row_size])
            _subtract_means(patch, sums, energy)
            for direction in (ACROSS, ALONG):
                if direction == ACROSS:
                    _power_across(patch, energy, vectors, signs, sums)
                else:
                    _power_along(patch, energy, vectors, signs, sums)
                for lane in range(min(_LANES, len(usable) - first)):
                    total = np.float32(0)
                    for line in range(size):
                        total += sums[line * _LANES + lane]
                    powers[usable[first + lane], side, direction] = max(total, 0)


@kernel
def _look_up(blocks: np.ndarray, words: np.ndarray) -> None:
    for i in range(len(words)):
        words[i] = blocks[words[i]]


@kernel
def _interpolate(words: np.ndarray, share_x: np.ndarray, share_y: np.ndarray, row: np.ndarray) -> None:
    for i in range(len(row)):
        word = words[i]
        a, b = np.float32(np.uint8(word)), np.float32(np.uint8(word >> 8))
        c, d = np.float32(np.uint8(word >> 16)), np.float32(np.uint8(word >> 24))
        upper, lower = a + (b - a) * share_x[i], c + (d - c) * share_x[i]
        row[i] = upper + (lower - upper) * share_y[i]


@kernel
def _subtract_means(patch: np.ndarray, means: np.ndarray, energy: tuple[np.float32, ...]) -> None:
    size = len(energy)
    row_size = size * _LANES
    for i in range(row_size):
        total = np.float32(0)
        for row in range(size):
            total += patch[row * row_size + i]
        means[i] = total
    for lane in range(_LANES):
        total = np.float32(0)
        for column in range(size):
            total += means[column * _LANES + lane]
        for column in range(size):
            means[column * _LANES + lane] = total / np.float32(size * size)
    for i in range(row_size):
        for row in range(size):
            patch[row * row_size + i] -= means[i]


@kernel
def _power_across(
    patch: np.ndarray, energy: tuple[np.float32, ...], vectors: np.ndarray, signs: np.ndarray, sums: np.ndarray
) -> None:
    _line_powers(patch, len(energy) * _LANES, energy, vectors, signs, sums)


@kernel
def _power_along(
    patch: np.ndarray, energy: tuple[np.float32, ...], vectors: np.ndarray, signs: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(energy)):
        _line_powers(patch[row * len(energy) * _LANES :], _LANES, energy, vectors, signs, sums[row * _LANES :])


@kernel
def _line_powers(
    lines: np.ndarray,
    count: int,
    energy: tuple[np.float32, ...],
    vectors: np.ndarray,
    signs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The band powers of `count` lines, whose k-th values are `lines[k * count : (k + 1) * count]`."""
    for i in range(count):
        total = np.float32(0)
        for k in range(len(energy)):
            total += energy[k] * lines[k * count + i] ** 2
        sums[i] = total
    for j in range(len(signs)):
        for i in range(count):
            total = np.float32(0)
            for k in range(len(energy)):
                total += vectors[j, k] * lines[k * count + i]
            sums[i] += signs[j] * total * total
