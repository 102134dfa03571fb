"""Real-time figure/ground labelling: which side of each contour is in front."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sfg_stream.errors import InputError, SfgError
    from sfg_stream.header import Stamp
    from sfg_stream.labeler import Labeler
    from sfg_stream.labels import Contour, Labels
    from sfg_stream.subscriber import subscribe

__all__ = ["Contour", "InputError", "Labeler", "Labels", "SfgError", "Stamp", "subscribe"]

# Loaded on first use, so that a subscriber never pays for OpenCV or Numba.
_MODULES = {
    "Contour": "labels",
    "InputError": "errors",
    "Labeler": "labeler",
    "Labels": "labels",
    "SfgError": "errors",
    "Stamp": "header",
    "subscribe": "subscriber",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sfg_stream' has no attribute '{name}'")
    return getattr(import_module(f"sfg_stream.{_MODULES[name]}"), name)
