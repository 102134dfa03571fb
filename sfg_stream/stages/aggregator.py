"""Stage 5: votes pooled over time and along contours become labels."""

from dataclasses import replace

import numpy as np

from sfg_stream.config import Config
from sfg_stream.messages import Evidence, Samples, SuppliedEdges, View
from sfg_stream.messages.contours import ContourTable, OriginColumns
from sfg_stream.messages.labels import Labels
from sfg_stream.stages.memory import Memory, Recollection, recall
from sfg_stream.stages.sampler import spacing_at
from sfg_stream.vision import tracking, voting
from sfg_stream.vision.continuation import borrow
from sfg_stream.vision.polylines import Polylines

_BARELY = 1e-3


class Aggregator:
    def __init__(self, config: Config) -> None:
        self._config = config.aggregator
        self._sampler = config.sampler
        self._memory: Memory | None = None
        self._next_id = 0

    def __call__(self, evidence: Evidence) -> Labels:
        samples, sided = evidence.samples, len(evidence.cues)
        view = samples.view
        # One row per cue, then one for occlusion if anything estimates it.
        rows = [*evidence.cues.values(), *([] if evidence.occlusion is None else [evidence.occlusion])]
        votes = np.array(rows, np.float32).reshape(len(rows), len(samples))
        weights = np.ones(len(samples), np.float32)
        held = np.zeros(len(samples), np.float32)
        marks = tracking.mark(view.gray, samples.positions, samples.normals)

        earlier = self._recall(samples, marks, len(votes), sided)
        if earlier:
            weights += earlier.weights
            votes = earlier.evidence + (votes - earlier.evidence) / weights
            held = np.float32(self._config.hold) * earlier.sides

        pieces = self._cut(samples, np.array((votes[:sided].sum(axis=0) + held, *votes[sided:])), weights, held)
        means, piece_of = voting.pool(np.concatenate((votes, held[None])), weights, pieces.offsets)
        log_odds = self._log_odds(samples, pieces, means, sided)
        sides = np.sign(log_odds[:sided].sum(axis=0) + log_odds[-1])
        ids, ages = self._identify(pieces, earlier)

        # Each sample takes on a little of its contour's verdict, to pass on if the contour breaks up.
        votes += np.float32(self._config.consensus) * (means[:-1].take(piece_of, axis=1) - votes)
        self._memory = Memory(view.header.stamp, view.size, marks, votes, weights, piece_of, ids, ages, sides)
        return Labels(**vars(view.header), contours=self._table(evidence, pieces, log_odds, self._memory))

    def _recall(self, samples: Samples, marks: tracking.Marks, channels: int, sided: int) -> Recollection | None:
        memory, header = self._memory, samples.view.header
        if header.reset or memory is None or not len(memory.weights) or len(memory.evidence) != channels:
            return None
        # On a live graph, the frame that carried a reset may have been lost on its way here.
        if header.stamp < memory.stamp or samples.view.size != memory.size:
            return None
        return recall(memory, samples, marks, sided, spacing_at(self._sampler, header), self._config)

    def _cut(self, samples: Samples, votes: np.ndarray, weights: np.ndarray, held: np.ndarray) -> voting.Pieces:
        """Cut where the owner changes, and where an occlusion ends."""
        config, contours = self._config, samples.contours
        cost = config.switch_cost_supplied if contours.supplied else config.switch_cost
        shares = samples.lengths / np.float32(config.span)
        labels = voting.classify(votes, weights, held, samples.offsets, shares, samples.cuts, float(cost))
        lines = contours.supplied.lines if contours.supplied else contours.lines
        return voting.cut(lines, samples.offsets, samples.cuts, labels, share_ends=contours.supplied is not None)

    def _log_odds(self, samples: Samples, pieces: voting.Pieces, means: np.ndarray, sided: int) -> np.ndarray:
        config = self._config
        lengths = np.add.reduceat(samples.lengths, pieces.offsets[:-1])
        correlation = config.correlation_supplied if samples.contours.supplied else config.correlation
        log_odds = means * voting.independent_votes(lengths, config.span, correlation)
        places = samples.positions, samples.tangents, samples.lengths, samples.view.size
        log_odds[:sided] = borrow(log_odds[:sided], config.continuation, pieces.offsets, pieces.parents, *places)
        return log_odds

    def _identify(self, pieces: voting.Pieces, earlier: Recollection | None) -> tuple[np.ndarray, np.ndarray]:
        """Ids and ages. A contour continues the one that most of its samples come from, unless a larger part does."""
        ids, ages = np.zeros((2, len(pieces.parents)), np.uint32)
        new = np.arange(len(ids))
        if earlier and (memory := self._memory):
            parents = tracking.inherit(pieces.offsets, earlier.pieces, len(memory.ids))
            ids, ages, new = memory.ids[parents], memory.ages[parents] + 1, new[parents < 0]
        ids[new], ages[new] = np.arange(self._next_id, self._next_id + len(new)) % 2**32, 0
        self._next_id += len(new)
        return ids, ages

    def _table(self, evidence: Evidence, pieces: voting.Pieces, log_odds: np.ndarray, memory: Memory) -> ContourTable:
        config, samples, sided = self._config, evidence.samples, len(evidence.cues)
        supplied = samples.contours.supplied
        # A side that is held against the evidence is published with no confidence.
        p_left = _probability(memory.sides * np.maximum(memory.sides * log_odds[:sided].sum(axis=0), _BARELY))
        decided = abs(p_left - 0.5) >= config.min_confidence - 0.5
        lines = pieces.lines if supplied else _in_input_pixels(pieces.lines, samples.view)
        return ContourTable(
            **vars(lines),
            id=memory.ids,
            age=memory.ages,
            figure=(np.sign(p_left - 0.5) * decided).astype(np.int8),
            p_left=p_left,
            p_occlusion=None if evidence.occlusion is None else _probability(log_odds[sided]),
            cues=dict(zip(evidence.cues, log_odds[:sided], strict=True)),
            origin=_origins(supplied, pieces) if supplied else None,
        )


def _in_input_pixels(lines: Polylines, view: View) -> Polylines:
    """To a tenth of a pixel: further digits would be noise, and half of a labels file."""
    lines = lines.rescaled(view.size, view.header.size)
    return replace(lines, points=lines.points.round(1))


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _origins(supplied: SuppliedEdges, pieces: voting.Pieces) -> OriginColumns:
    regions = None if supplied.regions is None else supplied.regions[pieces.parents]
    return OriginColumns([supplied.ids[parent] for parent in pieces.parents.tolist()], pieces.vertices, regions)
