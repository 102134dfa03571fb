"""As an environment's sitecustomize, logs the deprecations that our own calls raise, in every process.

Raising them would not do, because a node survives an error in a frame, and a test may not see it.
"""

import os
import sys
import traceback
import warnings
from pathlib import Path

_OURS = {"sfg_stream", "sfg_nodes", "sfg_plugins"}
_show = warnings.showwarning


def _log(message, category, filename, lineno, file=None, line=None):
    # NumPy's VisibleDeprecationWarning and OpenCV's are neither of the standard kinds.
    if not (issubclass(category, FutureWarning) or "deprecat" in f"{category.__mro__} {message}".lower()):
        return _show(message, category, filename, lineno, file, line)
    # A library may blame its own line, or our caller's, so look also at the function that warned and at its caller.
    stack = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1)))
    nearest = [name for name in stack if not name.endswith("warnings.py")][:2]
    if any(_OURS & set(Path(name).parts) for name in (filename, *nearest)):
        with Path(os.environ["SFG_DEPRECATIONS"]).open("a") as log:
            log.write(warnings.formatwarning(message, category, filename, lineno, line=""))
    return None


warnings.showwarning = _log
warnings.simplefilter("always", DeprecationWarning)
warnings.simplefilter("always", PendingDeprecationWarning)
