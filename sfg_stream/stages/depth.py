"""A frame's depth, from its depth picture or its right view. It depends on that frame alone, so replay is exact."""

import numpy as np

from sfg_stream.inputs.depth.units import in_metres
from sfg_stream.messages import Frame
from sfg_stream.messages.depth import Depth
from sfg_stream.vision.images import resize, size_of, to_gray
from sfg_stream.vision.rectification import rectification
from sfg_stream.vision.stereo import match, matching_size

# Without a calibration, the disparity of infinity is unknown. This share of the width is added to keep clear of it.
_DISPARITY_MARGIN = 0.02
# Below this disparity, in pixels, a distance in metres is a guess. Farther things are reported at this one.
_LEAST_DISPARITY = 0.25
# Two views that are this much alike, as of a far scene, would show everything as flat. In pixels, and as a share.
_LEAST_PARALLAX, _LEAST_WITH_PARALLAX = 1.0, 0.005


def depth_of(frame: Frame) -> Depth | None:
    if (depth := frame.pictures.get("depth")) is not None:
        return Depth(in_metres(depth), metric=True)
    if (right := frame.pictures.get("right")) is None:
        return None
    size = matching_size(frame.header.size)
    left, right = (to_gray(resize(view, size)) for view in (frame.image, right))
    rig = rectification(frame.calibration, size) if frame.calibration and frame.calibration.right else None
    disparity = rig.in_left_view(match(*rig.rectified(left, right), seen=rig.seen)) if rig else match(left, right)
    if np.count_nonzero(abs(disparity) > _LEAST_PARALLAX) < _LEAST_WITH_PARALLAX * disparity.size:
        return None
    if rig is None:
        return _relative_depth(disparity)
    scale = rig.focal * rig.baseline
    metres = scale / np.maximum(disparity, _LEAST_DISPARITY) * rig.along_axis
    return Depth(np.nan_to_num(metres), metric=True, disparity_scale=scale)


def _relative_depth(disparity: np.ndarray) -> Depth:
    width, _ = size_of(disparity)
    shift = _DISPARITY_MARGIN * width - float(np.nanmin(disparity, initial=0))
    scale = 0.1 * width
    return Depth(np.nan_to_num(scale / (disparity + shift)), metric=False, disparity_scale=scale)
