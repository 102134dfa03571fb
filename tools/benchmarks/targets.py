"""The headline figures. Each measurement yields rows of (figure, value)."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import harmonic_mean, median

import cv2
import numpy as np
import psutil

import plain_loop
from benchmarks.footage import SIZES, Clip, looped
from benchmarks.interfaces import ros_figures
from driving import free_endpoint, rate_of, run_rate, seconds_for, started, viewed_rate
from sfg_stream import FrameSender, Labeler, subscribe
from sfg_stream.config import ContoursConfig
from sfg_stream.vision.anisotropy import Analysis
from sfg_stream.vision.anisotropy_kernel import band_powers
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample

Rows = Iterator[tuple[str, str]]
PRESETS = ("paper", "default")


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path

    @property
    def cars(self) -> Path:
        return self.data / "videos" / "cars.mp4"

    @property
    def textured(self) -> Path:
        return self.data / "davis" / "goat" / "images"

    @property
    def clips(self) -> list[Path]:
        return sorted((self.data / "davis").glob("*/images"))


def plain_rate(*arguments: object) -> float:
    # It runs as its users would run it, with OpenCV's own threads.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("THREADS_NUM")}
    return float(subprocess.check_output([sys.executable, plain_loop.__file__, *map(str, arguments)], env=environment))


def typical(measure: Callable[[], float]) -> float:
    return median(measure() for _ in range(3))


def kernel(bench: Bench) -> Rows:
    gray = cv2.cvtColor(next(looped(bench.textured, (854, 480), 1)), cv2.COLOR_BGR2GRAY)
    angles = np.linspace(0, 100, 16_000)
    spiral = (427, 240) + (100 + angles)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    places, pixels = sample(Polylines.of([spiral]), 8, 3), gray.astype("f4")
    ours = min(timeit.repeat(lambda: band_powers(gray, places.positions, places.tangents, Analysis()), number=1))
    theirs = min(timeit.repeat(lambda: plain_loop.log_odds_of_left(pixels, spiral), number=1))
    ours, theirs = 1e6 * ours / len(places.positions), 1e6 * theirs / (len(spiral) / plain_loop.SPACING)
    yield "SA kernel against a warpAffine and its dfts", f"{theirs / ours:.0f}x ({ours:.2f} and {theirs:.1f} µs a pair)"


def davis(bench: Bench) -> Rows:
    plain = harmonic_mean(map(plain_rate, bench.clips))
    reduced = harmonic_mean(plain_rate(clip, "--pixels", ContoursConfig().max_pixels) for clip in bench.clips)
    yield "plain loop on DAVIS, and at our working size", f"{plain:.1f} and {reduced:.1f} fps"
    for options in ("paper", "classic", "default", "default --regions", "accurate"):
        rate = harmonic_mean(run_rate(clip, "--preset", *options.split()) for clip in bench.clips)
        yield f"`{options}` on DAVIS against both", f"{rate / plain:.1f}x and {rate / reduced:.1f}x ({rate:.1f} fps)"


def overhead(bench: Bench) -> Rows:
    floor = typical(lambda: plain_rate(bench.cars, "--edges-only"))
    rate = typical(lambda: run_rate(bench.cars, "--preset", "paper"))
    yield (
        "`paper` graph on cars.mp4 against edge detection alone",
        f"{rate / floor:.2f} ({rate:.0f} of {floor:.0f} fps)",
    )


def full_hd(bench: Bench) -> Rows:
    clip = Clip.make(bench.scratch, bench.textured, SIZES["1080p"])
    yield "`default` graph at 1080p, textured", f"{run_rate(clip.video):.0f} fps"


def latency(bench: Bench) -> Rows:
    for preset in PRESETS:
        inlet, outlet = free_endpoint(), free_endpoint()
        frames = looped(bench.textured, (640, 480), 660)
        options = "--preset", preset, "--publish", outlet, "--wait-for", 1
        with started("run", inlet.replace("tcp", "push"), *options):
            threading.Thread(target=film, args=(inlet, frames, 30), daemon=True).start()
            delays = [
                time.time() - labels.stamp.seconds for labels in subscribe(outlet, timeout=60) if labels.seq >= 60
            ]
        middle, slow = 1000 * np.percentile(delays, (50, 99))
        yield (
            f"capture to subscriber, `{preset}`, VGA at 30 fps",
            f"median {middle:.1f} ms, 99th percentile {slow:.1f} ms, {len(delays)} of 600 frames",
        )


def film(endpoint: str, frames: Iterator[np.ndarray], rate: float) -> None:
    with FrameSender(endpoint) as sender:
        start = time.monotonic()
        for index, image in enumerate(frames):
            time.sleep(max(start + index / rate - time.monotonic(), 0))
            sender.send(image)
        sender.end()


def hop(bench: Bench) -> Rows:
    rounds = [ros_figures(bench.cars, "paper", frames=2, hops=300)["hop"] for _ in range(5)]
    ours, least, theirs = (
        median(hops[way]["median_ms"] for hops in rounds) for way in ("bus", "bus, one pixel", "rclpy")
    )
    yield "one hop of a VGA frame against rclpy", f"{theirs / ours:.1f}x lower ({ours:.2f} and {theirs:.2f} ms)"
    yield "one hop of a one-pixel frame", f"{least:.2f} ms"


def outputs(bench: Bench) -> Rows:
    for preset in PRESETS:
        clip = Clip.make(bench.scratch, bench.textured, SIZES["854x480"], 1500 if preset == "paper" else 600)
        run = clip.video, "--preset", preset
        rounds = [(run_rate(*run), run_rate(*run, "--out", clip.folder / "out"), viewed_rate(*run)) for _ in range(3)]
        plain, written, viewed = np.median(rounds, axis=0)
        yield (
            f"cost of `--out`, and of an open viewer, `{preset}`",
            f"{1 - written / plain:.0%}, {1 - viewed / plain:.0%}",
        )


def start_up(bench: Bench) -> Rows:
    for preset in PRESETS:
        with tempfile.TemporaryDirectory(dir=bench.scratch) as cache:
            first, *warm = (_first_label(bench.cars, preset, cache) for _ in range(4))
        yield f"command to first label, `{preset}`", f"{median(warm):.2f} s warm, {first:.1f} s on the very first run"
    yield "`sfg --help`", f"{typical(lambda: seconds_for('--help')):.2f} s"
    importing = [sys.executable, "-c", "from sfg_stream import subscribe"]
    yield (
        "importing `subscribe`",
        f"{typical(lambda: timeit.timeit(lambda: subprocess.run(importing), number=1)):.2f} s",
    )


def _first_label(video: Path, preset: str, cache: str) -> float:
    endpoint = free_endpoint()
    options, environment = ("--preset", preset, "--publish", endpoint), os.environ | {"NUMBA_CACHE_DIR": cache}
    with subscribe(endpoint, timeout=120) as stream:
        start = time.perf_counter()
        with started("run", video, *options, "--wait-for", 1, env=environment):
            next(stream)
            seconds = time.perf_counter() - start
            # Going on a little fills the cache with the kernels that only later frames need.
            next(stream)
    return seconds


def idle(bench: Bench) -> Rows:
    inlet, outlet = free_endpoint(), free_endpoint()
    with started("run", inlet.replace("tcp", "push"), "--publish", outlet, "--wait-for", 1) as run:
        stream = subscribe(outlet, timeout=60)
        with FrameSender(inlet) as sender:
            sender.send(next(looped(bench.textured, (640, 480), 1)))
        next(stream)
        yield "an idle graph with a subscriber", f"{psutil.Process(run.pid).cpu_percent(10):.1f}% of a core"


def memory(bench: Bench) -> Rows:
    short, long = (Clip.make(bench.scratch, bench.textured, SIZES["854x480"], count) for count in (1000, 10_000))
    for preset in PRESETS:
        peaks = [_peak_megabytes(clip.video, "--preset", preset, "--out", os.devnull) for clip in (short, long)]
        yield f"peak memory over 1,000 and 10,000 frames, `{preset}`", "{:.0f} and {:.0f} MB".format(*peaks)


def _peak_megabytes(*arguments: object) -> float:
    peak = 0
    with started("run", *arguments) as run:
        process = psutil.Process(run.pid)
        while run.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        rate_of(run)
    return peak / 1e6


def contours(bench: Bench) -> Rows:
    image, random = next(looped(bench.textured, (854, 480), 1)), np.random.default_rng(0)

    def seconds(count: int) -> float:
        lines = list(random.uniform((0, 0), (854, 480), (count, 1, 2)) + random.normal(0, 4, (count, 8, 2)).cumsum(1))
        label = Labeler("paper")
        return min(timeit.repeat(lambda: label(image, edges=lines), number=1, repeat=6)[1:])

    yield "time for 10,000 supplied contours over that for 1,000", f"{seconds(10_000) / seconds(1000):.1f}x"


MEASUREMENTS = (kernel, davis, overhead, full_hd, latency, hop, outputs, start_up, idle, memory, contours)
