"""A local camera."""

import logging
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import cv2
from msgspec import Meta

from sfg_stream.errors import InputError, SourceLost
from sfg_stream.inputs.image_files import in_natural_order
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Source
from sfg_stream.vision.limits import MAX_FRAME_SIDE

log = logging.getLogger(__name__)

Side = Annotated[int, Meta(ge=1, le=MAX_FRAME_SIDE)]

_V4L2 = sys.platform == "linux"
_MANUAL_EXPOSURE, _AUTO_EXPOSURE = (1, 3) if _V4L2 else (0, 1)
_FAILURES_TO_LOSE = 5
_QUICK_FAILURE_SECONDS = 1.0
_OLDEST_BELIEVABLE_SECONDS = 5.0
_PROMPT_SECONDS = 20


class Camera(Source):
    """A camera, by index or device. On Linux it is asked for 640x480 at 30 fps unless told otherwise."""

    live = True
    gives_away = True

    def __init__(
        self,
        uri: str,
        /,
        width: Side | None = None,
        height: Side | None = None,
        frame_rate: Annotated[float, Meta(ge=1e-3, le=10_000)] | None = None,
        pixel_format: Annotated[str, Meta(pattern=r"^[A-Za-z0-9]{3,4}\Z")] | None = None,
        exposure: Annotated[float, Meta(ge=-1e6, le=1e6)] | Literal["auto"] | None = None,
    ) -> None:
        if (width is None) != (height is None):
            raise InputError("give the camera both a width and a height, or neither")
        self._device = f"/dev/video{int(uri)}" if uri.isdecimal() and _V4L2 else uri
        self._capture = _open(self._device)
        # In this order, because the format bounds the sizes, and the size bounds the rates.
        wanted = {
            "pixel_format": (cv2.CAP_PROP_FOURCC, pixel_format and _pack_fourcc(pixel_format)),
            "width": (cv2.CAP_PROP_FRAME_WIDTH, width),
            "height": (cv2.CAP_PROP_FRAME_HEIGHT, height),
            "frame_rate": (cv2.CAP_PROP_FPS, frame_rate),
        }
        self._apply({name: (key, float(value)) for name, (key, value) in wanted.items() if value})
        if exposure is not None:
            self._set_exposure(exposure)

    @staticmethod
    def accepts(uri: str) -> bool:
        # A folder may well be called 0001.
        if uri.isdecimal():
            return not Path(uri).exists()
        return uri.startswith("/dev/") and os.path.realpath(uri).startswith(("/dev/video", "/dev/v4l/"))

    @staticmethod
    def ask_permission(uri: str) -> None:
        """Called on the main thread, where alone macOS shows its prompt. Opening fails until the user has answered."""
        if sys.platform != "darwin":
            return
        for attempt in range(_PROMPT_SECONDS):
            with suppress(InputError):
                _open(uri).release()
                return
            if not attempt:
                log.info("if macOS asks whether the camera may be used, allow it")
            time.sleep(1)
        raise InputError(
            f"can't open the camera {uri}: it doesn't exist, it is in use, or this terminal is not allowed it"
            " in System Settings, under Privacy & Security"
        )

    def frames(self) -> Iterator[Capture]:
        failures = 0
        while True:
            asked_at = time.monotonic()
            read, image = self._capture.read()
            if read:
                failures = 0
                yield Capture(image, self._stamp())
                continue
            # A garbled frame fails at once, and the next is usually fine. A frozen camera fails by timing out.
            failures += 1
            if failures == _FAILURES_TO_LOSE or time.monotonic() - asked_at > _QUICK_FAILURE_SECONDS:
                raise SourceLost(f"the camera {self._device} stopped giving frames")

    def close(self) -> None:
        self._capture.release()

    def _apply(self, settings: dict[str, tuple[int, float]]) -> None:
        """Drivers pick the nearest mode that they have and report success, so read everything back."""
        for key, value in settings.values():
            self._capture.set(key, value)
        for name, (key, value) in settings.items():
            actual = self._capture.get(key)
            if not math.isclose(actual, value, rel_tol=0.01 if key == cv2.CAP_PROP_FPS else 0):
                show = _unpack_fourcc if key == cv2.CAP_PROP_FOURCC else "{:g}".format
                log.warning(
                    "the camera %s didn't take %s %s, and uses %s", self._device, name, show(value), show(actual)
                )

    def _set_exposure(self, exposure: float | str) -> None:
        mode = _AUTO_EXPOSURE if isinstance(exposure, str) else _MANUAL_EXPOSURE
        if not self._capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, mode):
            log.warning("the camera %s didn't take exposure %s: it has no such control", self._device, exposure)
        elif not isinstance(exposure, str):
            self._apply({"exposure": (cv2.CAP_PROP_EXPOSURE, exposure)})

    def _stamp(self) -> Stamp | None:
        """V4L2 drivers note the moment of capture on the monotonic clock."""
        captured_at = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        # OpenCV gives up the GIL, so a call to it between the two readings would shift the stamp.
        now, age = time.time(), time.monotonic() - captured_at
        return Stamp.from_seconds(now - age) if _V4L2 and 0 <= age < _OLDEST_BELIEVABLE_SECONDS else None


def _open(device: str) -> cv2.VideoCapture:
    backend = cv2.CAP_V4L2 if _V4L2 else cv2.CAP_ANY
    capture = cv2.VideoCapture(int(device), backend) if device.isdecimal() else cv2.VideoCapture(device, backend)
    if capture.isOpened():
        return capture
    cause = "another program is using it, or it gives no video"
    if not _V4L2:
        cause = f"it doesn't exist, {cause}"
    elif not Path(device).exists():
        others = ", ".join(map(str, in_natural_order(list(Path("/dev").glob("video*")))))
        cause = f"it doesn't exist, but {others} can be tried" if others else "no camera is connected"
    elif not os.access(device, os.R_OK | os.W_OK):
        cause = "permission denied; join the group that owns it, usually 'video'"
    raise InputError(f"can't open the camera {device}: {cause}")


def _pack_fourcc(name: str) -> int:
    return int.from_bytes(name.upper().ljust(4).encode(), "little")


def _unpack_fourcc(code: float) -> str:
    return int(code).to_bytes(4, "little", signed=code < 0).decode("ascii", "replace").strip("\0 ") or "another"
