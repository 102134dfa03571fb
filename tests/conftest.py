import pytest

from sfg_stream.scenes import write_set
from support import sfg


@pytest.fixture(scope="session")
def scene_set(tmp_path_factory):
    """A rendered clip of 12 frames, 320x240, as a scored set: images/, truth/ and edges/. Don't write into it."""
    folder = tmp_path_factory.mktemp("scene")
    write_set(folder, seed=3, frames=12, width=320, height=240)
    return folder


@pytest.fixture(scope="session")
def compiled_kernels(scene_set, tmp_path_factory):
    """For tests of live sources and of stopping: on a busy machine, compiling would outlast their deadlines."""
    outputs = "--out", "out", "--record", "run.mcap", "--overlay", "drawn"
    sfg("run", scene_set / "images", "--preset", "paper", *outputs, cwd=tmp_path_factory.mktemp("compiling"))
