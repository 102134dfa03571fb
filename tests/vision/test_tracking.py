import numpy as np
import pytest

from sfg_stream.vision.grid import bucket, near
from sfg_stream.vision.tracking import Marks, inherit, match

SIZE = (320, 240)


@pytest.mark.parametrize("seed", range(3))
def test_the_grid_finds_every_point_within_reach(seed):
    points = np.random.default_rng(seed).uniform(-1, SIZE, (1500, 2)).astype(np.float32)
    starts, order = bucket(points, *SIZE, 7.0)
    for place in points[::5]:
        found = np.concatenate([order[first:stop] for first, stop in near(starts, 7.0, *place)])
        assert set(np.flatnonzero(abs(points - place).max(axis=1) < 6.99)) <= set(found)


@pytest.mark.parametrize("count", [1, 300, 2000])
def test_samples_are_found_again_when_moved_shuffled_and_reversed(count):
    random = np.random.default_rng(count)
    positions = random.uniform(5, (315, 235), (count, 2)).astype(np.float32)
    angles, shades = random.uniform(0, 7, count), random.uniform(0, 255, (2, count)).astype(np.float32)
    normals = np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)
    order, ways = random.permutation(count), random.choice(np.float32([1, -1]), count)
    sides = np.ascontiguousarray(np.where(ways > 0, shades[:, order], shades[::-1, order]))
    now = Marks(positions[order] + np.float32([9, -4]), normals[order] * ways[:, None], sides)
    found = match(
        now, Marks(positions, normals, shades), np.zeros(count, np.float32), np.float32([[[-9, 4]]]), SIZE, 8, 7
    )
    assert np.array_equal(found.predecessors, order)
    assert np.array_equal(found.directions, ways)
    assert found.costs.max() < 1e-3


def test_the_largest_overlap_inherits_and_the_next_takes_what_is_left():
    old_groups = np.int32([0, 0, 1, 0, 0, 0, -1, 0, -1])
    assert inherit(np.int32([0, 3, 7, 9]), old_groups, np.ones(9, np.float32), 2)[0].tolist() == [1, 0, -1]
