"""Keeping a live source open, and its labels fresh: only its newest frame waits."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from sfg_stream.errors import InputError, SourceLost, describe
from sfg_stream.messages import Diagnostics
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Source, Unreadable
from sfg_stream.runtime.sources import captures_of

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.25, 4.0
_WARNING_SECONDS = 10
_CLOSE_SECONDS = 0.5


class NewestFrame:
    """Opens and reads a source on its own thread, so that nothing else waits on it. A drop leaves a gap in `seq`."""

    def __init__(self, name: str, open_source: Callable[[], Source], counts: Diagnostics, known_good: bool) -> None:
        """A source that can't be opened at first is an error, unless it is `known_good`."""
        self._name, self._open, self._counts, self._known_good = name, open_source, counts, known_good
        self._changed = threading.Condition()
        self._opened, self._started, self._closing = threading.Event(), threading.Event(), threading.Event()
        self._newest: Capture | None = None
        self._error: Exception | None = None
        self._exhausted = False
        self._seq = -1
        self._lost = False
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._next_warning = 0.0
        self.interval = 0.0
        """The usual seconds between the source's frames."""
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)
        self._thread.start()

    def wait_until_open(self, timeout: float) -> bool:
        opened = self._opened.wait(timeout)
        if self._error:
            raise self._error
        return opened

    def start(self) -> None:
        self._started.set()

    @property
    def ended(self) -> bool:
        return self._exhausted and self._newest is None and self._error is None

    def take(self, timeout: float) -> Capture | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._exhausted, timeout)
            capture, self._newest = self._newest, None
        if capture is None and self._error:
            raise self._error
        return capture

    def close(self) -> None:
        """A read that is blocked is left behind, and closes its source if it ever returns."""
        self._closing.set()
        self._started.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        try:
            while not self._read_until_lost() and not self._closing.wait(self._retry_seconds):
                self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)
        except Exception as error:
            self._error = error
        self._opened.set()
        with self._changed:
            self._exhausted = True
            self._changed.notify()

    def _read_until_lost(self) -> bool:
        """Open the source once. Returns whether it came to a proper end."""
        try:
            source = self._open()
        except InputError as error:
            if not self._known_good:
                raise
            self._note_loss(error)
            return False
        self._known_good = True
        self._opened.set()
        with closing(source):
            self._started.wait()
            try:
                if not self._closing.is_set():
                    self._read(source)
            except SourceLost as error:
                self._note_loss(error)
                return False
        return True

    def _read(self, source: Source) -> None:
        previous_seq, previous_at = None, None
        for capture in captures_of(source):
            if self._closing.is_set():
                return
            if capture is None:
                continue
            if isinstance(capture, Unreadable):
                self._note_unreadable(capture)
                continue
            # A source that numbers its frames may have skipped some itself.
            step = 1 if previous_seq is None or capture.seq is None else max(1, capture.seq - previous_seq)
            now = time.monotonic()
            if previous_at is not None:
                self.interval += ((now - previous_at) / step - self.interval) * (0.1 if self.interval else 1)
            previous_seq, previous_at = capture.seq, now
            self._keep(self._resume(capture) if self._lost else capture, step)

    def _keep(self, capture: Capture, step: int) -> None:
        self._seq += step
        stamp = capture.stamp or Stamp.from_nanoseconds(time.time_ns())
        with self._changed:
            dropped = self._newest
            self._counts.drops += step - 1 + (dropped is not None)
            reset = capture.reset or (dropped is not None and dropped.reset)
            self._newest = replace(capture, stamp=stamp, seq=self._seq, reset=reset)
            self._changed.notify()

    def _note_loss(self, error: Exception) -> None:
        if not (self._lost or self._closing.is_set()):
            self._lost = True
            self._counts.errors += 1
            log.warning("%s: %s; reconnecting", self._name, describe(error))

    def _resume(self, capture: Capture) -> Capture:
        log.info("%s: reconnected", self._name)
        self._lost, self._retry_seconds = False, _FIRST_RETRY_SECONDS
        return replace(capture, reset=True)

    def _note_unreadable(self, frame: Unreadable) -> None:
        self._counts.errors += 1
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARNING_SECONDS
            log.warning("%s: %s", self._name, frame.cause)
