"""One time axis for a recording, from stamps that may be negative, jump, or come from different clocks."""

from sfg_stream.messages.header import NANOSECONDS, Header

_LONGEST_GAP = 3600 * NANOSECONDS
_STEP_OVER_JUMP = NANOSECONDS // 30
_LATEST_START = 2**62


class Timeline:
    """A frame's time is its stamp, until a source's clock jumps. From there on it is shifted to close the jump."""

    def __init__(self) -> None:
        self._shifts: dict[str, int] = {}
        self._latest: dict[str, int] = {}

    def __call__(self, header: Header) -> int:
        """In nanoseconds: never negative, and never less than for the same source's frame before."""
        source, stamp = header.source, header.stamp.nanoseconds
        time = stamp + self._shifts.get(source, 0)
        if source in self._latest:
            if not 0 <= time - self._latest[source] <= _LONGEST_GAP:
                time = self._latest[source] + _STEP_OVER_JUMP
        elif self._latest and abs(time - max(self._latest.values())) > _LONGEST_GAP:
            time = max(self._latest.values())
        elif not 0 <= time <= _LATEST_START:
            time = 0
        self._shifts[source], self._latest[source] = time - stamp, time
        return time
