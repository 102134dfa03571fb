"""What regions, objects, depth and stereo cost. Each measurement yields rows of (figure, value)."""

import timeit
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import SIZES, Clip, looped
from benchmarks.targets import PRESETS, Bench, Rows
from driving import run_rate
from sfg_stream import Labeler

_ROUNDS = 3


def regions(bench: Bench) -> Rows:
    for preset in PRESETS:
        clip = Clip.make(bench.scratch, bench.textured, SIZES["854x480"], 600 if preset == "paper" else 160)
        (cost,) = _costs((clip.video, "--preset", preset), ("--regions",))
        yield f"frame rate lost to regions, `{preset}`", f"{cost:.0%}"


def depth(bench: Bench) -> Rows:
    images, depths, rights = (_panned(bench, kind) for kind in ("images", "depth", "right"))
    costs = _costs((images,), ("--depth", depths), ("--right", rights))
    yield "frame rate lost to depth, and to stereo, at 640x480", "{:.0%}, {:.0%}".format(*costs)


def objects(bench: Bench) -> Rows:
    image, random = next(looped(bench.textured, (854, 480), 1)), np.random.default_rng(0)

    def seconds(count: int) -> float:
        centres = random.integers((0, 0), (854, 480), (count, 2)).tolist()
        masks = [cv2.circle(np.zeros((480, 854), np.uint8), centre, 40, (1,), -1) > 0 for centre in centres]
        label = Labeler(stills=True)
        return min(timeit.repeat(lambda: label(image, objects=masks), number=1, repeat=6)[1:])

    yield "time for 100 supplied masks over that for 10", f"{seconds(100) / seconds(10):.1f}x"


def _costs(run: tuple[object, ...], *extras: tuple[object, ...]) -> list[float]:
    """The share of a run's frame rate that each set of extra options takes."""
    rounds = [[run_rate(*run, *extra) for extra in ((), *extras)] for _ in range(_ROUNDS)]
    plain, *others = np.median(rounds, axis=0)
    return [1 - rate / plain for rate in others]


def _panned(bench: Bench, kind: str) -> Path:
    """A folder of frames from a camera that sweeps over one Middlebury scene."""
    picture = cv2.imread(str(bench.data / "middlebury" / kind / "Art.png"), cv2.IMREAD_UNCHANGED)
    assert picture is not None
    picture = cv2.resize(picture, (760, 600), interpolation=cv2.INTER_NEAREST if kind == "depth" else cv2.INTER_CUBIC)
    folder, suffix = bench.scratch / kind, "png" if kind == "depth" else "jpg"
    folder.mkdir()
    for seq in range(120):
        x, y = (round(60 + 60 * wave(seq / 15)) for wave in (np.sin, np.cos))
        cv2.imwrite(str(folder / f"{seq:05}.{suffix}"), picture[y : y + 480, x : x + 640])
    return folder


MEASUREMENTS = (regions, depth, objects)
