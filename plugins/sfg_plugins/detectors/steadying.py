"""Keeping the network's maps still where the picture is still. Noise alone would redraw the contours in each frame."""

from dataclasses import dataclass

import numpy as np

from sfg_stream.messages import View
from sfg_stream.vision.change import changed, detail_of, spread
from sfg_stream.vision.images import resize, size_of, to_bgr

# Log-odds. A boundary too faint to count as a change is still taken up, or dropped, once the network is this sure.
_PRESENT, _ABSENT = 0.0, -4.0


@dataclass(frozen=True, eq=False)
class SteadyMaps:
    maps: np.ndarray
    detail: np.ndarray
    """What the picture showed where and when each part of the maps was made, so that slow change adds up."""


def steadied(maps: np.ndarray, view: View, earlier: SteadyMaps | None) -> SteadyMaps:
    detail = detail_of(to_bgr(resize(view.image, size_of(maps))))
    if earlier is None or view.camera_flow is None or view.camera_flow.any() or earlier.maps.shape != maps.shape:
        return SteadyMaps(maps, detail)
    now, before = maps[..., 0], earlier.maps[..., 0]
    contradicted = (np.maximum(now, before) > _PRESENT) & (np.minimum(now, before) < _ABSENT)
    share = spread(changed(detail, earlier.detail) | contradicted)
    return SteadyMaps(earlier.maps + share * (maps - earlier.maps), earlier.detail + share * (detail - earlier.detail))
