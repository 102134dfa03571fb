"""Real-time figure/ground labelling: which side of each contour is in front."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sfg_stream.errors import InputError, PublisherGone, PublisherSilent, SfgError, StreamFailed
    from sfg_stream.header import Stamp
    from sfg_stream.labeler import Labeler
    from sfg_stream.labels import Contour, Labels
    from sfg_stream.labels_file import read_labels
    from sfg_stream.sender import FrameSender
    from sfg_stream.subscriber import subscribe

__all__ = [
    "Contour",
    "FrameSender",
    "InputError",
    "Labeler",
    "Labels",
    "PublisherGone",
    "PublisherSilent",
    "SfgError",
    "Stamp",
    "StreamFailed",
    "read_labels",
    "subscribe",
]

# Loaded on first use, so that a subscriber never pays for OpenCV or Numba.
_MODULES = {
    "Contour": "labels",
    "FrameSender": "sender",
    "InputError": "errors",
    "Labeler": "labeler",
    "Labels": "labels",
    "PublisherGone": "errors",
    "PublisherSilent": "errors",
    "SfgError": "errors",
    "Stamp": "header",
    "StreamFailed": "errors",
    "read_labels": "labels_file",
    "subscribe": "subscriber",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sfg_stream' has no attribute '{name}'")
    return getattr(import_module(f"sfg_stream.{_MODULES[name]}"), name)
