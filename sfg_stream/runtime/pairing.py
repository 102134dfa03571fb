"""Bringing each frame together with its labels, which arrive on another topic and in either order."""

from collections import defaultdict, deque

from sfg_stream.header import Header
from sfg_stream.labels import Labels
from sfg_stream.messages import Frame

_MAX_WAITING = 64


class Pairing:
    def __init__(self) -> None:
        self._frames: defaultdict[str, deque[Frame]] = defaultdict(lambda: deque(maxlen=_MAX_WAITING))
        self._labels: defaultdict[str, deque[Labels]] = defaultdict(lambda: deque(maxlen=_MAX_WAITING))

    def add(self, message: Frame | Labels) -> tuple[Frame, Labels] | None:
        """The pair that this message completes, if any. Earlier messages still without a partner are forgotten."""
        header = _header(message)
        frames, labels = self._frames[header.source], self._labels[header.source]
        own, other = (frames, labels) if isinstance(message, Frame) else (labels, frames)
        keys = [_key(_header(waiting)) for waiting in other]
        if _key(header) not in keys:
            own.append(message)  # type: ignore[arg-type]
            return None
        own.clear()
        for _ in range(keys.index(_key(header))):
            other.popleft()
        return (message, labels.popleft()) if isinstance(message, Frame) else (frames.popleft(), message)


def _header(message: Frame | Labels) -> Header:
    return message.header if isinstance(message, Frame) else message


def _key(header: Header) -> tuple[int, int]:
    return header.seq, header.stamp.nanoseconds
