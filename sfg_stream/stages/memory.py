"""What the aggregator keeps from one frame to the next."""

from dataclasses import dataclass, replace

import numpy as np

from sfg_stream.config import AggregatorConfig
from sfg_stream.messages import Samples, View
from sfg_stream.messages.header import Stamp
from sfg_stream.stages.tracks import NONE, Tracks
from sfg_stream.vision import tracking
from sfg_stream.vision.fields import read_field

_PATIENCE_SECONDS = 2.5
# A sample that is out of sight loses against one that fits as well.
_HANDICAP = np.float32(0.3)
# Costs of a match.
_SAME_PLACE, CLOSE_FIT, _LOOSE_FIT = 0.4, 0.7, 1.0
_SETTLED = 3
_AN_INSTANT = 1e-3
_MOST_UNSEEN = 2000


@dataclass(frozen=True, eq=False)
class Votes:
    """Log-odds, with a column for each sample or contour."""

    cues: np.ndarray
    """A row for each cue, positive for the left side."""
    occlusion: np.ndarray
    """That it is an occlusion at all; 0 where nothing estimates that."""

    @property
    def left(self) -> np.ndarray:
        return self.cues.sum(axis=0)

    def toward(self, other: "Votes", share: np.ndarray | np.float32) -> "Votes":
        return Votes(
            self.cues + share * (other.cues - self.cues), self.occlusion + share * (other.occlusion - self.occlusion)
        )

    def take(self, columns: np.ndarray) -> "Votes":
        return Votes(self.cues.take(columns, axis=1), self.occlusion.take(columns))

    def turned(self, directions: np.ndarray) -> "Votes":
        """For travel the other way, wherever `directions` is -1."""
        return Votes(self.cues * directions, self.occlusion)

    def followed_by(self, other: "Votes") -> "Votes":
        return Votes(np.concatenate((self.cues, other.cues), axis=1), np.concatenate((self.occlusion, other.occlusion)))


@dataclass(frozen=True, eq=False)
class Memory:
    """Evidence is held by sample rather than by contour, so that it survives splits and merges.

    The samples of the last frame come first, then those that have gone out of sight. All face the way that their
    contour was published.
    """

    stamp: Stamp
    size: tuple[int, int]
    cues: list[str]
    marks: tracking.Marks
    votes: Votes
    """Running means. A mean, unlike a sum, doesn't grow while a scene stands still."""
    weights: np.ndarray
    """How many frames each mean is worth."""
    unseen: np.ndarray
    """Seconds since each sample was last seen."""
    drifts: np.ndarray
    """(n, 2): its contour's drift when it was last seen."""
    rows: np.ndarray
    """Each sample's row in `tracks`."""
    tracks: Tracks

    def waited(self, stamp: Stamp) -> "Memory":
        """A frame later, in which nothing has changed."""
        elapsed = np.float32((stamp.nanoseconds - self.stamp.nanoseconds) / 1e9)
        tracks = replace(self.tracks, ages=self.tracks.ages + 1)
        return replace(self, stamp=stamp, unseen=self.unseen + elapsed * (self.unseen > 0), tracks=tracks)

    def with_cues(self, cues: list[str]) -> "Memory":
        """A cue that has fallen silent is forgotten at once, and one that has begun to speak has said nothing yet."""
        if cues == self.cues:
            return self
        rows, silence = dict(zip(self.cues, self.votes.cues, strict=True)), np.zeros_like(self.weights)
        votes = np.array([rows.get(cue, silence) for cue in cues], np.float32).reshape(len(cues), len(silence))
        return replace(self, cues=cues, votes=replace(self.votes, cues=votes))


@dataclass(frozen=True, eq=False)
class Recollection:
    """What the memory holds for each of this frame's samples, in their own directions."""

    memory: Memory
    elapsed: float
    matches: tracking.Matches
    votes: Votes
    weights: np.ndarray
    rows: np.ndarray
    """The sample's track, or NONE if it is new."""
    verdicts: Votes
    """As last published, with one row for all cues: from +1 to -1, fading to 0 with the evidence."""
    fresh: np.ndarray
    """1 where the sample was seen a frame ago, and else 0."""
    beneath: np.ndarray
    """The sample of the memory that had gone out of sight just where this one is, or NONE."""


def recall(
    memory: Memory, samples: Samples, marks: tracking.Marks, spacing: float, config: AggregatorConfig
) -> Recollection:
    view = samples.view
    assert view.flow is not None
    handicaps = _HANDICAP * (memory.unseen > 0)
    matches = tracking.match(marks, memory.marks, handicaps, view.flow, view.size, spacing, config.drift)
    beneath = _beneath(memory, marks, view, spacing, config.drift)
    # Where a moving edge uncovers a contour that stood still, that contour is no part of the edge.
    uncovered = (beneath.predecessors != NONE) & ~memory.tracks.resting[memory.rows[matches.predecessors]]
    uncovered &= ~memory.drifts[beneath.predecessors].any(axis=1) & (memory.weights[beneath.predecessors] > _SETTLED)
    matches = tracking.Matches._make(np.where(uncovered, a, b) for a, b in zip(beneath, matches, strict=True))
    old, directions, costs = matches
    elapsed = (view.header.stamp.nanoseconds - memory.stamp.nanoseconds) / 1e9
    found, unseen, rows = old >= 0, memory.unseen[old], memory.rows[old]
    fading = np.exp((unseen + elapsed) / -config.memory) if config.memory else np.float32(0)
    weights = found * memory.weights[old] * fading * np.exp(np.float32(-config.caution) * costs**2)
    certainty, tracks = np.minimum(weights, 1), memory.tracks
    verdicts = Votes((tracks.sides[rows] * directions * certainty)[None], tracks.occluding[rows] * certainty)
    votes, fresh = memory.votes.take(old).turned(directions), (found & (unseen == 0)).astype(np.float32)
    rows = np.where(found, rows, NONE)
    return Recollection(memory, elapsed, matches, votes, weights, rows, verdicts, fresh, beneath.predecessors)


def _beneath(memory: Memory, marks: tracking.Marks, view: View, spacing: float, drift: float) -> tracking.Matches:
    """Each sample's match among those out of sight. It is asked from their side, so that nearer ones can't hide it."""
    count, unseen = len(marks.positions), np.flatnonzero(memory.unseen)
    beneath = tracking.Matches(np.full(count, NONE, np.int32), np.ones(count, np.float32), np.zeros(count, np.float32))
    if len(unseen) and view.camera_flow is not None:
        hidden, onward = memory.marks.take(unseen), -view.camera_flow
        over, directions, costs = tracking.match(hidden, marks, beneath.costs, onward, view.size, spacing, drift)
        close = costs < _SAME_PLACE
        for column, values in zip(beneath, (unseen, directions, costs), strict=True):
            column[over[close]] = values[close]
    return beneath


def with_unseen(now: Memory, earlier: Recollection, continued: np.ndarray, view: View) -> Memory:
    """`now`, and the earlier samples that nothing has taken the place of, moved on to where they should be.

    `continued` is the earlier track of each of `now`'s, or NONE.
    """
    memory, elapsed = earlier.memory, np.float32(max(earlier.elapsed, _AN_INSTANT))
    assert view.camera_flow is not None
    lost = ~_seen_again(earlier, continued[now.rows]) & (memory.unseen + elapsed <= _PATIENCE_SECONDS)
    lost = np.flatnonzero(lost & (memory.tracks.ages[memory.rows] > 0))[: _MOST_UNSEEN + len(now.rows)]

    renumbered = np.full(len(memory.tracks) + 1, NONE, np.int32)
    renumbered[continued] = np.arange(len(continued))
    absent = np.unique(memory.rows[lost][renumbered[memory.rows[lost]] == NONE])
    renumbered[absent] = len(continued) + np.arange(len(absent))
    waiting = memory.tracks.take(absent)
    tracks, rows = now.tracks.followed_by(replace(waiting, ages=waiting.ages + 1)), renumbered[memory.rows[lost]]

    marks = memory.marks.take(lost)
    steps = memory.drifts[lost] * elapsed - read_field(view.camera_flow, marks.positions, view.size)
    return replace(
        now,
        marks=now.marks.followed_by(marks._replace(positions=marks.positions + steps)),
        votes=now.votes.followed_by(memory.votes.take(lost)),
        weights=np.concatenate((now.weights, memory.weights[lost])),
        unseen=np.concatenate((now.unseen, memory.unseen[lost] + elapsed)),
        drifts=np.concatenate((now.drifts, memory.drifts[lost])),
        rows=np.concatenate((now.rows, rows)),
        tracks=tracks,
    )


def _seen_again(earlier: Recollection, continued: np.ndarray) -> np.ndarray:
    """Which of the earlier samples have a successor. `continued` is the earlier track of each new sample's contour."""
    predecessors, _, costs = earlier.matches
    # The edge of something that passes in front fits them too, but loosely.
    successors = (predecessors >= 0) & (costs < np.where(continued == earlier.rows, _LOOSE_FIT, CLOSE_FIT))
    rows, seen = earlier.memory.rows, np.full(len(earlier.memory.rows) + 4, NONE, np.int32)
    replaced = np.concatenate((predecessors[successors], earlier.beneath[earlier.beneath != NONE]))
    seen[replaced + 2] = rows[replaced]
    # Samples fall anew in each frame, so some are passed over between two of their contour that aren't.
    two_before, before, itself, after, two_after = (seen[shift : shift + len(rows)] == rows for shift in range(5))
    return itself | ((two_before | before) & (after | two_after))
