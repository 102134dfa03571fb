"""Finding, among a second camera's pictures, the one that was taken with a frame. Times are in seconds.

Edges and labels carry their frame's very stamp. A second camera has its own, and may have its own rate.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import Generic, TypeVar

Item = TypeVar("Item")

_KEPT = 12
# A picture serves the frames within this share of the time between pictures, so it doesn't stand in for a lost one.
_SHARE_OF_PERIOD = 0.7
_FARTHEST = 0.125
# A slower depth camera's picture may serve frames this far off, although other frames were nearer to it.
_SHARED_WITHIN = 0.055
_LONGEST_WAIT = 0.1


class Timeline(Generic[Item]):
    """The latest pictures of a second camera. One thread may add to it while another asks."""

    def __init__(self, role: str, within: float | None = None, frame_times: deque[float] | None = None) -> None:
        """`within` is the most that a picture's time may differ from its frame's. By default the rates decide.

        The times of the frames that are asked for are kept in `frame_times`.
        """
        self._within = within
        # Two views of different moments would give wrong disparities, not just late ones.
        self._shared_within = _SHARED_WITHIN if role == "depth" else 0.0
        self._items: deque[tuple[float, Item]] = deque(maxlen=_KEPT)
        self._frame_times = deque(maxlen=_KEPT) if frame_times is None else frame_times
        self._changed = threading.Condition()
        self._added_at = 0.0

    def add(self, when: float, item: Item) -> None:
        with self._changed:
            # The clock has been set back, as when a bag starts over.
            if self._items and when < self._items[-1][0] - 1:
                self._items.clear()
            self._items.append((when, item))
            self._added_at = time.monotonic()
            self._changed.notify_all()

    def read_for(self, when: float, upcoming: Iterator[tuple[float, Item]]) -> Item | None:
        """The picture for the frame of this time, from a file that is read just as far as is needed."""
        while (len(self._items) < 2 or self._items[-1][0] < when) and (following := next(upcoming, None)):
            self.add(*following)
        return self._nearest(when)

    def wait_for(self, when: float) -> Item | None:
        """The same from a live camera. It waits a moment, and only for a picture that is about to come."""
        with self._changed:
            self._changed.wait_for(lambda: not self._is_due(when), _LONGEST_WAIT)
            return self._nearest(when)

    def _is_due(self, when: float) -> bool:
        period = _period([at for at, _ in self._items]) or _LONGEST_WAIT / 2
        is_running = time.monotonic() - self._added_at < period + 2 * _LONGEST_WAIT
        return bool(self._items) and is_running and period / 2 < when - self._items[-1][0] < period + _LONGEST_WAIT

    def _nearest(self, when: float) -> Item | None:
        self._frame_times.append(when)
        if not self._items:
            return None
        at, item = min(self._items, key=lambda entry: abs(entry[0] - when))
        return item if abs(at - when) <= self._tolerance() else None

    def _tolerance(self) -> float:
        if self._within is not None:
            return self._within
        limits = [_FARTHEST]
        if period := _period([at for at, _ in self._items]):
            limits.append(_SHARE_OF_PERIOD * period)
        if frame_period := _period(list(self._frame_times)):
            limits.append(max(_SHARE_OF_PERIOD * frame_period, self._shared_within if period else 0))
        return min(limits)


def _period(times: list[float]) -> float:
    """0 while it isn't known."""
    return median([later - earlier for earlier, later in pairwise(times) if later > earlier] or [0])
