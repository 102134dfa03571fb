"""How every kernel is compiled: without the GIL, so stages overlap in threads, and cached, so start-up is quick."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets sums vectorise. NaN keeps its meaning, because bounds checks rely on it.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(function, nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy"))
