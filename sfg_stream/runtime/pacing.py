"""Deciding when a live source may send a frame, and how much work to ask for."""

import time

_FIRST_PATIENCE = 30.0
_LEAST_PATIENCE = 0.3
_MAX_SHED = 2
_FRAMES_TO_JUDGE = 15
_OVERLOADED, _IDLE = 1.6, 0.8


class Pacer:
    """Follows the frames under way by their labels. Loads are in frame times: a frame's delay over the interval."""

    def __init__(self, may_shed: bool) -> None:
        self.shed = 0
        self._max_shed = _MAX_SHED if may_shed else 0
        self._sent_at: dict[int, float] = {}
        self._delay: float | None = None
        self._judged: list[float] = []

    def sent(self, seq: int) -> None:
        self._sent_at[seq] = time.monotonic()

    def labelled(self, seq: int, interval: float) -> float | None:
        """Note a frame's labels, and return how long they took if that frame is one of ours."""
        sent_at = self._sent_at.get(seq)
        self._sent_at = {later: at for later, at in self._sent_at.items() if later > seq}
        if sent_at is None:
            return None
        self._delay = time.monotonic() - sent_at
        if interval:
            self._adjust_shedding(self._delay / interval)
        return self._delay

    def __len__(self) -> int:
        return len(self._sent_at)

    def has_room(self, interval: float) -> bool:
        """A second frame may overlap the first only while waiting behind it would cost under two frame times."""
        overlap = self._delay is not None and self._delay < 2 * interval
        return len(self) < 1 + overlap

    def overdue(self) -> bool:
        """Whether the newest frame has taken so long that it was probably lost with a node."""
        # The very first frame may have to wait for kernels to compile.
        patience = _FIRST_PATIENCE if self._delay is None else max(_LEAST_PATIENCE, 2 * self._delay)
        return bool(self._sent_at) and time.monotonic() - max(self._sent_at.values()) > patience

    def _adjust_shedding(self, load: float) -> None:
        self._judged.append(load)
        if len(self._judged) == _FRAMES_TO_JUDGE:
            typical = sorted(self._judged)[_FRAMES_TO_JUDGE // 2]
            self.shed = min(max(self.shed + (typical > _OVERLOADED) - (typical < _IDLE), 0), self._max_shed)
            self._judged.clear()
