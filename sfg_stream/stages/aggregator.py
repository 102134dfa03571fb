"""Stage 5: votes pooled over time and along contours become labels."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sfg_stream.config import Config
from sfg_stream.messages import Evidence, Samples, SuppliedEdges, View
from sfg_stream.messages.contours import ContourTable, OriginColumns
from sfg_stream.messages.labels import Labels
from sfg_stream.stages.memory import Memory, Recollection, Votes, recall
from sfg_stream.stages.sampler import spacing_at
from sfg_stream.stages.stage import Stage
from sfg_stream.vision import tracking, voting
from sfg_stream.vision.continuation import borrow
from sfg_stream.vision.polylines import Polylines

_BARELY = 1e-3


class _State(NamedTuple):
    memory: Memory | None = None
    next_id: int = 0


class Aggregator(Stage):
    state: _State

    def __init__(self, config: Config) -> None:
        self._config = config.aggregator
        self._sampler = config.sampler
        self.state = _State()

    def __call__(self, evidence: Evidence) -> Labels:
        samples, view, votes = evidence.samples, evidence.samples.view, _votes_of(evidence)
        weights, held = np.ones(len(samples), np.float32), np.zeros(len(samples), np.float32)
        marks = tracking.mark(view.gray, samples.positions, samples.normals)
        if earlier := self._recall(samples, marks, len(votes.cues)):
            weights += earlier.weights
            votes = earlier.votes.toward(votes, 1 / weights)
            held = np.float32(self._config.hold) * earlier.sides

        pieces = self._cut(samples, votes, weights, held)
        mean = partial(voting.pool, weights=weights, offsets=pieces.offsets)
        means = Votes(mean(votes.cues), mean(votes.occlusion[None])[0])
        worth = self._independent_votes(samples, pieces)
        places = samples.positions, samples.tangents, samples.lengths, view.size
        cues = borrow(means.cues * worth, self._config.continuation, pieces.offsets, pieces.parents, *places)
        log_odds = Votes(cues, means.occlusion * worth)
        sides = np.sign(log_odds.left + mean(held[None])[0] * worth)
        ids, ages, next_id = self._identify(pieces, earlier)

        # Each sample takes on a little of its contour's verdict, to pass on if the contour breaks up.
        piece_of = np.repeat(np.arange(len(ids), dtype=np.int32), np.diff(pieces.offsets))
        votes = votes.toward(means.take(piece_of), np.float32(self._config.consensus))
        memory = Memory(view.header.stamp, view.size, marks, votes, weights, piece_of, ids, ages, sides)
        self.state = _State(memory, next_id)
        return Labels(**vars(view.header), contours=self._table(evidence, pieces, log_odds, memory))

    def _recall(self, samples: Samples, marks: tracking.Marks, cues: int) -> Recollection | None:
        memory, header = self.state.memory, samples.view.header
        if header.reset or memory is None or not len(memory.weights) or len(memory.votes.cues) != cues:
            return None
        # On a live graph, the frame that carried a reset may have been lost on its way here.
        if header.stamp < memory.stamp or samples.view.size != memory.size:
            return None
        return recall(memory, samples, marks, spacing_at(self._sampler, header), self._config)

    def _cut(self, samples: Samples, votes: Votes, weights: np.ndarray, held: np.ndarray) -> voting.Pieces:
        """Cut where the owner changes, and where an occlusion ends."""
        config, contours = self._config, samples.contours
        cost = config.switch_cost_supplied if contours.supplied else config.switch_cost
        shares, questions = samples.lengths / np.float32(config.span), np.array((votes.left + held, votes.occlusion))
        labels = voting.classify(questions, weights, held, samples.offsets, shares, samples.cuts, float(cost))
        lines = contours.supplied.lines if contours.supplied else contours.lines
        return voting.cut(lines, samples.offsets, samples.cuts, labels, share_ends=contours.supplied is not None)

    def _independent_votes(self, samples: Samples, pieces: voting.Pieces) -> np.ndarray:
        config = self._config
        correlation = config.correlation_supplied if samples.contours.supplied else config.correlation
        return voting.independent_votes(np.add.reduceat(samples.lengths, pieces.offsets[:-1]), config.span, correlation)

    def _identify(self, pieces: voting.Pieces, earlier: Recollection | None) -> tuple[np.ndarray, np.ndarray, int]:
        """Ids, ages and the next free id. A contour continues the one that most of its samples come from."""
        memory, next_id = self.state
        ids, ages = np.zeros((2, len(pieces.parents)), np.uint32)
        new = np.arange(len(ids))
        if earlier and memory:
            parents = tracking.inherit(pieces.offsets, earlier.pieces, len(memory.ids))
            ids, ages, new = memory.ids[parents], memory.ages[parents] + 1, new[parents < 0]
        ids[new], ages[new] = np.arange(next_id, next_id + len(new)) % 2**32, 0
        return ids, ages, next_id + len(new)

    def _table(self, evidence: Evidence, pieces: voting.Pieces, log_odds: Votes, memory: Memory) -> ContourTable:
        samples = evidence.samples
        supplied = samples.contours.supplied
        # A side that is held against the evidence is published with no confidence.
        p_left = _probability(memory.sides * np.maximum(memory.sides * log_odds.left, _BARELY))
        decided = abs(p_left - 0.5) >= self._config.min_confidence - 0.5
        lines = pieces.lines if supplied else _in_input_pixels(pieces.lines, samples.view)
        return ContourTable(
            **vars(lines),
            id=memory.ids,
            age=memory.ages,
            figure=(np.sign(p_left - 0.5) * decided).astype(np.int8),
            p_left=p_left,
            p_occlusion=None if evidence.occlusion is None else _probability(log_odds.occlusion),
            cues=dict(zip(evidence.cues, log_odds.cues, strict=True)),
            origin=_origins(supplied, pieces) if supplied else None,
        )


def _votes_of(evidence: Evidence) -> Votes:
    count = len(evidence.samples)
    cues = np.array(list(evidence.cues.values()), np.float32).reshape(len(evidence.cues), count)
    return Votes(cues, np.zeros(count, np.float32) if evidence.occlusion is None else evidence.occlusion)


def _in_input_pixels(lines: Polylines, view: View) -> Polylines:
    """To a tenth of a pixel: further digits would be noise, and half of a labels file."""
    lines = lines.rescaled(view.size, view.header.size)
    return replace(lines, points=lines.points.round(1))


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _origins(supplied: SuppliedEdges, pieces: voting.Pieces) -> OriginColumns:
    regions = None if supplied.regions is None else supplied.regions[pieces.parents]
    return OriginColumns([supplied.ids[parent] for parent in pieces.parents.tolist()], pieces.vertices, regions)
