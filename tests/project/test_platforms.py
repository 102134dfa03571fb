"""Windows and macOS, as far as they can be played on Linux."""

import subprocess
import sys
import threading
from types import SimpleNamespace

import cv2
import pytest

from sfg_plugins.sources import camera
from sfg_stream.config import load_config
from sfg_stream.errors import InputError
from sfg_stream.runtime.launcher import launch

pytestmark = pytest.mark.usefixtures("compiled_kernels")

# Our own modules see Windows's name and lack what it lacks. The libraries are Linux's, and go on seeing that.
AS_ON_WINDOWS = """
import builtins, types
real_import = builtins.__import__
LACKS = {
    "os": "fork geteuid getuid killpg sched_getaffinity setsid",
    "signal": "SIGHUP SIGKILL SIGSTOP SIGUSR1",
    "socket": "AF_UNIX",
    "sys": "",
}
HAS = {"sys": {"platform": "win32"}, "signal": {"SIGBREAK": 10}}

class Windows(types.ModuleType):
    def __getattr__(self, name):
        if name in LACKS[self.__name__].split():
            raise AttributeError(name)
        return HAS.get(self.__name__, {}).get(name) or getattr(real_import(self.__name__), name)

def importing(name, globals=None, *rest, **named):
    if (globals or {}).get("__name__", "").startswith("sfg_"):
        if name in ("fcntl", "grp", "pwd", "resource", "termios"):
            raise ModuleNotFoundError(name)
        if name in LACKS:
            return Windows(name)
    return real_import(name, globals, *rest, **named)

builtins.__import__ = importing
from sfg_stream.cli import main
main()
"""


def on_windows(*arguments, cwd):
    return subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, *arguments], capture_output=True, text=True, cwd=cwd)


def test_on_windows_a_run_needs_nothing_of_unix(scene_set, tmp_path):
    outputs = "--out=labels.jsonl", "--overlay=drawn.mp4", "--record=run.mcap", "--set=nodes.metrics.port=0"
    for command in (("run", scene_set / "images", "--preset=paper", *outputs), ("export", "run.mcap", "run.rrd")):
        result = on_windows(*command, cwd=tmp_path)
        assert result.returncode == 0 and "12 frames" in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("command", "option", "way_out"),
    [
        ("run", "--set=placement=process", "sfg node"),
        ("run", "--publish=ipc://labels", "tcp://"),
        ("batch", "--out-dir=labels", "sfg run"),
    ],
)
def test_on_windows_what_cannot_work_is_refused_with_its_reason(scene_set, tmp_path, command, option, way_out):
    result = on_windows(command, scene_set / "images", "--preset=paper", option, cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and "Windows" in line and way_out in line
    assert not list(tmp_path.iterdir())


class MacCamera:
    """As OpenCV on macOS: only the main thread can show the prompt, and opening fails until it has been answered."""

    prompts, answered_after = 0, 2

    def __init__(self, *_):
        MacCamera.prompts += threading.current_thread() is threading.main_thread()

    def isOpened(self):
        return self.prompts > self.answered_after

    def read(self):
        raise InputError("the camera was read")

    def release(self):
        pass


@pytest.mark.parametrize(("answered_after", "end"), [(2, "the camera was read"), (1000, "System Settings")])
def test_on_macos_a_camera_is_first_opened_on_the_main_thread(monkeypatch, answered_after, end):
    monkeypatch.setattr(MacCamera, "prompts", 0)
    monkeypatch.setattr(MacCamera, "answered_after", answered_after)
    monkeypatch.setattr(cv2, "VideoCapture", MacCamera)
    monkeypatch.setattr(camera, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(camera, "time", SimpleNamespace(sleep=lambda _: None, monotonic=lambda: 0))
    with pytest.raises(InputError, match=end):
        launch(load_config(None, {"preset": "paper", "source.uri": "0"}))
