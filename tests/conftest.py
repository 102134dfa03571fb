import os
import signal
import sys

import pytest

from sfg_stream.config import registry
from sfg_stream.scenes import write_set
from skips import StrictSkips
from support import sfg


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips", action="store_true", help="fail a skipped test that tests/skips.py doesn't excuse"
    )


def pytest_configure(config):
    # Or each process that a test starts would compile every library again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # A shell starts a background job with Ctrl-C ignored, and the processes under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--strict-skips"):
        config.pluginmanager.register(StrictSkips())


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


@pytest.fixture
def install_plugin(tmp_path_factory, monkeypatch):
    """Installs `code` as a package of one module, for this process and for those that it starts.

    Each keyword is a group of entry points: `install_plugin(code, cues={"slow": "Slow"})`. A target without a colon
    is a name in that module.
    """
    site = tmp_path_factory.mktemp("site")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    def install(code, package="plugin_under_test", **groups):
        (site / f"{package}.py").write_text(code)
        (about := site / f"{package}-1.dist-info").mkdir()
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        with (about / "entry_points.txt").open("w") as file:
            for group, targets in groups.items():
                print(f"[sfg_stream.{group}]", file=file)
                for name, target in targets.items():
                    print(name, "=", target if ":" in target else f"{package}:{target}", file=file)
        monkeypatch.syspath_prepend(site)
        registry.installed.cache_clear()

    yield install
    registry.installed.cache_clear()
    for module in site.glob("*.py"):
        sys.modules.pop(module.stem, None)
