"""Pictures for viewers, made only when one asks, and no more often than the publisher can afford."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import cv2

from sfg_stream import topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.config.schema import ContoursConfig
from sfg_stream.messages import Frame, Preview
from sfg_stream.messages.labels import Labels
from sfg_stream.stages.contours import working_size
from sfg_stream.vision.images import resize, shrink

_PIXELS = 600_000
# High, because the viewer takes spectra of the picture.
_QUALITY = 90
_SHARE_OF_A_CORE = 0.05


def make_preview(frame: Frame, labels: Labels, config: Mapping[str, Any]) -> Preview:
    """`config` is the run's as a recording holds it; `label_settings` gives enough of it."""
    contours = ContoursConfig(
        **{key: value for key, value in config["contours"].items() if hasattr(ContoursConfig, key)}
    )
    width, height = view_size = working_size(labels.size, frame.supplied, contours)
    picture = resize(frame.image, view_size) if width * height > _PIXELS else shrink(frame.image, _PIXELS)
    _, jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])
    cue = config["cues"].get("anisotropy") or {}
    analysis = {key: cue[key] for key in ("patch_size", "band", "window") if key in cue}
    return Preview(labels, jpeg.tobytes(), view_size, analysis)


class Previewer:
    """Offers at most `rate` previews a second of each source, while someone at the outlet wants them."""

    def __init__(self, outlet: Outlet, config: Mapping[str, Any], rate: float = 30) -> None:
        self._outlet, self._config, self._interval = outlet, config, 1 / rate
        self._next_at: defaultdict[str, float] = defaultdict(float)
        self._encoder = wire.Encoder()

    def wanted(self, source: str) -> bool:
        return self._outlet.wants(topics.preview(source))

    def due(self, source: str, within: float = 0.0) -> bool:
        """Whether the source's next preview is wanted now, or `within` so many seconds."""
        return self.wanted(source) and time.monotonic() + within >= self._next_at[source]

    def offer(self, frame: Frame, labels: Labels) -> None:
        """Never waits for a subscriber."""
        now, spent, topic = time.monotonic(), time.thread_time(), topics.preview(labels.source)
        self._outlet.offer(self._encoder(topic, make_preview(frame, labels, self._config)))
        interval = max(self._interval, (time.thread_time() - spent) / _SHARE_OF_A_CORE)
        # The slack lets a source of about this very rate through whole, despite its jitter.
        self._next_at[labels.source] = max(self._next_at[labels.source] + interval, now + interval / 2)
