"""Deciding when a source may send a frame, and how much work to ask for. Times are seconds on any one clock."""

from collections import deque
from statistics import median

_FIRST_PATIENCE = 30.0
_LEAST_PATIENCE = 0.5

_MAX_SHED = 2
_WINDOW_SECONDS, _WINDOW_FRAMES = 0.5, 5
_TOLERATED_DROPS = 0.1
_FIRST_HOLD, _HOLD_GROWTH, _LONGEST_HOLD = 2.0, 15, 1800.0
_TRIAL_SECONDS = 10.0
_CLEARLY_LIGHTER = 0.6


class Pacer:
    """Follows the frames under way by their labels."""

    def __init__(self) -> None:
        self._sent_at: dict[int, float] = {}
        self._delays: deque[float] = deque(maxlen=3)

    def __len__(self) -> int:
        return len(self._sent_at)

    def sent(self, seq: int, now: float) -> None:
        self._sent_at[seq] = now

    def labelled(self, seq: int, now: float) -> float | None:
        """Note a frame's labels, and return how long they took if that frame is one of ours."""
        if seq not in self._sent_at:
            return None
        sent_at = self._sent_at[seq]
        # Labels come in order, so the frames sent before this one are lost.
        for earlier in list(self._sent_at):
            del self._sent_at[earlier]
            if earlier == seq:
                break
        self._delays.append(now - sent_at)
        return now - sent_at

    def has_room(self, interval: float) -> bool:
        """A second frame may overlap the first only while waiting behind it would cost under two frame times."""
        overlap = bool(self._delays) and self._delays[-1] < 2 * interval
        return len(self) < 1 + overlap

    def overdue(self, now: float) -> bool:
        """Whether the newest frame has taken so long that it was probably lost with a node."""
        # The very first frame may have to wait for kernels to compile.
        patience = max(_LEAST_PATIENCE, 3 * min(self._delays)) if self._delays else _FIRST_PATIENCE
        return bool(self._sent_at) and now - max(self._sent_at.values()) > patience


class Shedder:
    """Chooses `level`, how much work to shed. A frame's load is the delay of its labels, in frame times.

    The level rises when frames are dropped under a load above 1; drops under a lighter load are the network's bursts.
    After a calm spell the level below is tried. If that fails, the next trial waits much longer, or for a lighter load.
    """

    def __init__(self) -> None:
        self.level = 0
        self._loads: list[float] = []
        self._window_start: tuple[int, float] | None = None
        self._calm_since = 0.0
        self._hold = _FIRST_HOLD
        self._trial_at, self._trial_load = -float("inf"), 0.0

    def observe(self, seq: int, load: float, now: float) -> None:
        if self._window_start is None:
            self._window_start = seq, now
            return
        first_seq, since = self._window_start
        self._loads.append(load)
        if len(self._loads) >= _WINDOW_FRAMES and now - since >= _WINDOW_SECONDS:
            dropped = 1 - len(self._loads) / max(1, seq - first_seq)
            self._judge(dropped, median(self._loads), now)
            self._window_start, self._loads = (seq, now), []

    def _judge(self, dropped: float, load: float, now: float) -> None:
        on_trial = now - self._trial_at < _TRIAL_SECONDS
        if dropped > _TOLERATED_DROPS and load > 1:
            self._hold = min(self._hold * _HOLD_GROWTH, _LONGEST_HOLD) if on_trial else self._hold
            self._trial_at, self._calm_since = -float("inf"), now
            self.level = min(self.level + 1, _MAX_SHED)
        elif self.level:
            hold = _FIRST_HOLD if load < _CLEARLY_LIGHTER * self._trial_load else self._hold
            if now - self._calm_since >= hold:
                self._trial_at, self._trial_load, self._calm_since = now, load, now
                self.level -= 1
        elif not on_trial:
            self._hold = _FIRST_HOLD
