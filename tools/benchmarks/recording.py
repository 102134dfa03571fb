"""What a recording costs: CPU time and size per frame, and memory over a long one. Prints JSON.

    python tools/benchmark_recording.py VIDEO_OR_FOLDER --size 640x480 [--quality 90] [--frames 3000]

The first 30 frames are resized, labelled with the paper preset, and then written over and over at 30 fps.
Times are CPU times over all threads, so other work on the machine matters little.
"""

import argparse
import json
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import cv2
import psutil

from sfg_stream import Labeler
from sfg_stream.config import registry
from sfg_stream.messages import Frame
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.messages.labels import Labels
from sfg_stream.plugin import Capture
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.recording.writer import RecordingWriter

_DISTINCT_FRAMES = 30


class _Cost:
    """Memory is counted from a tenth of the way in, when the buffers have reached their size."""

    def __init__(self, frames: int) -> None:
        self._frames, self._began = frames, time.process_time()
        self._memory: list[int] = []

    def count_frame(self) -> None:
        self._memory.append(psutil.Process().memory_info().rss)

    def result(self) -> dict[str, float]:
        growth = max(self._memory) - max(self._memory[: self._frames // 10 + 1])
        milliseconds = 1000 * (time.process_time() - self._began) / self._frames
        return {"cpu_ms_per_frame": round(milliseconds, 1), "peak_memory_growth_mb": round(growth / 1e6, 1)}


def _labelled(uri: str, size: tuple[int, int]) -> list[tuple[Frame, Labels]]:
    labeler, pairs = Labeler(preset="paper"), []
    with closing(registry.load("source", str(registry.source_for(uri)))(uri)) as source:
        for capture in islice((c for c in source.frames() if isinstance(c, Capture)), _DISTINCT_FRAMES):
            image = cv2.resize(capture.image, size, interpolation=cv2.INTER_AREA)
            labels = labeler(image)
            header = Header(**{key: value for key, value in vars(labels).items() if key != "contours"})
            pairs.append((Frame(header, image), labels))
    return pairs


def _write(path: Path, pairs: list[tuple[Frame, Labels]], frames: int, quality: int | None) -> dict[str, float]:
    cost = _Cost(frames)
    with closing(RecordingWriter(path, {"sources": {pairs[0][1].source: {}}}, quality=quality)) as writer:
        for seq, (frame, labels) in enumerate(islice(cycle(pairs), frames)):
            writer.write(frame, replace(labels, seq=seq, stamp=Stamp.from_seconds(seq / 30)))
            cost.count_frame()
    return cost.result()


def _read(path: Path, frames: int) -> dict[str, float]:
    cost = _Cost(frames)
    with RecordingReader(path) as recording:
        for entry in recording.entries():
            entry.frame()
            entry.labels()
            cost.count_frame()
    return cost.result()


def main(words: tuple[str, ...]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--size", default="640x480")
    parser.add_argument("--quality", type=int)
    parser.add_argument("--frames", type=int, default=300)
    options = parser.parse_args(words)
    cv2.setNumThreads(1)
    width, height = map(int, options.size.split("x"))
    pairs = _labelled(options.source, (width, height))
    with tempfile.TemporaryDirectory(prefix="sfg-") as folder:
        path = Path(folder, "benchmark.mcap")
        written = _write(path, pairs, options.frames, options.quality)
        size = path.stat().st_size / options.frames
        sizes = {"kb_per_frame": round(size / 1000), "share_of_raw": round(size / pairs[0][0].image.nbytes, 2)}
        print(json.dumps({"write": written, "read": _read(path, options.frames), **sizes}))
