"""The latest previews of one source, kept so that a page can step, go back and reload."""

from bisect import bisect_left, bisect_right
from collections import deque
from operator import attrgetter

from sfg_stream.messages import Preview
from sfg_stream.viewer.feed import Shot

_MAX_BYTES = 64_000_000
_POSITION = attrgetter("position")


class History:
    def __init__(self) -> None:
        self._shots: deque[Shot] = deque()
        self._sizes: deque[int] = deque()
        self._bytes = 0

    @property
    def span(self) -> tuple[float, float]:
        """The first position and the last."""
        return (self._shots[0].position, self._shots[-1].position) if self._shots else (0, 0)

    def add(self, preview: Preview, size: int) -> None:
        """Its position is its frame's number, except that it goes on rising when a looped replay starts over."""
        position: float = preview.labels.seq
        if self._shots:
            last = self._shots[-1]
            position = last.position + max(1, position - last.preview.labels.seq)
        self._shots.append(Shot(preview, position))
        self._sizes.append(size)
        self._bytes += size
        while self._bytes > _MAX_BYTES and len(self._shots) > 1:
            self._shots.popleft()
            self._bytes -= self._sizes.popleft()

    def after(self, position: float) -> Shot | None:
        index = bisect_right(self._shots, position, key=_POSITION)
        return self._shots[index] if index < len(self._shots) else None

    def before(self, position: float) -> Shot | None:
        index = bisect_left(self._shots, position, key=_POSITION)
        return self._shots[index - 1] if index else None
