"""The frames per second of a clip through each thing that users call."""

import json
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.footage import Clip
from driving import free_endpoint, run_rate, seconds_for, started, viewed_rate
from sfg_stream import Labeler, subscribe
from sfg_stream.export.conversion import Conversion
from sfg_stream.scoring.evaluation import Evaluation, Trial
from sfg_stream.scoring.files import LabelledSet

Interface = Callable[[Clip, str], float]


def pace(items: Iterable[object]) -> float:
    """Items per second, from the second on: the first two load kernels."""
    times = [time.perf_counter() for _ in items][1:]
    return (len(times) - 1) / (times[-1] - times[0])


def graph(*options: str, output: tuple[str, str] | None = None) -> Interface:
    def rate(clip: Clip, preset: str) -> float:
        written = (output[0], clip.folder / output[1]) if output else ()
        return run_rate(clip.video, "--preset", preset, *options, *written)

    return rate


def labeler(clip: Clip, preset: str) -> float:
    return pace(map(Labeler(preset), clip.frames()))


def folder_with(name: str) -> Interface:
    def rate(clip: Clip, preset: str) -> float:
        return run_rate(clip.labelled_set / "images", "--preset", preset, f"--{name}", clip.labelled_set / name)

    return rate


def exported(suffix: str) -> Interface:
    def rate(clip: Clip, preset: str) -> float:
        source, target = recording(clip, preset), clip.folder / f"exported{suffix}"
        return _after_warming(
            clip, lambda: sum(1 for _ in Conversion(source, target).run(lambda: False)), target.unlink
        )

    return rate


def evaluated(clip: Clip, preset: str) -> float:
    scored, evaluation = LabelledSet(clip.labelled_set), Evaluation(settings={"preset": preset}, video=True)
    return _after_warming(clip, lambda: evaluation.score([scored], Trial("")))


def _after_warming(clip: Clip, job: Callable[[], object], undo: Callable[[], object] = lambda: None) -> float:
    """For commands that state no rate, whose start-up would drown a short clip."""
    job()
    undo()
    return clip.count / timeit.timeit(job, number=1)


def recording(clip: Clip, preset: str) -> Path:
    if not (path := clip.folder / "clip.mcap").exists():
        run_rate(clip.video, "--preset", preset, "--record", path)
    return path


def subscribed(*arguments: object) -> float:
    endpoint = free_endpoint()
    with started(*arguments, "--publish", endpoint, "--wait-for", 1):
        return pace(subscribe(endpoint, timeout=60))


def ros_figures(source: Path, preset: str, frames: int, hops: int, *options: str) -> dict:
    script = Path(__file__).parents[1] / "benchmark.py"
    command = [sys.executable, script, "ros", source, "--preset", preset, "--frames", frames, "--hops", hops, *options]
    return json.loads(subprocess.check_output(list(map(str, command))))


def ros_node(*options: str) -> Interface:
    return lambda clip, preset: ros_figures(clip.video, preset, clip.count, 0, *options)["node"]["fps"]


def four_sources(clip: Clip, preset: str) -> float:
    sources = json.dumps({name: str(clip.video) for name in "abcd"})
    return run_rate("--preset", preset, "--set", f"sources={sources}")


def batch(clip: Clip, preset: str) -> float:
    with tempfile.TemporaryDirectory(dir=clip.folder) as folder:
        copies = [Path(folder, f"{name}.mp4") for name in "abcd"]
        for copy in copies:
            copy.write_bytes(clip.video.read_bytes())
        return 4 * clip.count / seconds_for("batch", *copies, "--preset", preset, "--out-dir", Path(folder, "labels"))


INTERFACES: dict[str, Interface] = {
    "`Labeler`, no decoding": labeler,
    "graph in threads": graph(),
    "graph in processes": graph("--set", "placement=process"),
    "JPEG folder": lambda clip, preset: run_rate(clip.labelled_set / "images", "--preset", preset),
    **{f"JPEG folder, `--{name}`": folder_with(name) for name in ("edges", "objects", "depth", "right")},
    "`--regions`": graph("--regions"),
    "`--preset accurate`": lambda clip, _: run_rate(clip.video, "--preset", "accurate"),
    "`--out`": graph(output=("--out", "labels.jsonl")),
    "`--overlay`": graph(output=("--overlay", "overlay.mp4")),
    "`--record`": graph("--overwrite", output=("--record", "clip.mcap")),
    "`sfg run` on a recording": lambda clip, preset: run_rate(recording(clip, preset), "--preset", preset),
    "`sfg replay --rate 0`": lambda clip, preset: subscribed("replay", recording(clip, preset), "--rate", 0),
    "ROS bag": lambda clip, preset: run_rate(clip.bag, "--preset", preset),
    "`subscribe`": lambda clip, preset: subscribed("run", clip.video, "--preset", preset),
    "ROS node": ros_node(),
    "ROS node, typed topic": ros_node("--typed"),
    "viewer open": lambda clip, preset: viewed_rate(clip.video, "--preset", preset),
    "four sources, in all": four_sources,
    "`sfg eval --video`": evaluated,
    **{f"`sfg export` to {suffix}": exported(suffix) for suffix in (".parquet", ".mcap", ".rrd")},
    "`sfg batch` of four, with start-up": batch,
}
