"""Stage 2: how the frame moved, and its contours, detected or supplied."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from sfg_stream.config import Config, ContoursConfig, RegionsConfig
from sfg_stream.config.plugins import prepare_detector
from sfg_stream.inputs.ignore_mask import IgnoreMask
from sfg_stream.messages import BOUNDARY, Contours, Frame, Nearness, View
from sfg_stream.plugin import Detector
from sfg_stream.stages.depth import depth_of
from sfg_stream.stages.objects import outlines_of, place
from sfg_stream.stages.stage import Stage
from sfg_stream.stages.surfaces import UNJUDGED, Boundaries, find_surfaces
from sfg_stream.vision.depth_edges import depth_edges
from sfg_stream.vision.depth_profiles import Surface, nearness_of
from sfg_stream.vision.flow import flow_between, for_flow, is_only_noise
from sfg_stream.vision.images import resize, size_within, to_gray
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.snapping import snap
from sfg_stream.vision.surround import in_surround

# A depth camera's edges lie further from the image's than a detector's do.
_DEPTH_SNAP = 0.006
_FINELY = RegionsConfig(threshold=-2.5, most=400)


def working_size(size: tuple[int, int], supplied: bool, config: ContoursConfig) -> tuple[int, int]:
    """Supplied contours are placed more exactly than detected ones, so finer detail beside them is of use."""
    return size_within(size, config.max_pixels_supplied if supplied else config.max_pixels)


class _Still(NamedTuple):
    """The first of a run of frames in which nothing moved."""

    reduced: np.ndarray
    found: Polylines
    """As the detector gave them."""
    contours: Contours


class _LastFrame(NamedTuple):
    gray: np.ndarray
    reduced: np.ndarray
    still: _Still | None = None
    was_detected: bool = False


class ContourFinder(Stage):
    state: _LastFrame | None

    def __init__(self, config: Config, ignore_mask: np.ndarray | str | None = None) -> None:
        self._config, self._flow_pixels = config.contours, config.sampler.flow_pixels
        self._detect: Detector = prepare_detector(config)()
        self._ignore = None if ignore_mask is None else IgnoreMask(ignore_mask)
        self.plugins = [self._detect]

    def __call__(self, frame: Frame) -> Contours:
        last, view = self.state, self._view(frame)
        if not frame.supplied:
            return self._detected(frame, view, last)
        objects = (
            None if frame.objects is None else place(frame.objects, view, partial(self._surfaces, frame, view, last))
        )
        if frame.edges is not None:
            return Contours(view, frame.edges.lines.rescaled(frame.header.size, view.size), frame.edges, objects)
        assert objects
        return outlines_of(objects, view)

    def _detected(self, frame: Frame, view: View, last: _LastFrame | None) -> Contours:
        """The detector sees every frame. If it finds nothing new in a picture that is the same, the rest is spared."""
        assert self.state
        found, still = self._found(view, last), last.still if last else None
        is_still = not (frame.pictures or (view.flow is not None and view.flow.any()))
        if is_still and still and _is_repeated(still, view, self.state.reduced, found):
            contours = Contours(replace(view, repeats=still.contours.view.header.seq), still.contours.lines)
        else:
            contours = Contours(view, self._placed(found, frame, view))
            still = _Still(self.state.reduced, found, contours) if is_still else None
        self.state = self.state._replace(still=still)
        return contours

    def _found(self, view: View, last: _LastFrame | None) -> Polylines:
        """To a detector that was not shown the last frame, this one follows a reset."""
        assert self.state
        self.state = self.state._replace(was_detected=True)
        if last and not last.was_detected:
            view = replace(view, header=replace(view.header, reset=True), flow=None, camera_flow=None, previous=None)
        found = self._detect(view)
        # The detector may fill the same arrays again while later stages still read these.
        return Polylines(found.points.copy(), found.offsets.copy(), found.closed.copy())

    def _placed(self, lines: Polylines, frame: Frame, view: View) -> Polylines:
        lines = _snapped(lines, frame, view, self._config.snap)
        if view.nearness:
            missed = depth_edges(Surface(view.nearness.values, view.size), view.nearness.noise, lines)
            lines = lines.followed_by(_snapped(missed, frame, view, _DEPTH_SNAP))
        lines = lines.without(in_surround(view.gray, lines.points))
        return self._ignore.apply(lines, view) if self._ignore else lines

    def _surfaces(self, frame: Frame, view: View, last: _LastFrame | None) -> np.ndarray:
        """The view cut finely, so that no surface is likely to span two objects."""
        lines = self._placed(self._found(view, last), frame, view)
        # A detector's map says more than its lines do, until the cues have judged them.
        strengths = np.full(len(lines), 0 if BOUNDARY in view.maps else UNJUDGED, np.float32)
        picture = find_surfaces(view, Boundaries(lines, strengths, 0 * strengths), _FINELY, None)
        return cv2.resize(picture, view.size, interpolation=cv2.INTER_NEAREST_EXACT)

    def _view(self, frame: Frame) -> View:
        """A frame that flow can't tie to the one before is marked as a reset."""
        size = working_size(frame.header.size, frame.supplied, self._config)
        image = resize(frame.image, size)
        gray = to_gray(image)
        last, self.state = self.state, _LastFrame(gray, for_flow(gray, self._flow_pixels))
        view = View(frame.header, image, gray, nearness=_nearness(frame, size), **frame.extras)
        if last and not frame.header.reset and last.gray.shape == gray.shape:
            flows = flow_between(self.state.reduced, last.reduced, size)
            if flows is not None:
                return replace(view, flow=flows.whole, camera_flow=flows.camera, previous=last.gray)
        return replace(view, header=replace(frame.header, reset=True))


def _is_repeated(still: _Still, view: View, reduced: np.ndarray, found: Polylines) -> bool:
    """The picture is compared with the first of the run, so that slow change adds up."""
    now, first = view.header, still.contours.view.header
    is_alike = not now.reset and (now.size, now.shed) == (first.size, first.shed)
    return is_alike and found.equals(still.found) and is_only_noise(reduced, still.reduced)


def _nearness(frame: Frame, size: tuple[int, int]) -> Nearness | None:
    if (depth := depth_of(frame)) is None:
        return None
    values = nearness_of(depth.values)
    return Nearness(values, Surface(values, size).noise(), depth.metric)


def _snapped(lines: Polylines, frame: Frame, view: View, reach: float) -> Polylines:
    """`reach` is a share of the frame's diagonal."""
    if not reach:
        return lines
    size = frame.header.size
    return snap(lines.rescaled(view.size, size), frame.image, reach * math.hypot(*size)).rescaled(size, view.size)
