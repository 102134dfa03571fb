"""Running the network only where there is news.

Before a fixed camera, the maps stay as they are wherever the picture does. That saves the work, and it steadies the
contours, which noise alone would redraw in each frame.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sfg_stream.messages import View
from sfg_stream.vision.change import changed, detail_of, has_drifted, spread, without_specks
from sfg_stream.vision.images import resize, size_of, to_bgr

# Log-odds. A boundary too faint to count as a change is still taken up, or dropped, once the network is this sure.
_PRESENT, _ABSENT = 0.0, -4.0
_FRAMES_BETWEEN_REVIEWS = 60
# In cells of the maps, each of which is two pixels of the network's input. A window follows the network's stride,
# and takes in this much of the surroundings of a change.
_PIXELS_PER_CELL, _BLOCK, _CONTEXT = 2, 16, 16
_LARGEST_WINDOW = 0.7

LookAtPart = Callable[[np.ndarray], np.ndarray]
"""Gives the maps of a part of the network's input, at that part's own size."""


@dataclass(frozen=True, eq=False)
class SteadyMaps:
    maps: np.ndarray
    shown: np.ndarray
    """The picture's detail where and when each part of the maps was made, so that slow change adds up.

    While the camera moves it is never needed, so until then this is the uint8 picture itself.
    """
    provisional: np.ndarray
    """The cells that were made while something was happening near them."""
    reviewed: np.ndarray
    """The picture in which the network last saw everything."""
    shed: int
    """The most work that was shed for any part. Maps that are finer than is asked for are kept."""
    age: int = 0
    """Frames since the last review, in which the network sees the whole view and those cells are made again."""


def begun(view: View, maps: np.ndarray, input_size: tuple[int, int] | None = None) -> SteadyMaps:
    """`input_size` is that of the network's later looks, if these maps come from another."""
    if input_size:
        maps = cv2.resize(maps, [side // _PIXELS_PER_CELL for side in input_size], interpolation=cv2.INTER_CUBIC)
    return SteadyMaps(maps, view.image, np.zeros(maps.shape[:2], bool), view.image, view.header.shed)


def steadied(
    view: View, look: Callable[[View], np.ndarray], look_at_part: LookAtPart | None, earlier: SteadyMaps | None
) -> SteadyMaps:
    """Its `maps` are the very same array as `earlier`'s if nothing has changed."""
    if earlier is None or view.camera_flow is None or view.camera_flow.any() or earlier.shed > view.header.shed:
        return begun(view, look(view))
    if earlier.shown.dtype == np.uint8:
        earlier = replace(earlier, shown=_detail(earlier.shown, earlier.maps))
    detail = _detail(view.image, earlier.maps)
    news, is_due = changed(detail, earlier.shown), earlier.age >= _FRAMES_BETWEEN_REVIEWS
    if is_due and not (news.any() or earlier.provisional.any() or has_drifted(view.image, earlier.reviewed)):
        return replace(earlier, age=0)
    news = news if is_due else without_specks(news)
    if not (is_due or news.any()):
        return replace(earlier, age=earlier.age + 1)
    if look_at_part and not is_due and (windows := _windows(news)):
        maps, taken = _looked_again(view, look_at_part, earlier.maps, windows), news
    else:
        # A window's rim lacks its surroundings, so only a whole look may contradict.
        maps = cv2.resize(look(view), size_of(earlier.maps))
        now, before = maps[..., 0], earlier.maps[..., 0]
        taken = news | ((np.maximum(now, before) > _PRESENT) & (np.minimum(now, before) < _ABSENT))
    taken = taken | earlier.provisional if is_due else taken
    if not taken.any():
        return replace(earlier, reviewed=view.image, age=0)
    share = spread(taken)
    maps, detail = (old + share * (new - old) for old, new in ((earlier.maps, maps), (earlier.shown, detail)))
    if is_due:
        return SteadyMaps(maps, detail, news, view.image, view.header.shed)
    return replace(
        earlier,
        maps=maps,
        shown=detail,
        provisional=news | earlier.provisional,
        shed=view.header.shed,
        age=earlier.age + 1,
    )


def _detail(image: np.ndarray, maps: np.ndarray) -> np.ndarray:
    return detail_of(to_bgr(resize(image, size_of(maps))))


def _windows(news: np.ndarray) -> list[tuple[slice, slice]]:
    """Whole blocks around each patch of news; none if they would come to most of the view."""
    (height, width), around = news.shape, np.ones((2 * _CONTEXT + 1,) * 2, np.uint8)
    boxes = cv2.connectedComponentsWithStats(cv2.dilate(news.view(np.uint8), around))[2][1:, :4]
    low = boxes[:, :2] // _BLOCK * _BLOCK
    high = np.minimum(-(-(boxes[:, :2] + boxes[:, 2:]) // _BLOCK) * _BLOCK, (width, height))
    if (high - low).prod(axis=1).sum() > _LARGEST_WINDOW * news.size:
        return []
    return [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in np.hstack((low, high)).tolist()]


def _looked_again(view: View, look: LookAtPart, maps: np.ndarray, windows: list[tuple[slice, slice]]) -> np.ndarray:
    maps, (width, height) = maps.copy(), size_of(maps)
    picture = resize(view.image, (_PIXELS_PER_CELL * width, _PIXELS_PER_CELL * height))
    for window in windows:
        pixels = tuple(slice(_PIXELS_PER_CELL * cells.start, _PIXELS_PER_CELL * cells.stop) for cells in window)
        maps[window] = cv2.resize(look(picture[pixels]), size_of(maps[window]))
    return maps
