"""Labelling a labelled set and scoring the result, as it is or with one thing changed."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from numpy.typing import NDArray

from sfg_stream.config import Config, load_config
from sfg_stream.config.plugins import with_shared_parameters
from sfg_stream.errors import InputError
from sfg_stream.labeler import Labeler
from sfg_stream.scoring.files import TRUTH_FOLDERS, Clip, LabelledSet, check_scorable
from sfg_stream.scoring.matching import Contours
from sfg_stream.scoring.tally import Score, Tally, Truth
from sfg_stream.scoring.variations import VARIATIONS, Example
from sfg_stream.stages.ingest import Ingest
from sfg_stream.vision.images import to_gray
from sfg_stream.vision.pixels import PixelConverter
from sfg_stream.vision.polylines import Polylines

# Labelling holds the GIL for part of its time, so more threads would only take memory.
_THREADS = min(4, os.cpu_count() or 1)
# A source's keys for what lies over its image, and would no longer fit once that is resized or turned.
_FIXED_TO_THE_IMAGE = ("ignore_mask", "objects", "depth", "right", "side_by_side", "calibration")

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Trial:
    """One row of a table: settings laid over the user's, and a change to the images."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    vary: Callable[[Example], Example] | None = None


def ablations(config: Config) -> list[Trial]:
    """Without each cue, then each cue alone, leaving out what would repeat a row or have no cue at all."""
    has_depth = any(source.depth or source.right or source.side_by_side for source in config.sources.values())
    cues = [cue for cue in config.cues if has_depth or cue != "depth"]
    # The detector keeps what it shares with a cue, such as the model.
    kept = {f"contours.{key}": value for key, value in with_shared_parameters(config).contours.parameters.items()}
    without = [Trial(f"without {cue}", kept | {f"cues.{cue}": False}) for cue in cues]
    alone = [Trial(f"{cue} alone", kept | {f"cues.{other}": False for other in cues if other != cue}) for cue in cues]
    return (without if len(cues) > 1 else []) + (alone if len(cues) > 2 else [])


def variations(config: Config) -> list[Trial]:
    for key in _FIXED_TO_THE_IMAGE:
        if any(getattr(source, key) for source in config.sources.values()):
            raise InputError(f"--robustness resizes and turns the images, so it can't be used with source.{key}")
    return [Trial(name, vary=vary) for name, vary in VARIATIONS.items()]


@dataclass(frozen=True)
class Evaluation:
    """`config_file` and `settings` are as `Labeler` takes them. With `video`, each set is a clip."""

    config_file: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    supplied: bool = False
    video: bool = False
    inputs: Sequence[str] = ()
    """The further folders of each set that are given with its images: any of objects, depth and right."""
    published: bool = False

    def config_for(self, clip: Clip) -> Config:
        """Raises InputError if the clip lacks an input, or has nothing to be scored by."""
        for name in self._inputs:
            if not (clip.folder / name).is_dir():
                raise InputError(f"{clip.folder} has no {name}/ folder to take the {name} from")
        config = load_config(self.config_file, self._settings(clip, {}))
        check_scorable(clip, self._truth_folders(config), self.video)
        return config

    def score(self, sets: Sequence[Clip], trial: Trial, on_image: Callable[[], object] = lambda: None) -> Score:
        """Pooled over the sets. Clips are labelled side by side, and stills are dealt out among the threads."""
        stop, hands = Event(), 1 if self.video else _THREADS

        def tally_of(number: int, hand: int) -> Tally:
            tally = Tally(self.video)
            with closing(_one_ahead(self._labelled(sets[number], number, hand, hands, trial))) as frames:
                for frame in frames:
                    tally.add_line(*frame)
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
        self, clip: Clip, number: int, first: int, step: int, trial: Trial
    ) -> Iterator[tuple[Truth, Mapping[str, Any], NDArray]]:
        """What `Tally.add_line` takes, for every `step`th image."""
        config = self.config_for(clip)
        kinds, convert = self._truth_folders(config), PixelConverter()
        # To be varied, an image and its edges have to be read before `Labeler` has them.
        ingest = Ingest(*next(iter(config.sources.items())))
        changes = {**trial.settings, "source.edges": None} if trial.vary else trial.settings
        label = Labeler(config=self.config_file, settings=self._settings(clip, changes))
        for capture in _one_ahead(clip.captures(first, step)):
            if trial.vary:
                frame = ingest(capture)
                truth, index = clip.known(Path(capture.name), frame.header.size, kinds), frame.header.seq
                edges = None if frame.edges is None else _as_contours(frame.edges.lines)
                example = trial.vary(Example(frame.image, truth, edges, index, number if self.video else index))
                if frame.header.reset:
                    label.reset()
                labels = label(example.image, edges=example.edges, stamp=capture.stamp)
                yield example.truth, labels.to_record(), to_gray(example.image)
            else:
                labels = label(capture.image, stamp=capture.stamp, name=capture.name)
                # Of two views side by side, the left is labelled.
                gray = to_gray(convert(capture.image[:, : labels.width]))
                yield clip.known(Path(capture.name), labels.size, kinds), labels.to_record(), gray

    @property
    def _inputs(self) -> list[str]:
        return [*(["edges"] if self.supplied else []), *self.inputs]

    def _truth_folders(self, config: Config) -> set[str]:
        """Regions aren't scored against the objects that they were made from, and only objects have an order's ids."""
        given = any(source.objects for source in config.sources.values())
        has_own_regions = (given or config.regions.enabled) and "objects" not in self.inputs
        applies = {"objects": has_own_regions, "order": given, "annotators": self.published}
        return {kind for kind in TRUTH_FOLDERS if applies.get(kind, True)}

    def _settings(self, clip: Clip, changes: Mapping[str, Any]) -> dict[str, Any]:
        images = clip.folder / "images" if isinstance(clip, LabelledSet) else clip.folder
        inputs = {f"source.{name}": str(clip.folder / name) for name in self._inputs}
        changed = {
            "source.uri": str(images),
            "source.edges": None,
            "source.stills": not self.video,
            **inputs,
            **changes,
        }
        # Later keys win, so a changed key has to move to the end.
        return {key: value for key, value in self.settings.items() if key not in changed} | changed


def _one_ahead(items: Iterator[_Item]) -> Generator[_Item, None, None]:
    """Each item is made in another thread while the one before it is used."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def _as_contours(lines: Polylines) -> Contours:
    return [{"points": lines.line(index), "closed": closed} for index, closed in enumerate(lines.closed.tolist())]
