"""The shedding policy, against a simulated graph in simulated time."""

from itertools import groupby

import numpy as np
import pytest

from sfg_stream.runtime.pacing import Pacer, Shedder

INTERVAL = 1 / 30


def simulate(stage_loads, seconds=120, seed=0):
    """`stage_loads(time, level)` gives each stage's work in frame times. Returns (seq, level, age) for each frame."""
    rng, pacer, shedder = np.random.default_rng(seed), Pacer(), Shedder()
    now, next_seq, free_at, under_way, results = 0.0, 0, {}, [], []
    while now < seconds:
        newest = int(now / INTERVAL + 1e-6)
        if newest >= next_seq and pacer.has_room(INTERVAL):
            done, next_seq = now, newest + 1
            for stage, load in enumerate(stage_loads(now, shedder.level)):
                done = free_at[stage] = max(done, free_at.get(stage, 0)) + load * INTERVAL * rng.uniform(0.9, 1.1)
            pacer.sent(newest, now)
            under_way.append((done, newest))
            results.append((newest, shedder.level, done / INTERVAL - newest))
        now = min([(newest + 1) * INTERVAL, *(done for done, _ in under_way)])
        if under_way and under_way[0][0] <= now:
            _, seq = under_way.pop(0)
            shedder.observe(seq, pacer.labelled(seq, now) / INTERVAL, now)
    return np.array(results).T


@pytest.mark.parametrize("loads", [[0.2], [0.9], [0.8, 0.8], [0.45] * 4])
def test_a_graph_that_keeps_up_sheds_nothing(loads):
    seqs, levels, _ = simulate(lambda *_: loads)
    assert not levels.any()
    assert np.all(np.diff(seqs[15:]) == 1)


def test_one_stall_sheds_nothing():
    assert not simulate(lambda time, _: [20 if 5 < time < 5.05 else 0.5])[1].any()


@pytest.mark.parametrize(("loads", "needed"), [((1.3, 0.3, 0.2), 1), ((1.5, 0.9, 0.5), 1), ((4, 2, 0.7), 2)])
def test_overload_settles_at_the_least_shedding_that_keeps_up(loads, needed):
    seqs, levels, _ = simulate(lambda _, level: [loads[level]], seconds=400)
    assert np.mean(levels == needed) > 0.98
    assert len(seqs) > 0.98 * seqs[-1]
    assert len(list(groupby(levels))) <= needed + 5


@pytest.mark.parametrize("relief", [0.4, 1.0], ids=["shedding helps", "shedding doesn't help"])
def test_full_work_returns_once_the_load_is_gone(relief):
    seqs, levels, _ = simulate(lambda time, level: [(2 if time < 60 else 0.5) * relief**level])
    assert levels[seqs * INTERVAL < 60].any()
    assert not levels[seqs * INTERVAL > 70].any()


def test_labels_are_never_more_than_three_frame_times_behind_the_work():
    rng = np.random.default_rng(1)
    for _ in range(40):
        loads = rng.uniform(0.05, rng.choice([1, 2, 8]), rng.integers(1, 5))
        *_, ages = simulate(lambda *_, loads=loads: loads, seconds=20)
        assert ages.max() <= 1.1 * loads.sum() + 3


def test_a_lost_frame_is_given_up():
    pacer = Pacer()
    pacer.sent(0, 0.0)
    pacer.labelled(0, 0.1)
    pacer.sent(1, 1.0)
    assert not pacer.overdue(1.2)
    assert pacer.overdue(2.0)
    pacer.sent(2, 2.0)
    assert pacer.labelled(2, 2.25) == 0.25
    assert len(pacer) == 0
