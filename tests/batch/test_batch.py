import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import cv2
import pytest

import doc_examples
from sfg_stream.batch.fingerprint import of_settings
from sfg_stream.batch.results import Results
from sfg_stream.config import load_config
from sfg_stream.errors import InputError
from support import ROOT, free_endpoint, free_port, read_labels, refusal, running, sfg, wait_until
from watching import is_gone

PAPER = ("--preset", "paper")
LOOPBACK_ONLY = ROOT / "tools" / "loopback-only"

# A cue from a stranger's package, which misbehaves on the frames that are named for it.
TRAP = """
import ctypes, pathlib, time
import numpy as np

class Trap:
    def __call__(self, samples):
        name = samples.view.header.name
        if name == "crash.png":
            ctypes.string_at(0)
        if name == "hang.png" and not pathlib.Path("released").exists():
            pathlib.Path("hanging").touch()
            time.sleep(150)
        return np.zeros(len(samples), np.float32)
"""


@pytest.fixture
def clip(scene_set, tmp_path, monkeypatch):
    """Makes a folder of images, or a video, in the working directory."""
    monkeypatch.chdir(tmp_path)
    frames = [cv2.imread(str(path)) for path in sorted((scene_set / "images").iterdir())]

    def make(name, first=0, last_image="z.png"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if path.suffix:
            video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (320, 240))
            for frame in frames[first : first + 3]:
                video.write(frame)
            video.release()
        else:
            path.mkdir()
            for image, frame in zip(("0.png", "1.png", last_image), frames[first:], strict=False):
                cv2.imwrite(str(path / image), frame)
        return path

    return make


@pytest.fixture
def trap(install_plugin):
    """The options that switch the misbehaving cue on."""
    install_plugin(TRAP, cues={"trap": "Trap"})
    return "--set", "cues.trap=true"


def batch(*arguments, status=0):
    return sfg("batch", *arguments, "--out-dir", "labels", *PAPER, status=status).stderr.splitlines()


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_the_documented_batch_gives_the_labels_of_sfg_run(clip, tmp_path):
    clip("monday/door.mp4"), clip("tuesday/door.mp4", first=4), clip("tuesday/yard.mp4", first=8), clip("frames")
    sfg("run", "monday/door.mp4", "--record", "walk.mcap", "--ignore-mask", "frames/0.png", *PAPER)
    doc_examples.run(
        doc_examples.block("docs/batch.md", "sh", "monday", {"--out-dir": "--preset paper --jobs 1 --out-dir"}),
        "sh",
        tmp_path,
    )
    names = {"frames": "frames", "tuesday-door": "tuesday/door.mp4", "walk": "walk.mcap"}
    assert visible(tmp_path / "labels") == sorted(f"{name}.jsonl" for name in (*names, "monday-door", "yard"))
    for name, source in names.items():
        sfg("run", source, "--out", "alone.jsonl", *PAPER)
        assert read_labels("alone.jsonl")[0]["contours"]
        assert (tmp_path / "labels" / f"{name}.jsonl").read_bytes() == (tmp_path / "alone.jsonl").read_bytes()


def test_only_what_changed_is_done_again(clip, tmp_path):
    inputs = [clip(name) for name in ("kept", "edited", "truncated", "replaced.mp4")]
    assert batch(*inputs, "--jobs", 1)[-1] == "sfg: 4 labelled"

    shutil.copy("edited/0.png", "edited/z.png")
    (tmp_path / "labels" / "truncated.jsonl").write_text("")
    before = inputs[3].stat()
    inputs[3].write_bytes(inputs[3].read_bytes())
    os.utime(inputs[3], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert batch(*inputs, "labels", "./kept", "--jobs", 1)[-1] == "sfg: 3 labelled, 1 up to date"
    assert len(read_labels("labels/truncated.jsonl")) == 3

    assert batch("kept", "--jobs", 1, "--set", "sampler.spacing=5")[-1] == "sfg: 1 labelled"


def clutter(folder):
    """A user's scripts that happen to be named like libraries."""
    for name in ("queue", "yaml", "msgspec"):
        (folder / f"{name}.py").write_text("raise SystemExit('this is not the library')")


def test_the_working_folder_a_long_tmpdir_and_a_config_for_several_hosts_do_no_harm(clip, tmp_path, monkeypatch):
    sfg("run", clip("frames"), "--record", "walk.mcap", *PAPER)
    clutter(tmp_path)
    (deep := tmp_path / ("t" * 120)).mkdir()
    monkeypatch.setenv("TMPDIR", str(deep))
    nodes = {"cues": dict.fromkeys(("endpoint", "listen"), free_endpoint())}
    (tmp_path / "graph.yaml").write_text(f"placement: process\nnodes: {nodes}\ncontours: {{blur: 2.50}}")
    assert batch("frames", "walk.mcap", "--config", "graph.yaml", "--jobs", 1)[-1] == "sfg: 2 labelled"
    assert not list(deep.iterdir())


def test_the_fingerprint_follows_the_files_that_a_config_names(tmp_path):
    (mask := tmp_path / "mask.png").write_text("one")
    config = load_config(None, {"preset": "paper", "source.ignore_mask": str(mask)})
    before = of_settings(config)
    assert of_settings(config) == before
    mask.write_text("another")
    assert of_settings(config) != before


def test_each_problem_is_named_and_costs_only_its_input(clip, trap, tmp_path):
    clip("crashes", last_image="crash.png"), clip("good")
    (clip("damaged") / "1.png").write_bytes(b"not a picture")
    (tmp_path / "junk.mp4").write_bytes(b"not a video")
    inputs = "crashes", "damaged", "junk.mp4", "absent\n.mp4", "rtsp://me:hunter2@127.0.0.1/x", "good"
    *lines, summary = batch(*inputs, *trap, "--jobs", 1, status=1)
    assert summary == "sfg: 4 failed, 1 incomplete, 1 labelled"
    assert "sfg: failed crashes: its worker died (killed by SIGSEGV)" in lines
    assert "sfg: failed absent\\n.mp4: no such file or directory" in lines
    assert any(line.startswith("sfg: failed junk.mp4: ") for line in lines)
    assert any(line.startswith("sfg: incomplete damaged: ") and "1.png" in line for line in lines)
    assert "hunter2" not in "".join(lines)
    assert visible(tmp_path / "labels") == ["damaged.jsonl.incomplete", "good.jsonl"]
    assert len(read_labels("labels/damaged.jsonl.incomplete")) == 2

    shutil.copy("good/1.png", "damaged/1.png")
    assert batch("damaged", "good", *trap)[-1] == "sfg: 1 labelled, 1 up to date"
    assert visible(tmp_path / "labels") == ["damaged.jsonl", "good.jsonl"]


def test_an_interruption_leaves_no_worker_and_no_half_result(clip, trap, tmp_path):
    arguments = clip("first"), clip("second", last_image="hang.png"), *trap, "--jobs", 1
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        with running("batch", *arguments, "--out-dir", "labels", *PAPER) as process:
            wait_until((tmp_path / "hanging").exists)
            with pytest.raises(InputError, match="another sfg batch"):
                Results(tmp_path / "labels")
            (worker,) = process.children(recursive=True)
            process.send_signal(stop)
            assert process.wait() == status
            wait_until(partial(is_gone, worker))
        assert visible(tmp_path / "labels") == ["first.jsonl"]
        (tmp_path / "hanging").unlink()
    (tmp_path / "released").touch()
    assert batch(*arguments)[-1] == "sfg: 1 labelled, 1 up to date"
    assert not list(tmp_path.glob("labels/.sfg-batch/*.part"))


def test_no_name_is_given_twice_or_taken_from_a_file_that_is_there(tmp_path):
    results = Results(tmp_path)
    (tmp_path / "mine.jsonl").touch()
    texts = "a/x.mp4", "b/x.mp4", "b/x.avi", "c/a/x.mp4", "d/X.mp4", "a-x.mp4", "d/mine.mp4", f"{'é' * 125}.mp4"
    inputs = [tmp_path / text for text in texts]
    names = results.names_for(inputs)
    assert len({name.casefold() for name in names.values()} - {"mine"}) == len(inputs)
    for path, name in names.items():
        (labels := results.unfinished()).touch()
        results.keep(labels, name, path, None)
    results.close()

    later = Results(tmp_path).names_for([tmp_path / "e/a-x.mp4", inputs[1]])
    assert later == {tmp_path / "e/a-x.mp4": "e-a-x", inputs[1]: names[inputs[1]]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "cues.anisotropy.nonsense=1"], "unknown key"),
        (["--set", "overlay=x.mp4"], "leave 'overlay' out"),
        (["--set", "nodes.writer=false"], "switches off"),
        (["--out-dir", "frames"], "is one of the inputs"),
        (["--out-dir", "frames/0.png"], "can't write to --out-dir"),
        (["--ray", "local"], "give HOST:PORT"),
        (["--ray", f"127.0.0.1:{free_port()}"], "can't join the Ray cluster"),
    ],
    ids=["key", "output", "writer", "input", "file", "address", "no-cluster"],
)
def test_a_mistake_that_would_fail_every_input_is_refused_once(clip, arguments, cause):
    if "--ray" in arguments:
        pytest.importorskip("ray")
    clip("frames")
    assert cause in refusal("batch", "frames", "--out-dir", "labels", *PAPER, *arguments)


def test_a_real_ray_cluster_gives_the_same_labels_and_is_left_idle(clip, trap, tmp_path):
    pytest.importorskip("ray")
    if subprocess.run([LOOPBACK_ONLY, "true"], capture_output=True).returncode:
        pytest.skip("Ray is only started in a private network, which needs unshare and ip")
    clip("archive/door.mp4"), clip("archive/crashes", last_image="crash.png"), clip("slow", last_image="hang.png")
    sfg("run", "archive/door.mp4", "--out", "alone.jsonl", *PAPER, *trap)
    clutter(tmp_path)
    subprocess.run([LOOPBACK_ONLY, sys.executable, ROOT / "tests" / "ray_session.py", *PAPER, *trap], check=True)
    assert visible(tmp_path / "labels") == ["door.jsonl"]
    assert (tmp_path / "labels" / "door.jsonl").read_bytes() == (tmp_path / "alone.jsonl").read_bytes()
