"""From columns to the rows of the labels file. Going through an object per row takes several times as long."""

from itertools import repeat
from typing import Any

import numpy as np


def rows_of(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """A dict per row. `map` keeps the loop out of Python."""
    return list(map(dict, map(zip, repeat(tuple(columns)), zip(*columns.values(), strict=True))))


def short(column: np.ndarray, decimals: int = 7) -> list[float]:
    """Without the digits that widening a float32 would add."""
    return column.astype(np.float64).round(decimals).tolist()


def known(column: np.ndarray | None, row: int) -> float | None:
    """A value of a column that may be absent, or have NaN for unknown."""
    return None if column is None or np.isnan(column[row]) else float(column[row])
