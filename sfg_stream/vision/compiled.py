"""How every kernel is compiled. They are cached on disk, so that start-up is quick."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets sums vectorise. NaN keeps its meaning, because bounds checks rely on it.
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Runs without the GIL, so that stages overlap in threads."""
    return cast(Function, numba.njit(function, nogil=True, **_OPTIONS))


def brief_kernel(function: Function) -> Function:
    """Keeps the GIL: it takes microseconds, and winning the GIL back would take longer."""
    return cast(Function, numba.njit(function, **_OPTIONS))
