"""Keeping a live source's labels fresh: only its newest frame waits, and only as the graph has room."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from sfg_stream.header import Stamp
from sfg_stream.messages import Diagnostics
from sfg_stream.plugin import Capture, Source, Unreadable

log = logging.getLogger(__name__)


class NewestFrame:
    """Reads a source on its own thread, as fast as it gives. Frames are numbered here, so a drop leaves a gap."""

    def __init__(self, open_source: Callable[[], Source], counts: Diagnostics) -> None:
        self._source, self._counts = open_source(), counts
        self._changed = threading.Condition()
        self._newest: Capture | None = None
        self._error: Exception | None = None
        self._exhausted = self._closing = False
        self.interval = 0.0
        """The usual seconds between frames."""
        self._thread = threading.Thread(target=self._read, name="capture", daemon=True)

    def start(self) -> None:
        self._thread.start()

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
        self._closing = True
        if self._thread.ident is None:
            self._source.close()
        else:
            self._thread.join(1)

    def _read(self) -> None:
        try:
            with closing(self._source):
                self._keep_newest()
        except Exception as error:
            self._error = error
        with self._changed:
            self._exhausted = True
            self._changed.notify()

    def _keep_newest(self) -> None:
        seq, previous_at = 0, None
        for capture in self._source.frames():
            if self._closing:
                return
            if isinstance(capture, Unreadable):
                log.warning("%s", capture.cause)
                self._counts.errors += 1
                continue
            now = time.monotonic()
            if previous_at is not None:
                self.interval += (now - previous_at - self.interval) * (0.1 if self.interval else 1)
            stamp = capture.stamp or Stamp.from_nanoseconds(time.time_ns())
            with self._changed:
                dropped = self._newest
                self._counts.drops += dropped is not None
                reset = capture.reset or (dropped is not None and dropped.reset)
                self._newest = replace(capture, stamp=stamp, seq=seq, reset=reset)
                self._changed.notify()
            seq, previous_at = seq + 1, now
