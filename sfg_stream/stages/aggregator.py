"""Stage 5: votes pooled over time and along contours become labels."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sfg_stream.config import Config
from sfg_stream.messages import Evidence, Labelled, Samples, SuppliedEdges, View
from sfg_stream.messages.contours import ContourTable, OriginColumns
from sfg_stream.messages.labels import Labels
from sfg_stream.stages.following import Verdicts, follow, kept_apart
from sfg_stream.stages.memory import Memory, Recollection, Votes, recall, with_unseen
from sfg_stream.stages.metres import in_metres
from sfg_stream.stages.sampler import spacing_at
from sfg_stream.stages.stage import Stage
from sfg_stream.stages.tracks import NONE, Tracks
from sfg_stream.vision import tracking, voting
from sfg_stream.vision.continuation import borrow
from sfg_stream.vision.polylines import Polylines

_BARELY = 1e-3
_OCCLUSION_HOLD = np.float32(0.5)
_KINDS = 4
# After this many times `memory`, and these seconds, little is left of earlier votes and speeds.
_FADED, _COMING_TO_REST_SECONDS = 2.5, 0.75
_JOINED_SECONDS = 4.0
# Votes fade by time, so the same ones need not be counted in every frame.
_BETWEEN_SAME_VOTES_SECONDS = 0.25


class _Rest(NamedTuple):
    """A run of frames that are alike."""

    first_shown: int
    settled_at: float
    """In seconds: when the votes of the frames before will have faded, so that voting again changes nothing."""
    voted: int
    """The `seq` of the last frame that was voted on."""
    labels: Labels


class _State(NamedTuple):
    memory: Memory | None = None
    next_id: int = 0
    had_depth: bool = False
    rest: _Rest | None = None


class Aggregator(Stage):
    state: _State

    def __init__(self, config: Config) -> None:
        self._config = config.aggregator
        self._sampler = config.sampler
        self.state = _State()

    def __call__(self, evidence: Evidence) -> Labelled:
        view, rest, memory = evidence.samples.view, self.state.rest, self.state.memory
        now = view.header.stamp.seconds
        settled_at = now + max(_FADED * self._config.memory, _COMING_TO_REST_SECONDS)
        if rest and memory and view.repeats == rest.first_shown:
            settled_at = rest.settled_at
            # Contours that wait to be joined are given the time to.
            waiting = _JOINED_SECONDS if memory.tracks.touching[: len(rest.labels.contours)].any() else 0
            if memory.stamp.seconds >= settled_at + waiting:
                return self._repeated(view, rest, memory.waited(view.header.stamp))
            if now - memory.stamp.seconds < _BETWEEN_SAME_VOTES_SECONDS:
                return self._repeated(view, rest, memory.waited(memory.stamp))
        labels = self._voted(evidence)
        self.state = self.state._replace(rest=_Rest(view.first_shown, settled_at, view.header.seq, labels))
        return Labelled(replace(view, repeats=None), labels, evidence.samples.contours.objects)

    def _repeated(self, view: View, rest: _Rest, memory: Memory) -> Labelled:
        table = rest.labels.contours
        labels = replace(rest.labels, **vars(view.header), contours=replace(table, age=table.age + 1))
        self.state = self.state._replace(memory=memory, rest=rest._replace(labels=labels))
        return Labelled(replace(view, repeats=rest.voted), labels)

    def _voted(self, evidence: Evidence) -> Labels:
        samples, view, votes = evidence.samples, evidence.samples.view, _votes_of(evidence)
        weights, held = np.ones(len(samples), np.float32), np.zeros(len(samples), np.float32)
        marks = tracking.mark(view.gray, samples.positions, samples.normals)
        held_occlusion = held
        if earlier := self._recall(samples, marks, list(evidence.cues)):
            weights += earlier.weights
            votes = earlier.votes.toward(votes, 1 / weights)
            held = np.float32(self._config.hold) * earlier.verdicts.left
            held_occlusion = _OCCLUSION_HOLD * earlier.verdicts.occlusion

        kinds = self._classify(samples, np.array((votes.left + held, votes.occlusion + held_occlusion)), weights, held)
        pieces = _cut(samples, kinds + _KINDS * kept_apart(samples, earlier))
        mean = partial(voting.pool, weights=weights, offsets=pieces.offsets)
        means = Votes(mean(votes.cues), mean(votes.occlusion[None])[0])
        worth = self._independent_votes(samples, pieces)
        places = samples.positions, samples.tangents, samples.lengths, view.size
        cues = borrow(means.cues * worth, self._config.continuation, pieces.offsets, pieces.parents, *places)
        log_odds = Votes(cues, means.occlusion * worth)

        sides, joints = np.sign(log_odds.left + mean(held[None])[0] * worth), pieces.offsets[1:-1]
        seams = (pieces.parents[1:] == pieces.parents[:-1]) & (kinds[joints] == kinds[joints - 1])
        verdicts = Verdicts(pieces.offsets, sides, np.sign(means.occlusion), seams)
        tracks, continued, directions = follow(samples, verdicts, earlier, self.state.next_id)

        # Each sample takes on a little of its contour's verdict, to pass on if the contour breaks up.
        rows = np.repeat(np.arange(len(tracks), dtype=np.int32), np.diff(pieces.offsets))
        votes = votes.toward(means.take(rows), np.float32(self._config.consensus)).turned(directions[rows])
        marks, unseen = marks.turned(directions[rows]), np.zeros(len(rows), np.float32)
        drifts = (tracks.drifts * ~tracks.resting[:, None])[rows]
        memory = Memory(
            view.header.stamp, view.size, list(evidence.cues), marks, votes, weights, unseen, drifts, rows, tracks
        )
        if earlier:
            memory = with_unseen(memory, earlier, continued, view)
        had_depth = self.state.had_depth or view.nearness is not None
        self.state = _State(memory, self.state.next_id + int(np.count_nonzero(continued == NONE)), had_depth)
        table = self._table(evidence, pieces, log_odds.turned(directions), tracks, directions < 0)
        missing = had_depth and not view.nearness
        return Labels(**vars(view.header), contours=in_metres(table, view), depth_missing=missing)

    def _recall(self, samples: Samples, marks: tracking.Marks, cues: list[str]) -> Recollection | None:
        memory, header = self.state.memory, samples.view.header
        if header.reset or memory is None or not len(memory.weights):
            return None
        # On a live graph, the frame that carried a reset may have been lost on its way here.
        if header.stamp < memory.stamp or samples.view.size != memory.size:
            return None
        return recall(memory.with_cues(cues), samples, marks, spacing_at(self._sampler, header), self._config)

    def _classify(self, samples: Samples, votes: np.ndarray, weights: np.ndarray, held: np.ndarray) -> np.ndarray:
        """A number below `_KINDS` per sample, which changes where the owner does, and where an occlusion ends."""
        config = self._config
        cost = config.switch_cost_supplied if samples.contours.supplied else config.switch_cost
        shares = samples.lengths / np.float32(config.span)
        return voting.classify(votes, weights, held, samples.offsets, shares, samples.cuts, float(cost))

    def _independent_votes(self, samples: Samples, pieces: voting.Pieces) -> np.ndarray:
        config = self._config
        correlation = config.correlation_supplied if samples.contours.supplied else config.correlation
        return voting.independent_votes(np.add.reduceat(samples.lengths, pieces.offsets[:-1]), config.span, correlation)

    def _table(
        self, evidence: Evidence, pieces: voting.Pieces, log_odds: Votes, tracks: Tracks, backward: np.ndarray
    ) -> ContourTable:
        view, supplied = evidence.samples.view, evidence.samples.contours.supplied
        # A side that is held against the evidence is published with no confidence.
        p_left = voting.probability(tracks.sides * np.maximum(tracks.sides * log_odds.left, _BARELY))
        decided = abs(p_left - 0.5) >= self._config.min_confidence - 0.5
        lines = pieces.lines if supplied else _in_input_pixels(pieces.lines, view)
        scale = np.float32(view.header.width / view.size[0])
        return ContourTable(
            **vars(lines.reversed(backward)),
            id=tracks.ids.astype(np.uint32),
            age=tracks.ages,
            figure=(np.sign(p_left - 0.5) * decided).astype(np.int8),
            p_left=p_left,
            p_occlusion=None if evidence.occlusion is None else voting.probability(log_odds.occlusion),
            cues=dict(zip(evidence.cues, log_odds.cues, strict=True)),
            origin=_origins(supplied, pieces, backward) if supplied else None,
            advance=(tracks.advances * scale).round(1),
            velocity=(tracks.velocities * scale).round(1),
        )


def _cut(samples: Samples, labels: np.ndarray) -> voting.Pieces:
    supplied = samples.contours.supplied
    lines = supplied.lines if supplied else samples.contours.lines
    return voting.cut(lines, samples.offsets, samples.cuts, labels, share_ends=supplied is not None)


def _votes_of(evidence: Evidence) -> Votes:
    count = len(evidence.samples)
    cues = np.array(list(evidence.cues.values()), np.float32).reshape(len(evidence.cues), count)
    return Votes(cues, np.zeros(count, np.float32) if evidence.occlusion is None else evidence.occlusion)


def _in_input_pixels(lines: Polylines, view: View) -> Polylines:
    """To a tenth of a pixel: further digits would be noise, and half of a labels file."""
    lines = lines.rescaled(view.size, view.header.size)
    return replace(lines, points=lines.points.round(1))


def _origins(supplied: SuppliedEdges, pieces: voting.Pieces, backward: np.ndarray) -> OriginColumns:
    def facing(pairs: np.ndarray) -> np.ndarray:
        return np.where(backward[:, None], pairs[:, ::-1], pairs)

    regions = None if supplied.regions is None else facing(supplied.regions[pieces.parents])
    return OriginColumns([supplied.ids[parent] for parent in pieces.parents.tolist()], facing(pieces.vertices), regions)
