"""The whole pipeline as one call, inside the caller's process."""

import threading
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sfg_stream.config import load_config
from sfg_stream.errors import InputError
from sfg_stream.inputs.depth.files import is_files
from sfg_stream.messages import Frame
from sfg_stream.messages.header import Stamp
from sfg_stream.messages.labels import Labels
from sfg_stream.messages.stamps import to_stamp
from sfg_stream.plugin import Capture
from sfg_stream.stages.aggregator import Aggregator
from sfg_stream.stages.contours import ContourFinder, working_size
from sfg_stream.stages.cues import CueBank
from sfg_stream.stages.ingest import Ingest
from sfg_stream.stages.regions import RegionFinder
from sfg_stream.stages.sampler import Sampler
from sfg_stream.vision.calibration import Calibration


class Labeler:
    """Labels the frames of one stream, in order, exactly as `sfg run` would. Use one per stream.

    `config` is a YAML file or its content, and `settings` holds what `--set` would, as in `{"sampler.spacing": 4}`.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        config: Path | str | Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        model: Path | str | None = None,
        regions: bool | None = None,
        stills: bool | None = None,
        fps: float | None = None,
        edges_kind: str | None = None,
        ignore_mask: np.ndarray | Path | str | None = None,
        calibration: Calibration | Path | str | None = None,
        depth_scale: float | None = None,
    ) -> None:
        if model is not None and preset in ("paper", "classic"):
            raise InputError(f"the {preset} preset uses no network, so model= doesn't go with it")
        self._calibration = calibration if isinstance(calibration, Calibration) else None
        options: dict[str, Any] = {
            "preset": preset,
            "cues.learned.model": None if model is None else str(model),
            "regions.enabled": regions,
            "source.stills": stills,
            "source.fps": fps,
            "source.edges_kind": edges_kind,
            "source.calibration": None if self._calibration else calibration,
            "source.depth_scale": depth_scale,
        }
        given = {key: value for key, value in options.items() if value is not None}
        self.config = load_config(config, {**(settings or {}), **given})
        name, source = next(iter(self.config.sources.items()))
        mask = str(ignore_mask) if isinstance(ignore_mask, Path) else ignore_mask
        if source.right and not is_files(source.right):
            raise InputError("a Labeler opens no second source: leave source.right out, and call it with right=")
        self._ingest = Ingest(name, source)
        self._stages = [
            ContourFinder(self.config, source.ignore_mask if mask is None else mask),
            Sampler(self.config),
            CueBank(self.config),
            Aggregator(self.config),
            RegionFinder(self.config),
        ]
        self.calibration = self._calibration
        """That of the latest frame, fitted to its size."""
        self._forget = False
        self._turn = threading.Lock()

    def __call__(
        self,
        frame: np.ndarray,
        *,
        edges: Any = None,
        depth: np.ndarray | None = None,
        right: np.ndarray | None = None,
        calibration: Calibration | None = None,
        objects: Any = None,
        stamp: float | Stamp | Mapping[str, int] | None = None,
        name: str = "",
        frame_id: str = "",
        pictures: Mapping[str, np.ndarray] | None = None,
    ) -> Labels:
        """`frame` is BGR or gray, and `stamp` its capture time in seconds. `edges` takes the detector's place,
        and `objects` are the regions to put in order. `depth` is uint16 millimetres or float metres, and `right` is
        a stereo pair's other view.

        The arrays and the result stay the caller's to change. A call that raises leaves no trace.
        """
        if not (isinstance(name, str) and isinstance(frame_id, str)):
            raise InputError("name and frame_id should be text")
        if not isinstance(calibration, Calibration | None):
            raise InputError("a frame's calibration should be a Calibration; give a file to Labeler(calibration=...)")
        when = None if stamp is None else to_stamp(stamp)
        given = {**(pictures or {})} | {
            key: one for key, one in (("depth", depth), ("right", right)) if one is not None
        }
        copies = {key: np.array(np.ma.filled(picture, 0)) for key, picture in given.items()}
        calibration = calibration or self._calibration
        capture = Capture(frame, when, name, frame_id, edges, objects=objects, pictures=copies, calibration=calibration)
        with self._turn:
            labels = self._label(replace(capture, reset=self._forget))
            self._forget = False
        # The stages go on using the columns.
        return deepcopy(labels)

    def reset(self) -> None:
        """Let nothing from earlier frames bear on the next, as after a cut. `seq` and ids go on counting."""
        self._forget = True

    def __getstate__(self) -> dict[str, Any]:
        with self._turn:
            return {name: value for name, value in vars(self).items() if name != "_turn"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.Lock())

    def _label(self, capture: Capture) -> Labels:
        checkpoints = [(stage, stage.checkpoint()) for stage in (self._ingest, *self._stages)]
        try:
            frame = self._detached(self._ingest(capture), capture.image)
            message: Any = frame
            for stage in self._stages:
                message = stage(message)
        except BaseException:
            for stage, checkpoint in checkpoints:
                stage.restore(checkpoint)
            raise
        self.calibration = frame.calibration
        return message.labels

    def _detached(self, frame: Frame, buffer: np.ndarray) -> Frame:
        """Stages may keep the image that they work on, and that is the caller's own unless it is to be shrunk."""
        is_shrunk = working_size(frame.header.size, frame.supplied, self.config.contours) != frame.header.size
        if is_shrunk or not np.may_share_memory(frame.image, buffer):
            return frame
        return replace(frame, image=frame.image.copy())
