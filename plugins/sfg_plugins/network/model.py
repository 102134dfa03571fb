"""Model files: finding one, checking it, and running it. docs/adapting.md says what a file must be like."""

import ctypes
import hashlib
import os
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.images import to_bgr, to_gray

# Otherwise, merely importing ONNX Runtime stores a device id and starts reporting to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_SHIPPED = {"default": "network.onnx", "base": "base.onnx", "open": "open.onnx"}
_MAX_BYTES = 2**30
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_INPUTS = {"bgr": to_bgr, "rgb": lambda image: cv2.cvtColor(to_bgr(image), cv2.COLOR_BGR2RGB), "gray": to_gray}
_STRIDES = [str(stride) for stride in range(1, 257)]


def read_model(name: str) -> bytes:
    """`name` is that of a shipped model, or a path."""
    path = Path(__file__).with_name(_SHIPPED[name]) if name in _SHIPPED else Path(name)
    try:
        if not path.is_file():
            raise InputError(f"the model '{name}' is not a file; give {', '.join(_SHIPPED)} or FILE.onnx")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"the model {name} is larger than 1 GiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read the model {name}: {error.strerror}") from None


@dataclass(frozen=True)
class Model:
    """One version of a file. `fingerprint` is its SHA-256."""

    name: str
    fingerprint: str

    @classmethod
    def named(cls, name: str | Path, fingerprint: str | None = None) -> "Model":
        """If a `fingerprint` is given, it must be the file's."""
        found = hashlib.sha256(read_model(str(name))).hexdigest()
        if fingerprint in (None, found):
            return cls(str(name if name in _SHIPPED else Path(name).absolute()), found)
        # Recordings hold configs from when the base network was the default one.
        if name == "default" and (base := cls.named("base")).fingerprint == fingerprint:
            return base
        raise InputError(f"the model {name} is not the one that `fingerprint` names; to use it, remove that key")


class Session:
    """A model that is loaded and has passed its checks.

    Its input's sides are multiples of `stride`, or are `size`, (width, height), if it takes only one.
    """

    def __init__(self, model: Model, provider: str, threads: int) -> None:
        self._name = model.name
        # Each run at once needs memory of its own, and beyond the cores gains nothing.
        self._turns = threading.Semaphore(max(2, (os.cpu_count() or 1) // threads))
        self._session = self._start(model, _PROVIDERS[provider], threads)
        stated, inputs = self._session.get_modelmeta().custom_metadata_map, self._session.get_inputs()
        stride, colours = stated.get("stride", "32"), stated.get("input", "bgr")
        if stride not in _STRIDES or colours not in _INPUTS:
            raise self._unfit(f"should state a stride from 1 to 256, and an input of {', '.join(_INPUTS)}")
        if len(inputs) != 1 or inputs[0].type != "tensor(uint8)" or len(inputs[0].shape) != 4:
            raise self._unfit("should have one input, of uint8 with the shape (1, height, width, channels)")
        self.stride, self._convert, self._input = int(stride), _INPUTS[colours], inputs[0].name
        _, height, width, _ = inputs[0].shape
        self.size = (width, height) if isinstance(width, int) and isinstance(height, int) else None
        cells = 64 // self.stride | 1
        width, height = self.size or ((cells + 2) * self.stride, cells * self.stride)
        self(np.zeros((height, width), np.uint8))

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """From BGR or gray of a size that it takes, to (h, w, 3) maps."""
        try:
            with self._turns:
                maps = self._session.run(None, {self._input: np.atleast_3d(self._convert(image))[None]})[0]
        except Exception as error:  # ONNX Runtime's have no other base
            raise self._unfit(f"fails on an image of {image.shape[1]}x{image.shape[0]}: {error}") from None
        is_maps = isinstance(maps, np.ndarray) and maps.dtype == np.float32 and maps.ndim == 4 and maps.size
        if not (is_maps and maps.shape[::3] == (1, 3) and np.isfinite(maps).all()):
            raise self._unfit("should give finite float32 maps with the shape (1, rows, columns, 3)")
        return maps[0]

    def _start(self, model: Model, provider: str, threads: int) -> onnxruntime.InferenceSession:
        content = read_model(model.name)
        if hashlib.sha256(content).hexdigest() != model.fingerprint:
            raise self._unfit("has changed since the run began")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # its errors are raised as well
        # Waiting threads would otherwise spin, on cores that the other stages need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if provider in onnxruntime.get_available_providers():
            try:
                session = onnxruntime.InferenceSession(content, options, providers=[provider])
            except Exception as error:
                raise self._unfit(f"is not an ONNX file that can be loaded: {error}") from None
            # A provider that fails to start is replaced by the CPU's without an error.
            if provider in session.get_providers():
                # Never freed: at its exit, a forked process would wait for those threads for ever.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
                return session
        raise InputError(f"ONNX Runtime cannot use {provider} here; it needs onnxruntime-gpu, CUDA and an NVIDIA GPU")

    def _unfit(self, cause: str) -> InputError:
        return InputError(f"the model {self._name} {' '.join(cause.split()):.300}")


def session_of(model: Model, provider: str, threads: int) -> Session:
    """One serves every size. Each process has its own, because a forked one has none of its parent's threads."""
    return _session(model, provider, threads, os.getpid())


@cache
def _session(model: Model, provider: str, threads: int, pid: int) -> Session:
    return Session(model, provider, threads)
