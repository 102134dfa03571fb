"""The SVM on the four powers, in the form that the cue runs and that `sfg study` writes. It needs only NumPy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from sfg_stream.errors import InputError

# Below the power of 8-bit rounding, so that a perfectly flat patch looks like a photographed flat one.
_FLAT_POWER = 1.0
SWAPPED = [2, 3, 0, 1]
"""The features' order with left and right exchanged."""

_Number = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_Row = tuple[_Number, _Number, _Number, _Number]


class _File(msgspec.Struct):
    version: Literal[1]
    metric: tuple[_Row, _Row, _Row, _Row]
    centres: Annotated[list[_Row], msgspec.Meta(min_length=1, max_length=1024)]
    weights: list[_Number]


def features(powers: np.ndarray) -> np.ndarray:
    """From (n, 2, 2) band powers to their (n, 4) logarithms: left across, left along, right across, right along."""
    return np.log(powers.reshape(-1, 4) + np.float32(_FLAT_POWER))


@dataclass(frozen=True, eq=False)
class SvmWeights:
    """For features x, the log-odds of left are g(x) - g(x swapped), with g(x) = sum of w exp(-|x @ metric - c|^2)."""

    metric: np.ndarray
    centres: np.ndarray
    weights: np.ndarray

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        return self.basis(x) @ self.weights

    def basis(self, x: np.ndarray) -> np.ndarray:
        """(n, centres): each centre's part in the log-odds, before its weight."""
        return self._kernel(x) - self._kernel(x[:, SWAPPED])

    def save(self, path: Path) -> None:
        arrays = {name: array.astype(np.float64).round(6).tolist() for name, array in vars(self).items()}
        path.write_bytes(msgspec.json.encode(_File(1, **arrays)) + b"\n")

    @staticmethod
    def load(path: Path) -> "SvmWeights":
        try:
            stored = msgspec.json.decode(path.read_text("utf-8-sig"), type=_File)
        except OSError as error:
            raise InputError(f"can't read the SVM weights {path}: {error.strerror}") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not an svm.json from `sfg study`: {error}") from None
        if len(stored.weights) != len(stored.centres):
            raise InputError(f"{path} has {len(stored.centres)} centres but {len(stored.weights)} weights")
        return SvmWeights(*(np.array(each, np.float32) for each in (stored.metric, stored.centres, stored.weights)))

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        placed = np.ascontiguousarray(x) @ self.metric
        exponent = placed @ (2 * self.centres.T)
        exponent -= np.square(placed).sum(axis=1, keepdims=True)
        exponent -= np.square(self.centres).sum(axis=1)
        # The lower bound keeps clear of denormal numbers, which are slow.
        return np.exp(exponent.clip(-30, 0, out=exponent), out=exponent)
