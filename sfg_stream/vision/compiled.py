"""How every kernel is compiled. They are cached on disk where that is possible and safe, so that start-up is quick."""

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets sums vectorise. NaN keeps its meaning, because bounds checks rely on it.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
_CACHE_FAULTS = (OSError, EOFError, UnpicklingError)


def kernel(function: Function) -> Function:
    """Runs without the GIL, so that stages overlap in threads."""
    return _compiled(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """Keeps the GIL: it takes microseconds, and winning the GIL back would take longer."""
    return _compiled(function, nogil=False)


def _compiled(function: Function, nogil: bool) -> Function:
    dispatcher: Any = numba.njit(function, nogil=nogil, **_OPTIONS)
    # Numba raises RuntimeError if it finds no folder that it can write to.
    with suppress(RuntimeError, OSError):
        cache = _ExpendableCache(function)
        folder = Path(cache.cache_path).absolute()
        # A cache is code. Python itself runs what it finds in the package's own __pycache__.
        if folder == Path(function.__code__.co_filename).with_name("__pycache__") or _only_we_can_write(folder):
            dispatcher._cache = cache
    return cast(Function, dispatcher)


class _ExpendableCache(FunctionCache):
    """A full disk or a damaged file costs only the time that it takes to compile."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(*_CACHE_FAULTS):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except _CACHE_FAULTS:
            # The index is written first, so it may now point to an older version's code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def _only_we_can_write(folder: Path) -> bool:
    """Whether no other user but root could put a file there, or swap a folder or a link on the way to it."""
    if sys.platform == "win32":
        return True
    real, user = folder.resolve(), os.geteuid()
    for path in {folder, *folder.parents, real, *real.parents}:
        state = path.lstat()
        # By convention, the group with the user's own number has no other members.
        by_others = state.st_mode & (stat.S_IWOTH if state.st_gid == user else stat.S_IWOTH | stat.S_IWGRP)
        # In a sticky folder such as /tmp, others can't replace what is ours.
        harmless = path.is_symlink() or (state.st_mode & stat.S_ISVTX and path not in (folder, real))
        if state.st_uid not in (0, user) or (by_others and not harmless):
            return False
    return True
