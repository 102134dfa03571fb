"""What a camera costs that doesn't move. Each measurement yields rows of (figure, value)."""

import json
import threading
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.footage import SIZES, looped
from benchmarks.targets import Bench, Rows, film
from driving import free_endpoint, started, stderr_at_exit
from sfg_stream import Labeler, subscribe
from sfg_stream.config import load_config
from sfg_stream.runtime.launcher import launch

_NOISE = 3.0  # gray levels
_CAMERAS, _RATE, _SECONDS = 8, 15, 12
# The cameras come on one after another, and the frames in which kernels are loaded don't count.
_APART_SECONDS, _STARTING = 0.41, 45


def processor_time(bench: Bench) -> Rows:
    _graph_seconds(bench.clips[0])  # loads the kernels
    moving = np.mean([_graph_seconds(clip) for clip in bench.clips])
    yield "processor time a frame in the graph, DAVIS", f"{1000 * moving:.1f} ms"
    for name in ("bottles.mp4", "cars.mp4"):
        seconds = _graph_seconds(bench.data / "videos" / name)
        yield f"the same on {name}, against DAVIS", f"{seconds / moving:.2f} ({1000 * seconds:.1f} ms)"

    moving = np.mean([_labeler_seconds(list(looped(clip, SIZES["854x480"], 40))) for clip in bench.clips])
    still = _labeler_seconds(list(islice(cycle(_noisy(next(looped(bench.textured, SIZES["854x480"], 1)))), 600)))
    yield (
        "processor time in `Labeler` for an unchanged frame with noise, against DAVIS",
        f"{still / moving:.2f} ({1000 * still:.1f} and {1000 * moving:.1f} ms)",
    )


def _graph_seconds(source: Path) -> float:
    """With decoding."""
    start = time.process_time()
    (ingest,) = launch(load_config(settings={"source.uri": str(source)})).of_kind("ingest")
    return (time.process_time() - start) / ingest.frames


def _labeler_seconds(images: list[np.ndarray]) -> float:
    label, start = Labeler(), time.process_time()
    for image in images:
        label(image)
    return (time.process_time() - start) / len(images)


def eight_cameras(bench: Bench) -> Rows:
    """The senders share the cores."""
    bottles, cars = (_vga(bench.data / "videos" / name) for name in ("bottles.mp4", "cars.mp4"))
    scenes = {
        "of still scenes with noise": [_noisy(next(looped(clip, (640, 480), 1))) for clip in bench.clips],
        "on stretches of bottles.mp4": [_from(bottles, number) for number in range(_CAMERAS)],
        "half of them on cars.mp4": [_from((bottles, cars)[number % 2], number) for number in range(_CAMERAS)],
    }
    for name, films in scenes.items():
        yield f"{_CAMERAS} fixed VGA cameras at {_RATE} fps, {name}", _watched(films)


def _watched(films: list[list[np.ndarray]]) -> str:
    count, outlet = _RATE * _SECONDS, free_endpoint()
    inlets = {f"camera{number}": free_endpoint() for number in range(len(films))}
    sources = json.dumps({name: inlet.replace("tcp", "push") for name, inlet in inlets.items()})
    with started("run", "--set", f"sources={sources}", "--publish", outlet, "--wait-for", 1) as run:
        stream, process, peak = subscribe(outlet, timeout=120, backlog=True), psutil.Process(run.pid), 0
        for number, (images, inlet) in enumerate(zip(films, inlets.values(), strict=True)):
            frames = islice(cycle(images + images[::-1]), _STARTING + count)
            threading.Timer(2 + number * _APART_SECONDS, film, (inlet, frames, _RATE)).start()
        shed = []
        for labels in stream:
            if labels.seq >= _STARTING:
                shed.append(labels.shed > 0)
                peak = max(peak, process.memory_info().rss) if len(shed) % 50 == 0 else peak
        stderr_at_exit(run)
    return f"{len(shed)} of {len(films) * count} frames labelled, {sum(shed)} with work shed, {peak / 1e6:.0f} MB"


def _from(video: list[np.ndarray], camera: int) -> list[np.ndarray]:
    return (video + video[::-1])[len(video) * camera // _CAMERAS :]


def _noisy(image: np.ndarray) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    return [cv2.add(image, random.normal(0, _NOISE, image.shape), dtype=cv2.CV_8U) for _ in range(23)]


def _vga(video: Path) -> list[np.ndarray]:
    reader, images = cv2.VideoCapture(str(video)), []
    while reader.grab():
        images.append(cv2.resize(reader.retrieve()[1], (640, 480)))
    return images


MEASUREMENTS = (processor_time, eight_cameras)
