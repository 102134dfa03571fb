"""Checks on arrays. Compiled kernels don't check bounds, so whatever reaches them passes through here."""

import numpy as np
from numpy.typing import DTypeLike


def expect(name: str, array: np.ndarray, dtype: DTypeLike, *shape: int | None) -> None:
    """Raise ValueError unless the array has this type and shape; None stands for any length."""
    got = array.shape
    fits = got == shape or (len(got) == len(shape) and all(want in (None, got[i]) for i, want in enumerate(shape)))
    if array.dtype != dtype or not fits:
        raise ValueError(f"{name} should be {np.dtype(dtype)} {shape}, not {array.dtype} {array.shape}")


def expect_offsets(name: str, offsets: np.ndarray, total: int) -> None:
    """Raise ValueError unless `offsets` divides `total` rows into runs of one or more."""
    expect(name, offsets, np.int32, None)
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != total or (offsets[1:] <= offsets[:-1]).any():
        raise ValueError(f"{name} should rise from 0 to {total}")


def offsets_of(counts: np.ndarray | list[int]) -> np.ndarray:
    """Where each of these runs starts when they are laid end to end, and then their total."""
    offsets = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def places_in_runs(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end, each place's run and its step within it."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - offsets_of(counts)[run]


def rows_of_runs(offsets: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The rows that make up these runs, end to end. Run i is the rows `offsets[i]:offsets[i + 1]`."""
    counts = np.diff(offsets)[runs]
    return np.arange(counts.sum()) + np.repeat(offsets[runs] - offsets_of(counts)[:-1], counts)


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One int64 for each pair of numbers from 0, whichever way round: the lower in its upper half."""
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def left_of(tangents: np.ndarray) -> np.ndarray:
    """(n, 2) directions of travel, each turned to point at its left side: (tx, ty) gives (ty, -tx)."""
    normals = np.empty_like(tangents)
    normals[:, 0], normals[:, 1] = tangents[:, 1], -tangents[:, 0]
    return normals
