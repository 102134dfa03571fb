"""Carrying each contour's id, direction and speed on from the frames before."""

import math
from typing import NamedTuple

import numpy as np

from sfg_stream.messages import Samples
from sfg_stream.stages.memory import CLOSE_FIT, Recollection
from sfg_stream.stages.tracks import NONE, SLOW, Tracks
from sfg_stream.vision import tracking
from sfg_stream.vision.advance import GROUND_REACH, ground_steps, pooled_motion
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.voting import carried_over, stretches

_SPEED_SECONDS = 0.1
_FRAMES_TO_RETURN, _DWINDLED = 90, 1.5
_JOINING_SECONDS_AT_REST, _JOINING_SECONDS = 2.0, 0.15


def kept_apart(samples: Samples, earlier: Recollection | None) -> np.ndarray:
    """A number per sample that changes where a line runs from one earlier contour into another that keeps its id.

    Junctions flicker, and each join costs an id. So before a fixed camera, two contours join only once they have
    run into each other for a while.
    """
    camera = samples.view.camera_flow
    if earlier is None or samples.contours.supplied or camera is None or camera.any():
        return np.zeros(len(samples), np.int32)
    tracks = earlier.memory.tracks
    waiting = tracks.touching < np.where(tracks.resting, _JOINING_SECONDS_AT_REST, _JOINING_SECONDS)
    fitting = earlier.matches.costs < CLOSE_FIT
    groups = np.where(waiting[earlier.rows] & fitting, earlier.rows, NONE)
    # What comes back into sight extends a neighbour that stands still, but not the edge that uncovers it.
    in_sight = fitting & (earlier.fresh > 0)
    extended = carried_over(np.where(in_sight & tracks.resting[groups], groups, NONE), ~in_sight, samples.offsets)
    return stretches(np.where(in_sight | (extended == NONE), groups, extended), samples.offsets)


class Verdicts(NamedTuple):
    """This frame's contours. Contour i is made of samples `offsets[i]:offsets[i + 1]`."""

    offsets: np.ndarray
    sides: np.ndarray
    """+1 where the owner is on the samples' left, and -1 where it is on their right."""
    occluding: np.ndarray
    seams: np.ndarray
    """Whether only `kept_apart` parts each contour from the next."""


def follow(
    samples: Samples, verdicts: Verdicts, earlier: Recollection | None, next_id: int
) -> tuple[Tracks, np.ndarray, np.ndarray]:
    """The contours as tracks, the earlier track that each continues, and -1 for each that is to be reversed."""
    offsets, sides, occluding, seams = verdicts
    count, lengths = len(sides), np.add.reduceat(samples.lengths, offsets[:-1])
    ids, parents, ages = np.zeros(count, np.int64), np.full(count, NONE, np.int64), np.zeros(count, np.uint32)
    advances, (velocities, drifts) = np.zeros(count, np.float32), np.zeros((2, count, 2), np.float32)
    rows, directions = np.full(count, NONE, np.int32), np.ones(count, np.float32)
    touching = np.zeros(count, np.float32)
    if earlier:
        old = earlier.memory.tracks
        rows, origins = _continued(offsets, lengths, earlier)
        known = rows != NONE
        ids, ages = old.ids[rows], (old.ages[rows] + 1) * known
        parents = _parents(offsets, earlier, rows, origins)
        advances, velocities, drifts = _speeds(samples, offsets, sides, earlier, origins)
        # One that moves past another is no part of it.
        seams = seams & (np.hypot(*np.diff(drifts, axis=0).T) < SLOW + np.hypot(*drifts[1:].T) / 2)
        shorter = np.flatnonzero(seams) + (lengths[1:] <= lengths[:-1])[seams]
        touching[shorter] = (old.touching[rows] * known)[shorter] + earlier.elapsed
        supplied = samples.contours.supplied
        if supplied is None or supplied.traced:
            directions = _directions(offsets, earlier, np.where(known, rows, origins))
    new = np.flatnonzero(rows == NONE)
    ids[new] = (next_id + np.arange(len(new))) % 2**32
    tracks = Tracks(ids, ages, lengths, sides * directions, occluding, advances, velocities, drifts, parents, touching)
    return tracks, rows, directions


def _continued(offsets: np.ndarray, lengths: np.ndarray, earlier: Recollection) -> tuple[np.ndarray, np.ndarray]:
    """For each contour, the track that it continues, and the one that most of it came from; or NONE."""
    tracks = earlier.memory.tracks
    claims = (1 + 2 * earlier.fresh) * np.exp(-3 * earlier.matches.costs)
    rows, origins = tracking.inherit(offsets, earlier.rows, claims, len(tracks))
    # When something narrow passes over a contour, the part that comes out again is new while the rest is in sight.
    # It takes the old id back once the rest has dwindled and gone.
    by_id, wanted = np.argsort(tracks.ids), tracks.parents[rows]
    parents = by_id[np.searchsorted(tracks.ids, wanted, sorter=by_id).clip(max=len(tracks) - 1)]
    returning = (rows != NONE) & (tracks.ids[parents] == wanted) & (_DWINDLED * tracks.lengths[parents] < lengths)
    returning = np.flatnonzero(returning & ~np.isin(parents, rows))
    returning = returning[np.unique(parents[returning], return_index=True)[1]]
    rows[returning] = parents[returning]
    return rows, origins


def _parents(offsets: np.ndarray, earlier: Recollection, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """The id of an older contour that each has broken away from, or whose place it is taking; or NONE."""
    old, known = earlier.memory.tracks, rows != NONE
    ages = old.ages[rows] * known
    uncovered = np.where(earlier.beneath != NONE, earlier.memory.rows[earlier.beneath], NONE)
    _, beneath = tracking.inherit(offsets, uncovered, earlier.fresh + 1, len(old))
    parents = np.where(known, old.parents[rows], np.where(origins != NONE, old.ids[origins], NONE))
    parents = np.where((beneath != NONE) & (old.ages[beneath] > ages) & old.resting[rows], old.ids[beneath], parents)
    return np.where(ages < _FRAMES_TO_RETURN, parents, NONE)


def _directions(offsets: np.ndarray, earlier: Recollection, rows: np.ndarray) -> np.ndarray:
    """As most of the samples that came from the contour's own track say. The others only break a tie."""
    own = earlier.rows == np.repeat(rows, np.diff(offsets))
    votes = earlier.matches.directions * np.exp(-earlier.matches.costs) * (own + 1e-3 * (earlier.rows != NONE))
    return np.where(np.add.reduceat(votes, offsets[:-1]) < 0, np.float32(-1), np.float32(1))


def _speeds(
    samples: Samples, offsets: np.ndarray, sides: np.ndarray, earlier: Recollection, origins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Tracks.advances`, `velocities` and `drifts`, from each sample's step away from its predecessor."""
    view, positions, old = samples.view, samples.positions, earlier.memory.tracks
    assert view.flow is not None and view.camera_flow is not None and view.previous is not None
    outward = samples.normals * np.repeat(-sides, np.diff(offsets))[:, None]
    beside = positions + np.float32(GROUND_REACH) * outward
    own, camera = (read_field(flow, beside, view.size) for flow in (view.flow, view.camera_flow))
    ground = ground_steps(view.gray, view.previous, positions, outward, own, camera)
    shifts = positions - earlier.memory.marks.positions.take(earlier.matches.predecessors, axis=0)
    weights = earlier.fresh * np.exp(-earlier.matches.costs)
    advances, velocities = pooled_motion(outward, shifts + ground, weights, offsets)
    _, drifts = pooled_motion(outward, shifts + camera, weights, offsets)

    rate = np.float32(1 / earlier.elapsed if earlier.elapsed else 0)
    # A young track's speed is a plain mean, so that it doesn't start from rest.
    share = np.maximum(1 - math.exp(-earlier.elapsed / _SPEED_SECONDS), 1 / (old.ages[origins] + np.float32(1)))
    share = (share * (np.add.reduceat(weights, offsets[:-1]) > 0)).astype(np.float32)
    kept = (1 - share) * (origins != NONE)
    return (
        kept * old.advances[origins] + share * rate * advances,
        kept[:, None] * old.velocities[origins] + share[:, None] * rate * velocities,
        kept[:, None] * old.drifts[origins] + share[:, None] * rate * drifts,
    )
