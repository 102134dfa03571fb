"""Opening files and streams with PyAV."""

import warnings
from functools import partial
from typing import Any

import av

# Tags are often not UTF-8. PyAV 19 takes them as they come, and earlier releases have to be told to.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
open_input = partial(av.open, mode="r", **_LENIENT)

# Which of our options apply is known only once FFmpeg has seen the input. Other callers of PyAV keep this warning.
warnings.filterwarnings("ignore", r"The .* did not use these options", module=r"sfg_(stream|plugins)\.")
