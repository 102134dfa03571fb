"""The whole pipeline as one call, inside the caller's process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sfg_stream.config import load_config
from sfg_stream.errors import InputError
from sfg_stream.messages import Frame
from sfg_stream.messages.header import Stamp
from sfg_stream.messages.labels import Labels
from sfg_stream.messages.stamps import to_stamp
from sfg_stream.plugin import Capture
from sfg_stream.stages.aggregator import Aggregator
from sfg_stream.stages.contours import ContourFinder
from sfg_stream.stages.cues import CueBank
from sfg_stream.stages.ingest import Ingest
from sfg_stream.stages.sampler import Sampler


class Labeler:
    """Labels the frames of one stream, in order, exactly as `sfg run` would. Use one per stream and thread.

    `config` is a YAML file or its content, and `settings` holds what `--set` would, as in `{"sampler.spacing": 4}`.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        config: Path | str | Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        stills: bool | None = None,
        fps: float | None = None,
        edges_kind: str | None = None,
        ignore_mask: np.ndarray | Path | str | None = None,
    ) -> None:
        options = {"preset": preset, "source.stills": stills, "source.fps": fps, "source.edges_kind": edges_kind}
        given = {key: value for key, value in options.items() if value is not None}
        self.config = load_config(config, {**(settings or {}), **given})
        name, source = next(iter(self.config.sources.items()))
        mask = str(ignore_mask) if isinstance(ignore_mask, Path) else ignore_mask
        self._ingest = Ingest(name, source)
        self._find_contours = ContourFinder(self.config, source.ignore_mask if mask is None else mask)
        self._sample = Sampler(self.config)
        self._read_cues = CueBank(self.config)
        self._aggregate = Aggregator(self.config)
        self._forget = False
        self._stateful = _with_parts(
            [self._ingest, self._find_contours, self._sample, self._read_cues, self._aggregate]
        )

    def __call__(
        self,
        frame: np.ndarray,
        *,
        edges: Any = None,
        stamp: float | Stamp | Mapping[str, int] | None = None,
        name: str = "",
        frame_id: str = "",
    ) -> Labels:
        """`frame` is BGR or gray, and `stamp` its capture time in seconds. `edges` takes the detector's place.

        The frame, the edges and the result stay the caller's to change. A call that raises leaves no trace.
        """
        if not (isinstance(name, str) and isinstance(frame_id, str)):
            raise InputError("name and frame_id should be text")
        capture = Capture(frame, None if stamp is None else to_stamp(stamp), name, frame_id, edges, reset=self._forget)
        with _undone_on_error(self._stateful):
            ingested = self._detached(self._ingest(capture), frame)
            labels = self._aggregate(self._read_cues(self._sample(self._find_contours(ingested))))
        self._forget = False
        # The aggregator goes on using some of the columns.
        return replace(labels, contours=labels.contours[:])

    def reset(self) -> None:
        """Let nothing from earlier frames bear on the next, as after a cut. `seq` and ids go on counting."""
        self._forget = True

    def _detached(self, frame: Frame, buffer: np.ndarray) -> Frame:
        """Stages may keep the image that they work on, and that is the caller's own unless it is to be shrunk."""
        largest_view = max(self.config.contours.max_pixels, self.config.contours.max_pixels_supplied)
        is_shrunk = frame.header.width * frame.header.height > 2 * largest_view
        if is_shrunk or not np.may_share_memory(frame.image, buffer):
            return frame
        return replace(frame, image=frame.image.copy())


def _with_parts(stages: list[Any]) -> list[Any]:
    """The stages and the objects that they hold, such as the flow estimator and the plugins."""
    held = [value for stage in stages for value in vars(stage).values()]
    held += [item for value in held if isinstance(value, dict) for item in value.values()]
    return [part for part in (*stages, *held) if isinstance(getattr(part, "__dict__", None), dict)]


@contextmanager
def _undone_on_error(objects: list[Any]) -> Iterator[None]:
    """A shallow copy is enough, because stages replace what they remember rather than write into it."""
    saved = [dict(vars(one)) for one in objects]
    try:
        yield
    except BaseException:
        for one, attributes in zip(objects, saved, strict=True):
            vars(one).clear()
            vars(one).update(attributes)
        raise
