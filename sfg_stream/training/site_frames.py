"""Reading the frames that `sfg adapt` learns from, each with its truth."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from sfg_stream.config import load_config
from sfg_stream.config.plugins import prepare
from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import images_in, read_image
from sfg_stream.messages import Frame
from sfg_stream.messages.depth import Depth
from sfg_stream.plugin import Capture
from sfg_stream.recording.format import is_recording
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.runtime.graph import Graph
from sfg_stream.runtime.sources import captures_of
from sfg_stream.scoring import LabelledSet
from sfg_stream.stages.depth import depth_of
from sfg_stream.stages.ingest import Ingest
from sfg_stream.training import site_truth
from sfg_stream.training.models import STRIDE
from sfg_stream.training.site_truth import SiteTruth
from sfg_stream.vision.images import resize, size_of, size_within, to_bgr

_PIXELS = 140_000  # about what the network looks at
_LONGEST_SIDE = 640


@dataclass(frozen=True)
class SiteFrame:
    image: NDArray
    truth: SiteTruth


def read_frames(source: str, settings: Mapping[str, Any], most: int) -> list[SiteFrame]:
    """At most `most` frames, evenly spread. `settings` are config keys, such as where a video's depth is."""
    kept: list[SiteFrame] = []
    stride = 1
    for index, make in enumerate(tqdm(_candidates(source, settings), "reading", leave=False, disable=None)):
        if index % stride == 0:
            kept.append(make())
        if len(kept) > most:
            kept, stride = kept[::2], 2 * stride
    if not any(frame.truth.points.value.any() for frame in kept):
        raise InputError(f"{source} has nothing to learn from: no frame has true owners, or depth with steps in it")
    return kept


def _candidates(source: str, settings: Mapping[str, Any]) -> Iterator[Callable[[], SiteFrame]]:
    folder = Path(source)
    if (folder / "truth").is_dir():
        labelled = LabelledSet(folder)
        ingest = Ingest("set", next(iter(load_config(settings={"source.stills": True}).sources.values())))
        for path in labelled.images:
            yield partial(_with_contours, ingest(Capture(read_image(path))).image, labelled, path)
        return
    if (folder / "images").is_dir():
        beside = {f"source.{name}": str(folder / name) for name in ("depth", "right") if (folder / name).is_dir()}
        source, settings = str(folder / "images"), {"source.stills": True, **beside, **settings}
    masks = {path.stem: path for path in images_in(folder / "objects")} if (folder / "objects").is_dir() else {}
    for frame in _frames(source, settings):
        if frame.pictures.keys() & {"depth", "right"}:
            yield partial(_with_depth, frame, masks.get(Path(frame.header.name).stem))


def _frames(uri: str, settings: Mapping[str, Any]) -> Iterator[Frame]:
    if is_recording(uri):
        with RecordingReader(uri) as recording:
            for name in recording.sources:
                yield from (entry.frame() for entry in recording.entries(source=name))
        return
    graph = Graph(load_config(settings={**settings, "source.uri": uri}))
    ((name, section),) = graph.config.sources.items()
    if graph.live[name]:
        raise InputError("a live source never ends: record it first, with `sfg run --record`")
    with closing(prepare("source", str(section.kind), section, "source")(uri)) as source:
        captures = (capture for capture in captures_of(source) if isinstance(capture, Capture))
        yield from map(Ingest(name, section), captures)


def _reduced(image: NDArray) -> NDArray:
    sides = np.array(size_within(size_of(image), _PIXELS), float)
    width, height = (STRIDE * np.round(sides / STRIDE)).clip(2 * STRIDE, _LONGEST_SIDE).astype(int).tolist()
    return to_bgr(resize(image, (width, height)))


def _with_contours(full: NDArray, labelled: LabelledSet, path: Path) -> SiteFrame:
    image = _reduced(full)
    scale = np.divide(size_of(image), size_of(full))
    return SiteFrame(image, site_truth.from_contours(labelled.truth(path), scale, image.shape))


def _with_depth(frame: Frame, mask_file: Path | None) -> SiteFrame:
    image = _reduced(frame.image)
    fitted = partial(cv2.resize, dsize=size_of(image), interpolation=cv2.INTER_NEAREST_EXACT)
    objects = None
    if mask_file:
        colours = np.atleast_3d(fitted(read_image(mask_file))).astype(np.int64)
        codes = colours @ 65536 ** np.arange(colours.shape[2])
        objects = np.unique(np.append(codes, 0), return_inverse=True)[1][:-1].reshape(codes.shape).astype(np.uint16)
    nearness = site_truth.nearness_of(cast(Depth, depth_of(frame)))
    return SiteFrame(image, site_truth.from_nearness(image, fitted(nearness), objects))
