"""Bringing a frame's depth, right view and calibration, wherever they came from, into the form that a Frame holds."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError
from sfg_stream.inputs.depth.calibration_files import CalibrationFile
from sfg_stream.inputs.depth.files import NOUNS, PictureFiles, is_files
from sfg_stream.inputs.depth.stereo_check import check_pair
from sfg_stream.inputs.depth.units import check_units, in_metres, standard_depth
from sfg_stream.messages.header import Header
from sfg_stream.plugin import Capture
from sfg_stream.text.redaction import redact
from sfg_stream.vision.calibration import Calibration
from sfg_stream.vision.images import size_of
from sfg_stream.vision.pixels import PixelConverter
from sfg_stream.vision.registration import registered

log = logging.getLogger(__name__)

_SHAPE_SLACK = 0.02
# While a stereo pair shows too little to be judged, it is looked at once in this many frames.
_CHECK_EVERY = 15
# How long depth may be missing before that is said, in seconds. It doubles each time, so a flapping stream goes quiet.
_FIRST_PATIENCE = 0.25


class DepthIntake:
    """One source's. A shallow copy of it is independent, since it only ever replaces what it has learnt."""

    def __init__(self, name: str, source: SourceConfig) -> None:
        self._name, self._source = name, source
        given = {role: path for role in NOUNS if (path := getattr(source, role))}
        if source.depth and not is_files(source.depth):
            raise InputError(
                f"the depth {redact(source.depth)} should be a folder, an image or a .npy file that exists,"
                " or a topic if the source is a bag"
            )
        if source.right and source.side_by_side:
            raise InputError("--right and --side-by-side both give the right view; leave one out")
        self._files = {role: PictureFiles(role, source) for role, path in given.items() if is_files(path)}
        self._file = CalibrationFile(Path(source.calibration), source.rectified) if source.calibration else None
        self._from_file: Calibration | None = None
        # What a recording holds has been through here already.
        self._is_replay = source.kind == "recording"
        self._units_are_judged = source.depth_scale is not None
        self._next_pair_check: float = 0 if source.check_stereo else np.inf
        self._said: frozenset[str] = frozenset()
        self._expected = next(iter(given), None)
        self._missing_since: float | None = None
        self._is_stopped, self._patience = False, _FIRST_PATIENCE

    def halved(self, capture: Capture) -> Capture:
        """The left half of a side-by-side frame, with the other half as its right view."""
        if not self._source.side_by_side or "right" in capture.pictures or np.ndim(capture.image) < 2:
            return capture
        if capture.image.shape[1] % 2:
            raise InputError(f"a frame that is {capture.image.shape[1]} pixels wide can't hold two views side by side")
        left, right = np.hsplit(capture.image, 2)
        return replace(capture, image=left, pictures=capture.pictures | {"right": right.copy()})

    def __call__(self, capture: Capture, header: Header, image: np.ndarray) -> dict[str, Any]:
        """The frame's `pictures` and `calibration`."""
        found = {role: picture for role, files in self._files.items() if (picture := files(header)) is not None}
        pictures, calibration = capture.pictures | found, self._calibration(capture.calibration, header.size)
        if "depth" in pictures and ("depth" in found or not self._is_replay):
            pictures["depth"] = self._depth(pictures["depth"], calibration, header.size)
        if "right" in pictures:
            pictures["right"] = self._right(pictures["right"], calibration, header, image)
        self._note_gaps(next((role for role in NOUNS if role in pictures), None), header)
        if calibration and calibration.depth:
            calibration = replace(calibration, depth=None)
        return {"pictures": pictures, "calibration": calibration}

    def _calibration(self, given: Calibration | None, size: tuple[int, int]) -> Calibration | None:
        """A file comes before what the source knows, which may still add the second camera."""
        if self._file:
            own = self._from_file = self._from_file or self._file(size)
            given = replace(own, right=own.right or given.right, depth=own.depth or given.depth) if given else own
        if given is None or given.size == size:
            return given
        sizes = f"the calibration is for {_spelt(given.size)}, but the frames are {_spelt(size)}"
        if not _is_same_shape(given.size, size):
            is_double = _is_same_shape((2 * given.width, given.height), size)
            remedy = "if they hold two views, use --side-by-side" if is_double else "calibrate at the frames' size"
            raise InputError(f"{sizes}; {remedy}")
        self._warn_once(f"{sizes}; scaling it to fit, which is wrong if they were cropped")
        return given.resized(*size)

    def _depth(self, given: np.ndarray, calibration: Calibration | None, size: tuple[int, int]) -> np.ndarray:
        depth = standard_depth(given, self._source.depth_scale)
        self._units_are_judged = self._units_are_judged or check_units(depth)
        if calibration is None or calibration.depth is None:
            if not _is_same_shape(size_of(depth), size):
                self._warn_once(
                    f"the depth is {_spelt(size_of(depth))} and the frames are {_spelt(size)}, so it may not be aligned"
                    " with them; stretching it to fit, since no calibration describes its camera"
                )
            return depth
        check_shape("depth", depth, calibration.depth.calibration.size, "its calibration is for")
        metres = registered(in_metres(depth), calibration)
        return metres if depth.dtype.kind == "f" else np.rint(1000 * metres).clip(0, 65535).astype(np.uint16)

    def _right(
        self, given: np.ndarray, calibration: Calibration | None, header: Header, left: np.ndarray
    ) -> np.ndarray:
        right = PixelConverter(self._source.bits)(given)
        if calibration and calibration.right:
            check_shape("right view", right, calibration.right.calibration.size, "its calibration is for")
        else:
            check_shape("right view", right, header.size, "the left is")
            if calibration:
                self._warn_once("the calibration has no second camera or baseline, so stereo won't give metres")
        if header.seq >= self._next_pair_check and not self._is_replay:
            self._next_pair_check = np.inf if check_pair(left, right, calibration) else header.seq + _CHECK_EVERY
        return right

    def _note_gaps(self, present: str | None, header: Header) -> None:
        now, self._expected = header.stamp.seconds, present or self._expected
        if present:
            if self._is_stopped:
                log.warning("%s: the %s is back, from frame %d on", self._name, NOUNS[present], header.seq)
                self._patience *= 2
            self._is_stopped, self._missing_since = False, None
        elif self._expected and not self._is_stopped:
            self._missing_since = now if self._missing_since is None else min(now, self._missing_since)
            is_first_missing_file = bool(self._files) and self._patience == _FIRST_PATIENCE
            if is_first_missing_file or now - self._missing_since >= self._patience:
                self._is_stopped = True
                words = "%s: no %s for frame %d: it is missing, late or stopped; going on from the image alone"
                log.warning(words, self._name, NOUNS[self._expected], header.seq)

    def _warn_once(self, text: str) -> None:
        if text not in self._said:
            self._said |= {text}
            log.warning("%s: %s", self._name, text)


def check_shape(noun: str, picture: np.ndarray, size: tuple[int, int], whose: str) -> None:
    if not _is_same_shape(size_of(picture), size):
        raise InputError(f"the {noun} is {_spelt(size_of(picture))}, but {whose} {_spelt(size)}")


def _is_same_shape(size: tuple[int, int], other: tuple[int, int]) -> bool:
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= _SHAPE_SLACK


def _spelt(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
