"""Real-time figure/ground labelling: which side of each contour is in front."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sfg_stream.client.sender import FrameSender
    from sfg_stream.client.subscriber import subscribe
    from sfg_stream.errors import InputError, PublisherGone, PublisherSilent, SfgError, StreamFailed
    from sfg_stream.labeler import Labeler
    from sfg_stream.messages.contours import Contour
    from sfg_stream.messages.header import Stamp
    from sfg_stream.messages.labels import Labels
    from sfg_stream.messages.labels_file import read_labels
    from sfg_stream.messages.regions import Pair, Region
    from sfg_stream.vision.calibration import Calibration

__all__ = [
    "Calibration",
    "Contour",
    "FrameSender",
    "InputError",
    "Labeler",
    "Labels",
    "Pair",
    "PublisherGone",
    "PublisherSilent",
    "Region",
    "SfgError",
    "Stamp",
    "StreamFailed",
    "read_labels",
    "subscribe",
]

# Loaded on first use, so that a subscriber never pays for OpenCV or Numba.
_MODULES = {
    "Calibration": "vision.calibration",
    "Contour": "messages.contours",
    "FrameSender": "client.sender",
    "InputError": "errors",
    "Labeler": "labeler",
    "Labels": "messages.labels",
    "PublisherGone": "errors",
    "PublisherSilent": "errors",
    "Pair": "messages.regions",
    "Region": "messages.regions",
    "SfgError": "errors",
    "Stamp": "messages.header",
    "StreamFailed": "errors",
    "read_labels": "messages.labels_file",
    "subscribe": "client.subscriber",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sfg_stream' has no attribute '{name}'")
    return getattr(import_module(f"sfg_stream.{_MODULES[name]}"), name)
