"""A right view that is a source of its own: a second video, camera or stream."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from sfg_stream.config import SourceConfig, registry
from sfg_stream.config.plugins import prepare
from sfg_stream.errors import InputError
from sfg_stream.inputs.depth.files import is_files
from sfg_stream.inputs.depth.timeline import Timeline
from sfg_stream.messages import Diagnostics
from sfg_stream.plugin import Capture, Source
from sfg_stream.runtime.live import NewestFrame
from sfg_stream.runtime.sources import captures_of, kind_of
from sfg_stream.text.redaction import redact

log = logging.getLogger(__name__)

AddRight = Callable[[Capture], Capture]

# Stamps below this count from the start of a file, not from 1970.
_CALENDAR_SECONDS = 10**9
_NOMINAL_FPS = 30


@contextmanager
def right_view(name: str, left: SourceConfig, counts: Diagnostics, known_good: bool) -> Iterator[AddRight]:
    """What gives each numbered capture its right view. It changes nothing unless that view is a source."""
    if left.right is None or is_files(left.right):
        yield lambda capture: capture
        return
    kind = kind_of(name, SourceConfig(uri=left.right))
    is_live = registry.load("source", str(left.kind)).live
    if registry.load("source", kind).live != is_live:
        wanted = "a camera or a stream" if is_live else "a file or a folder"
        raise InputError(f"the right view {redact(left.right)} should be {wanted}, as the left is")
    # Two cameras of one kind share their settings.
    open_right = partial(prepare("source", kind, left if kind == left.kind else SourceConfig(), "source"), left.right)
    timeline: Timeline[np.ndarray] = Timeline("right", left.pair_within)
    if is_live:
        with closing(_LiveRight(f"{name}'s right view", open_right, counts, known_good, timeline)) as reader:
            yield reader.add_to
    else:
        with closing(open_right()) as source:
            yield _FileRight(source, timeline).add_to


class _LiveRight(NewestFrame):
    """It reconnects on a thread of its own, so the left view never waits for it."""

    def __init__(
        self, name: str, open_source: Callable[[], Source], counts: Diagnostics, known_good: bool, timeline: Timeline
    ) -> None:
        self._timeline = timeline
        super().__init__(name, open_source, counts, known_good)
        self.start()

    def add_to(self, left: Capture) -> Capture:
        assert left.stamp is not None
        if self._error:
            raise self._error
        return _joined(left, self._timeline.wait_for(left.stamp.seconds))

    def _keep(self, capture: Capture, step: int) -> None:
        self._timeline.add(capture.stamp.seconds if capture.stamp else time.time(), capture.image)


class _FileRight:
    """Two files are paired by the time since their first frames, or by number if either has no times."""

    def __init__(self, source: Source, timeline: Timeline[np.ndarray]) -> None:
        self._timeline = timeline
        self._captures = _readable(source)
        self._clock: Callable[[Capture], float] | None = None
        self._upcoming: Iterator[tuple[float, np.ndarray]] = iter(())

    def add_to(self, left: Capture) -> Capture:
        if self._clock is None:
            first = next(self._captures, left)
            self._clock, right_clock = _clock(left, first), _clock(first, left)
            rest = self._captures if first is left else chain([first], self._captures)
            self._upcoming = ((right_clock(right), right.image) for right in rest)
        return _joined(left, self._timeline.read_for(self._clock(left), self._upcoming))


def _readable(source: Source) -> Iterator[Capture]:
    """Numbered. One that can't be read only leaves its frame without a right view."""
    for number, capture in enumerate(filter(None, captures_of(source))):
        if isinstance(capture, Capture):
            yield replace(capture, seq=capture.seq or number)
        else:
            log.warning("%s", capture.cause)


def _clock(first: Capture, other_first: Capture) -> Callable[[Capture], float]:
    if first.stamp is None or other_first.stamp is None:
        return lambda capture: (capture.seq or 0) / _NOMINAL_FPS
    is_shared = min(first.stamp.sec, other_first.stamp.sec) >= _CALENDAR_SECONDS
    start = 0 if is_shared or first.seq or other_first.seq else first.stamp.seconds
    return lambda capture: capture.stamp.seconds - start if capture.stamp else -1


def _joined(left: Capture, right: np.ndarray | None) -> Capture:
    return left if right is None else replace(left, pictures=left.pictures | {"right": right})
