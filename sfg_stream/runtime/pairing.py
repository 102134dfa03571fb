"""Bringing each frame together with its labels, which arrive on another topic and in either order."""

from collections import Counter, defaultdict, deque

from sfg_stream.header import Header
from sfg_stream.labels import Labels
from sfg_stream.messages import Frame

_MAX_WAITING = 64


class Pairing:
    def __init__(self) -> None:
        self._frames: defaultdict[str, deque[Frame]] = defaultdict(lambda: deque(maxlen=_MAX_WAITING))
        self._labels: defaultdict[str, deque[Labels]] = defaultdict(lambda: deque(maxlen=_MAX_WAITING))
        self.labels_without_frame: Counter[str] = Counter()
        """By source, how many labels have been given up on."""

    def add(self, message: Frame | Labels) -> tuple[Frame, Labels] | None:
        """The pair that this message completes, if any. Earlier messages still without a partner are forgotten."""
        source = _header(message).source
        frames, labels = self._frames[source], self._labels[source]
        if isinstance(message, Frame):
            frames.append(message)
        else:
            self.labels_without_frame[source] += len(labels) == _MAX_WAITING
            labels.append(message)
        key = _key(message)
        if key not in map(_key, labels if isinstance(message, Frame) else frames):
            return None
        while _key(frames[0]) != key:
            frames.popleft()
        while _key(labels[0]) != key:
            labels.popleft()
            self.labels_without_frame[source] += 1
        return frames.popleft(), labels.popleft()


def _header(message: Frame | Labels) -> Header:
    return message.header if isinstance(message, Frame) else message


def _key(message: Frame | Labels) -> tuple[int, int]:
    header = _header(message)
    return header.seq, header.stamp.nanoseconds
