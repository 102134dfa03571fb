"""Bringing frames together with what belongs to them, such as edges or labels, which may arrive before or after."""

import math
import time
from collections.abc import Hashable
from typing import Any, NamedTuple


class _Waiting(NamedTuple):
    key: Hashable
    item: Any
    size: int
    arrived: float


Pairs = list[tuple[Any, Any]]
"""Frames in their order of arrival, each with its partner, or with None if it has been given up on."""


class Matcher:
    """Pairs a frame with the partner that has the same key. A frame is given up on once a later one is paired."""

    def __init__(self, max_waiting: int, max_bytes: float = math.inf, partners_in_order: bool = False) -> None:
        """The limits hold for each side. With `partners_in_order`, a partner that is overtaken is given up on too."""
        self._max_waiting, self._max_bytes, self._partners_in_order = max_waiting, max_bytes, partners_in_order
        self._frames: list[_Waiting] = []
        self._partners: list[_Waiting] = []
        self.unmatched = 0
        """How many frames and partners have been given up on."""

    def add_frame(self, key: Hashable, frame: Any, size: int = 0) -> Pairs:
        """`size` is in bytes."""
        self._frames.append(_Waiting(key, frame, size, time.monotonic()))
        return self._match(key) or self.expire()

    def add_partner(self, key: Hashable, partner: Any, size: int = 0) -> Pairs:
        """It takes the place of one with the same key that is still waiting."""
        self._partners = [waiting for waiting in self._partners if waiting.key != key]
        self._partners.append(_Waiting(key, partner, size, time.monotonic()))
        return self._match(key) or self.expire()

    def expire(self, seconds: float = math.inf) -> Pairs:
        """Give up on whatever has waited that long, and on the oldest where there is no more room."""
        self._give_up(self._partners, self._count_expired(self._partners, seconds))
        return self._give_up(self._frames, self._count_expired(self._frames, seconds))

    def give_up_frames(self) -> Pairs:
        return self._give_up(self._frames, len(self._frames))

    def _match(self, key: Hashable) -> Pairs:
        frame_at, partner_at = _find(self._frames, key), _find(self._partners, key)
        if frame_at is None or partner_at is None:
            return []
        pair = self._frames.pop(frame_at).item, self._partners.pop(partner_at).item
        if self._partners_in_order:
            self._give_up(self._partners, partner_at)
        return [*self._give_up(self._frames, frame_at), pair]

    def _count_expired(self, queue: list[_Waiting], seconds: float) -> int:
        count, arrived_by = max(0, len(queue) - self._max_waiting), time.monotonic() - seconds
        while count < len(queue) and (
            queue[count].arrived <= arrived_by or sum(later.size for later in queue[count + 1 :]) > self._max_bytes
        ):
            count += 1
        return count

    def _give_up(self, queue: list[_Waiting], count: int) -> Pairs:
        self.unmatched += count
        return [(queue.pop(0).item, None) for _ in range(count)]


def _find(queue: list[_Waiting], key: Hashable) -> int | None:
    return next((index for index, waiting in enumerate(queue) if waiting.key == key), None)
