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
from sfg_stream import FrameSender, Labeler, subscribe
from sfg_stream.config import load_config
from sfg_stream.runtime.launcher import launch

_NOISE = 3.0  # gray levels
_CAMERAS, _RATE, _SECONDS = 8, 15, 20


def processor_time(bench: Bench) -> Rows:
    _graph_seconds(bench.clips[0])  # loads the kernels
    moving = np.mean([_graph_seconds(clip) for clip in bench.clips])
    yield "processor time a frame in the graph, DAVIS", f"{1000 * moving:.1f} ms"
    for name in ("bottles.mp4", "cars.mp4"):
        seconds = _graph_seconds(bench.data / "videos" / name)
        yield f"the same on {name}, against DAVIS", f"{seconds / moving:.2f} ({1000 * seconds:.1f} ms)"

    moving = np.mean([_labeler_seconds(list(looped(clip, SIZES["854x480"], 40))) for clip in bench.clips])
    image, random = next(looped(bench.textured, SIZES["854x480"], 1)), np.random.default_rng(0)
    noisy = [cv2.add(image, random.normal(0, _NOISE, image.shape), dtype=cv2.CV_8U) for _ in range(47)]
    still = _labeler_seconds(list(islice(cycle(noisy), 600)))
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
    """Each shows another stretch of bottles.mp4 or cars.mp4. The senders share the cores."""
    count, videos = _RATE * _SECONDS, [_vga(bench.data / "videos" / name) for name in ("bottles.mp4", "cars.mp4")]
    inlets, outlet = {f"camera{number}": free_endpoint() for number in range(_CAMERAS)}, free_endpoint()
    sources = json.dumps({name: inlet.replace("tcp", "push") for name, inlet in inlets.items()})
    with started("run", "--set", f"sources={sources}", "--publish", outlet, "--wait-for", 1) as run:
        stream, process, peak = subscribe(outlet, timeout=120), psutil.Process(run.pid), 0
        cameras = []
        for number, inlet in enumerate(inlets.values()):
            with FrameSender(inlet) as sender:
                for image in videos[1][100:103]:  # the first frames load the kernels
                    sender.send(image)
                    next(stream)
            video = videos[number % 2]
            start = len(video) * number // _CAMERAS
            frames = islice(cycle(video + video[::-1]), start, start + count)
            cameras.append(threading.Thread(target=film, args=(inlet, frames, _RATE), daemon=True))
        for camera in cameras:
            camera.start()
        shed = []
        for labels in stream:
            shed.append(labels.shed > 0)
            peak = max(peak, process.memory_info().rss) if len(shed) % 50 == 0 else peak
        stderr_at_exit(run)
    yield (
        f"{_CAMERAS} fixed VGA cameras at {_RATE} fps",
        f"{len(shed)} of {_CAMERAS * count} frames labelled, {sum(shed)} with work shed, {peak / 1e6:.0f} MB",
    )


def _vga(video: Path) -> list[np.ndarray]:
    reader, images = cv2.VideoCapture(str(video)), []
    while reader.grab():
        images.append(cv2.resize(reader.retrieve()[1], (640, 480)))
    return images


MEASUREMENTS = (processor_time, eight_cameras)
