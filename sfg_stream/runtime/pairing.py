"""Bringing each frame together with its labels, which arrive on another topic and in either order."""

from collections import Counter, defaultdict, deque

from sfg_stream.messages import Frame
from sfg_stream.messages.header import Header
from sfg_stream.messages.labels import Labels

_MAX_WAITING = 64


class Pairing:
    def __init__(self) -> None:
        self._frames: defaultdict[str, deque[Frame]] = defaultdict(lambda: deque(maxlen=_MAX_WAITING))
        self._labels: defaultdict[str, deque[Labels]] = defaultdict(lambda: deque(maxlen=_MAX_WAITING))
        self.unpaired: Counter[str] = Counter()
        """By source, how many frames and labels have been given up on."""

    def add(self, message: Frame | Labels) -> tuple[Frame, Labels] | None:
        """The pair that this message completes, if any. Earlier messages still without a partner are forgotten."""
        source = _header(message).source
        frames, labels = self._frames[source], self._labels[source]
        own, other = (frames, labels) if isinstance(message, Frame) else (labels, frames)
        self.unpaired[source] += len(own) == _MAX_WAITING
        own.append(message)  # type: ignore[arg-type]
        key = _key(message)
        if key not in map(_key, other):
            return None
        for waiting in (frames, labels):
            while _key(waiting[0]) != key:
                waiting.popleft()
                self.unpaired[source] += 1
        return frames.popleft(), labels.popleft()


def _header(message: Frame | Labels) -> Header:
    return message.header if isinstance(message, Frame) else message


def _key(message: Frame | Labels) -> tuple[int, int]:
    header = _header(message)
    return header.seq, header.stamp.nanoseconds
