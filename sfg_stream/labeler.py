"""The whole pipeline as one call, inside the caller's process."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sfg_stream.config import load_config
from sfg_stream.header import Stamp
from sfg_stream.inputs.edges import to_edges
from sfg_stream.labels import Labels
from sfg_stream.plugin import Capture
from sfg_stream.stages.aggregator import Aggregator
from sfg_stream.stages.contours import ContourFinder
from sfg_stream.stages.cues import CueBank
from sfg_stream.stages.ingest import Ingest
from sfg_stream.stages.sampler import Sampler


class Labeler:
    """Labels the frames of one stream, in order, exactly as `sfg run` would.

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
        ignore_mask: np.ndarray | Path | str | None = None,
    ) -> None:
        options = {"preset": preset, "source.stills": stills, "source.fps": fps}
        given = {key: value for key, value in options.items() if value is not None}
        self.config = load_config(config, {**(settings or {}), **given})
        name, source = next(iter(self.config.sources.items()))
        mask = str(ignore_mask) if isinstance(ignore_mask, Path) else ignore_mask
        self._ingest = Ingest(name, source)
        self._find_contours = ContourFinder(self.config, source.ignore_mask if mask is None else mask)
        self._sample = Sampler(self.config)
        self._read_cues = CueBank(self.config)
        self._aggregate = Aggregator(self.config)

    def __call__(
        self, frame: np.ndarray, *, edges: Any = None, stamp: float | Stamp | None = None, name: str = ""
    ) -> Labels:
        """`frame` is BGR or gray, and `stamp` its capture time in seconds. `edges` takes the detector's place."""
        when = stamp if stamp is None or isinstance(stamp, Stamp) else Stamp.from_seconds(stamp)
        ingested = self._ingest(Capture(frame, when, name))
        if edges is not None:
            ingested = replace(ingested, edges=to_edges(edges, ingested.header.size))
        return self._aggregate(self._read_cues(self._sample(self._find_contours(ingested))))
