"""Labelling a labelled set and scoring the result, as it is or with one thing changed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from numpy.typing import NDArray

from sfg_stream.config import Config, load_config
from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import read_image
from sfg_stream.labeler import Labeler
from sfg_stream.plugin import Capture
from sfg_stream.scoring.files import LabelledSet
from sfg_stream.scoring.matching import Contours
from sfg_stream.scoring.tally import Score, Tally
from sfg_stream.scoring.variations import VARIATIONS, Example
from sfg_stream.stages.ingest import Ingest
from sfg_stream.vision.images import to_gray
from sfg_stream.vision.polylines import Polylines

# Scoring holds the GIL for much of its time, so more threads would only take memory.
_THREADS = min(4, os.cpu_count() or 1)


@dataclass(frozen=True)
class Trial:
    """One row of a table: settings laid over the user's, and a change to the images."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    vary: Callable[[Example], Example] | None = None


def ablations(config: Config) -> list[Trial]:
    """Without each cue, then each cue alone, leaving out what would repeat a row or have no cue at all."""
    cues = list(config.cues)
    without = [Trial(f"without {cue}", {f"cues.{cue}": False}) for cue in cues]
    alone = [Trial(f"{cue} alone", {f"cues.{other}": False for other in cues if other != cue}) for cue in cues]
    return (without if len(cues) > 1 else []) + (alone if len(cues) > 2 else [])


def variations(config: Config) -> list[Trial]:
    if any(source.ignore_mask for source in config.sources.values()):
        raise InputError("--robustness resizes and turns the images, so it can't be used with an ignore mask")
    return [Trial(name, vary=vary) for name, vary in VARIATIONS.items()]


@dataclass(frozen=True)
class Evaluation:
    """`config_file` and `settings` are as `Labeler` takes them. With `video`, each set is a clip."""

    config_file: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    supplied: bool = False
    video: bool = False

    def score(self, sets: Sequence[LabelledSet], trial: Trial, on_image: Callable[[], object] = lambda: None) -> Score:
        """Pooled over the sets. Clips are labelled side by side, and stills are dealt out among the threads."""
        stop, hands = Event(), 1 if self.video else _THREADS

        def tally_of(number: int, hand: int) -> Tally:
            tally, indices = Tally(self.video), range(hand, len(sets[number].images), hands)
            for frame in self._labelled(sets[number], number, indices, trial):
                tally.add(*frame)
                on_image()
                if stop.is_set():
                    break
            return tally

        total, pool = Tally(), ThreadPoolExecutor(_THREADS)
        try:
            jobs = [pool.submit(tally_of, number, hand) for number in range(len(sets)) for hand in range(hands)]
            while jobs:
                total.merge(jobs.pop(0).result())
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
        return total.score()

    def _labelled(
        self, labelled: LabelledSet, number: int, indices: range, trial: Trial
    ) -> Iterator[tuple[Contours, Contours, NDArray]]:
        """What `Tally.add` takes, for each of these images."""
        label = Labeler(config=self.config_file, settings=self._settings(trial.settings, edges=None))
        ingest = self._ingest(labelled)
        for index in indices:
            path = labelled.images[index]
            frame = ingest(Capture(read_image(path), name=path.name, seq=index))
            edges = None if frame.edges is None else _as_contours(frame.edges.lines)
            example = Example(frame.image, labelled.truth(path), edges, index, number if self.video else index)
            example = trial.vary(example) if trial.vary else example
            if frame.header.reset:
                label.reset()
            labels = label(example.image, edges=example.edges, name=path.name)
            yield example.truth, labels.to_record()["contours"], to_gray(example.image)

    def _ingest(self, labelled: LabelledSet) -> Ingest:
        """Reads the images and their edges as a run does, so that they can be varied before `Labeler` has them."""
        edges = str(labelled.folder / "edges") if self.supplied else None
        config = load_config(self.config_file, self._settings({}, edges))
        return Ingest(*next(iter(config.sources.items())))

    def _settings(self, changes: Mapping[str, Any], edges: str | None) -> dict[str, Any]:
        changed = {**changes, "source.edges": edges, "source.stills": not self.video}
        # Later keys win, so a changed key has to move to the end.
        return {key: value for key, value in self.settings.items() if key not in changed} | changed


def _as_contours(lines: Polylines) -> Contours:
    return [{"points": lines.line(index), "closed": closed} for index, closed in enumerate(lines.closed.tolist())]
