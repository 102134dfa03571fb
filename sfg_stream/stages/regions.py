"""Stage 6, on request: contours become regions, with ids and an order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sfg_stream.config import Config
from sfg_stream.messages import Labelled, Placed, View
from sfg_stream.messages.contours import ContourTable
from sfg_stream.messages.labels import Labels
from sfg_stream.messages.regions import OrderTable, RegionTable
from sfg_stream.stages.metres import distances_of
from sfg_stream.stages.ordering import Pairs, order
from sfg_stream.stages.region_memory import RegionMemory, remember
from sfg_stream.stages.stage import Stage
from sfg_stream.stages.surfaces import SPARSE, UNJUDGED, Boundaries, find_surfaces
from sfg_stream.vision.filling import areas_of
from sfg_stream.vision.images import size_of, size_within
from sfg_stream.vision.layers import layers_of
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.rejoining import rejoined
from sfg_stream.vision.rings import Arcs, arcs_of, rings_of, thinned
from sfg_stream.vision.tracing import smooth

# One of the user's objects is seldom paint on another, though it may look so. Where there is depth, that decides.
_OBJECTS_ARE_DISTINCT = 0.8


class _State(NamedTuple):
    found: RegionMemory | None = None
    next_id: int = 1
    object_ages: dict[int, int] = {}  # noqa: RUF012 (never written into)
    first_shown: int = -1
    labels: Labels | None = None


class _Regions(NamedTuple):
    picture: np.ndarray
    """Numbers them from 1."""
    borders: Arcs
    outlines: Arcs
    ids: np.ndarray
    ages: np.ndarray
    reach: float
    """How far a border may lie from its contour."""


class RegionFinder(Stage):
    state: _State

    def __init__(self, config: Config) -> None:
        self._config = config.regions
        self.state = _State()

    def __call__(self, labelled: Labelled) -> Labelled:
        view, labels = labelled.view, labelled.labels
        if not (self._config.enabled or labelled.objects):
            return labelled
        is_repeat = view.repeats == self.state.first_shown
        labels = self._repeated(labels) if is_repeat else self._with_regions(labelled)
        self.state = self.state._replace(first_shown=view.first_shown, labels=labels)
        return replace(labelled, labels=labels)

    def _repeated(self, labels: Labels) -> Labels:
        memory, earlier = self.state.found, self.state.labels
        assert memory and earlier and earlier.regions is not None
        self.state = self.state._replace(found=memory.waited(labels.stamp.seconds))
        return replace(labels, regions=replace(earlier.regions, age=earlier.regions.age + 1), order=earlier.order)

    def _with_regions(self, labelled: Labelled) -> Labels:
        view, labels = labelled.view, labelled.labels
        if labels.reset:
            self.state = _State(next_id=self.state.next_id)
        regions = self._supplied(labelled.objects) if labelled.objects else self._found(view, labels.contours)
        distinct = _OBJECTS_ARE_DISTINCT if labelled.objects and not view.nearness else 0.0
        pairs = order(regions.picture, regions.borders, labels.contours, labels.size, regions.reach, distinct)
        scale = labels.width / regions.picture.shape[1]
        columns = (
            column.astype(np.float32) for column in (pairs.p, pairs.p_occlusion, (pairs.lengths * scale).round(1))
        )
        ordered = OrderTable(regions.ids[pairs.fronts], regions.ids[pairs.behinds], *columns)
        distance = distances_of(regions.picture, len(regions.ids), view)
        table = replace(_table(regions, pairs, labels.size), distance=distance)
        if labelled.objects:
            table, ordered = table[np.argsort(table.id)], ordered[np.lexsort((ordered.behind, ordered.front))]
        return replace(labels, regions=table, order=ordered)

    def _found(self, view: View, contours: ContourTable) -> _Regions:
        memory, next_id = self.state.found, self.state.next_id
        width, height = size_within(view.size, self._config.pixels)
        fits = memory and memory.shown.shape == ((height + 1) // 2, (width + 1) // 2)
        earlier = memory.moved(view) if memory and fits and view.flow is not None else None
        strengths = np.full(len(contours), UNJUDGED) if contours.p_occlusion is None else contours.p_occlusion
        lines = contours.clipped(view.header.size, 2).rescaled(view.header.size, view.size)
        surfaces = find_surfaces(view, Boundaries(lines, strengths, 2 * contours.p_left - 1), self._config, earlier)
        picture = 1 + (rejoined(surfaces, view.nearness.values) if view.nearness else surfaces)
        count = int(picture.max())
        memory = remember(np.ascontiguousarray(picture[SPARSE]), count, view.header.stamp.seconds, earlier, next_id)
        self.state = _State(memory, max(next_id, int(memory.ids.max()) + 1))
        arcs = arcs_of(picture)
        arcs = arcs._replace(lines=thinned(smooth(arcs.lines, 3), 3))
        return _Regions(picture, arcs, arcs, memory.ids[:count].copy(), memory.ages[:count].copy(), reach=2.0)

    def _supplied(self, objects: Placed) -> _Regions:
        ages = {number: self.state.object_ages.get(number, -1) + 1 for number in objects.ids.tolist()}
        self.state = _State(None, self.state.next_id, ages)
        borders = arcs_of(objects.picture)
        outlines = arcs_of(objects.picture * ~objects.bridges) if objects.bridges.any() else borders
        outlines = outlines._replace(lines=thinned(outlines.lines, 1))
        return _Regions(objects.picture, borders, outlines, objects.ids, np.fromiter(ages.values(), np.uint32), 1.0)


def _table(regions: _Regions, pairs: Pairs, size: tuple[int, int]) -> RegionTable:
    count = len(regions.ids)
    rings, ring_offsets = rings_of(regions.outlines, count)
    points = rings.rescaled(size_of(regions.picture), size).points.round(1)
    rings = Polylines(points.clip(-0.5, np.array(size, np.float32) - 0.5), rings.offsets, rings.closed)
    owner = np.repeat(np.arange(count), np.diff(ring_offsets))
    boxes, present = np.zeros((count, 4), np.int32), np.unique(owner)
    for corner, extreme in enumerate((np.minimum, np.maximum)):
        bounds = extreme.reduceat(rings.points, rings.offsets[ring_offsets[present]])
        boxes[present, 2 * corner : 2 * corner + 2] = np.ceil(bounds)

    hidden = np.concatenate((pairs.behinds, pairs.fronts))
    chances = np.concatenate((pairs.p_occlusion * pairs.p, pairs.p_occlusion * (1 - pairs.p)))
    # Neighbours are often parts of one thing, so their chances don't add up.
    covered = np.zeros(count, np.float32)
    np.maximum.at(covered, hidden, chances)
    steps = pairs.p_occlusion >= 0.5
    weights = (pairs.p_occlusion * (2 * pairs.p - 1) * np.sqrt(pairs.lengths))[steps]
    layers = layers_of(count, pairs.fronts[steps], pairs.behinds[steps], weights)
    # Nothing shows of an object that was listed twice, or that others hide altogether.
    shows = np.diff(ring_offsets) > 0
    covered[~shows], layers[~shows] = 1, layers.max(initial=0) + 1
    return RegionTable(
        size=size,
        id=regions.ids,
        age=regions.ages,
        layer=layers,
        covered=covered,
        area=np.bincount(owner, areas_of(rings), count).round().clip(0).astype(np.int32),
        box=boxes,
        rings=rings,
        ring_offsets=ring_offsets,
    )
