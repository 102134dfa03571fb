"""Bringing live frames together with edges that arrive apart from them, before or after."""

from typing import Any, NamedTuple

from sfg_stream.messages.header import Stamp

_MAX_WAITING = 256
_MAX_WAITING_BYTES = 256 * 2**20


class Waiting(NamedTuple):
    stamp: Stamp
    item: Any
    arrived: float
    size: int
    """In bytes."""


Pairs = list[tuple[Any, Any]]
"""Frames in their order of arrival, each with its edges, or with None if it has been given up on."""


class EdgePairing:
    """Either half waits up to `wait` seconds for the other, and less if a later frame is ready or room runs out."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._frames: list[Waiting] = []
        self._edges: list[Waiting] = []

    def add_frame(self, frame: Waiting) -> Pairs:
        self._frames.append(frame)
        return self._match(frame.stamp)

    def add_edges(self, edges: Waiting) -> Pairs:
        self._edges = [*(waiting for waiting in self._edges if waiting.stamp != edges.stamp), edges]
        return self._match(edges.stamp)

    def expire(self, now: float) -> Pairs:
        self._remove_overdue(self._edges, now)
        return [(frame.item, None) for frame in self._remove_overdue(self._frames, now)]

    def give_up(self) -> Pairs:
        frames, self._frames = self._frames, []
        return [(frame.item, None) for frame in frames]

    def _match(self, stamp: Stamp) -> Pairs:
        frame_at, edges_at = _find(self._frames, stamp), _find(self._edges, stamp)
        if frame_at is None or edges_at is None:
            return []
        *passed, frame = self._frames[: frame_at + 1]
        del self._frames[: frame_at + 1]
        return [*((earlier.item, None) for earlier in passed), (frame.item, self._edges.pop(edges_at).item)]

    def _remove_overdue(self, queue: list[Waiting], now: float) -> list[Waiting]:
        removed = []
        while queue and (now - queue[0].arrived > self._wait or _is_overfull(queue)):
            removed.append(queue.pop(0))
        return removed


def _find(queue: list[Waiting], stamp: Stamp) -> int | None:
    return next((index for index, waiting in enumerate(queue) if waiting.stamp == stamp), None)


def _is_overfull(queue: list[Waiting]) -> bool:
    return len(queue) > _MAX_WAITING or sum(waiting.size for waiting in queue[1:]) > _MAX_WAITING_BYTES
