"""Playing frames at their own speed."""

import math
import time

_USUAL_INTERVAL = 1 / 30
_MAX_LATENESS = 0.25


class Metronome:
    def __init__(self, rate: float = 1.0, longest_gap: float = math.inf) -> None:
        """At a `rate` of 2 time passes twice as fast, and at 0 there are no pauses. Longer gaps are cut short."""
        self._rate, self._longest_gap = rate, longest_gap
        self._interval = _USUAL_INTERVAL
        self._due, self._previous = -math.inf, 0.0

    def due_at(self, seconds: float, starts_over: bool = False) -> float:
        """When to play the frame of that time, by `time.monotonic`. One that `starts_over` follows a frame later."""
        step = self._interval if starts_over else max(0, seconds - self._previous)
        self._previous = seconds
        if math.isfinite(self._due):
            self._interval = step or self._interval
        self._due += min(step, self._longest_gap) / self._rate if self._rate else 0
        # After a pause or a slow reader, go on at the usual pace instead of rushing to catch up.
        if self._due < (now := time.monotonic()) - _MAX_LATENESS:
            self._due = now
        return self._due
