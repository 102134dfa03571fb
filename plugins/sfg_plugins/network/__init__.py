"""The trained network behind the default preset. docs/model-card.md says what it learned from."""

import ctypes
import math
import os
from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.images import resize, size_of, to_bgr

# Otherwise, merely importing ONNX Runtime stores a device id and starts reporting to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

DEFAULT_PIXELS = 100_000
_WEIGHTS = Path(__file__).with_name("network.onnx")
_STRIDE = 32
_MIRRORED = np.array([1, -1, 1], np.float32)
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


class Network:
    """Looks at every image at a working size of about `pixels`, whatever its own size."""

    def __init__(
        self, pixels: int = DEFAULT_PIXELS, provider: Literal["cpu", "cuda"] = "cpu", threads: int = 1
    ) -> None:
        self._cells = max(pixels / _STRIDE**2, 1)
        self._runtime = _PROVIDERS[provider], threads
        _session(*self._runtime, os.getpid())

    def __call__(self, image: np.ndarray, mirror: bool = False) -> np.ndarray:
        """From uint8 (H, W, 3) BGR or (H, W) gray to float32 (h, w, 3) maps that cover exactly the image.

        Channel 0 is the logit of an occlusion boundary, in thin ridges. Channels 1 and 2 are a vector, x right and
        y down. Near a boundary, its dot product with a unit normal is the log-odds that the figure is on that side.
        `mirror` averages in a second look, at the mirror image.
        """
        working = to_bgr(resize(image, self._working_size(*size_of(image))))
        maps = self._look(working)
        if mirror:
            maps = (maps + cv2.flip(self._look(cv2.flip(working, 1)), 1) * _MIRRORED) / 2
        return _sharpened(maps)

    def _look(self, image: np.ndarray) -> np.ndarray:
        return _session(*self._runtime, os.getpid()).run(None, {"image": image[None]})[0][0]

    def _working_size(self, width: int, height: int) -> tuple[int, int]:
        short, long = sorted((width, height))
        across = max(round(math.sqrt(self._cells * short / long)), 1)
        along = round(min(across * long / short, 1.15 * self._cells / across))
        sides = max(along, across) * _STRIDE, across * _STRIDE
        return sides if width >= height else sides[::-1]


def _sharpened(maps: np.ndarray) -> np.ndarray:
    """Boundaries that lie close together blur into each other's vectors, so those get an unsharp mask."""
    sharp = cv2.addWeighted(maps, 2, cv2.GaussianBlur(maps, (11, 11), 2), -1, 0)
    sharp[..., 0] = maps[..., 0]
    return sharp


@cache
def _session(provider: str, threads: int, pid: int) -> onnxruntime.InferenceSession:
    """One serves every size. Each process has its own, because a forked one has none of its parent's threads."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Waiting threads would otherwise spin, on cores that the other stages need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if provider in onnxruntime.get_available_providers():
        session = onnxruntime.InferenceSession(_WEIGHTS, options, providers=[provider])
        # A provider that fails to start is replaced by the CPU's without an error.
        if provider in session.get_providers():
            # Never freed: at its exit, a forked process would wait for those threads for ever.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
            return session
    raise InputError(f"ONNX Runtime cannot use {provider} here; it needs onnxruntime-gpu, CUDA and an NVIDIA GPU")
