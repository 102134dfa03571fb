"""Real stream servers on loopback, which can freeze and vanish. Each is a context manager with a `url`."""

import shutil
import signal
import subprocess

import psutil
import pytest

from fake_camera import MjpegCamera
from support import free_port, wait_until

needs_rtsp = pytest.mark.skipif(
    not (shutil.which("mediamtx") and shutil.which("ffmpeg")), reason="RTSP tests need mediamtx and ffmpeg on the PATH"
)


class MjpegServer(MjpegCamera):
    """On a port that no other test can take while the camera has vanished."""

    def __init__(self, *arguments, **options):
        super().__init__(free_port(), *arguments, **options)


class RtspServer:
    """mediamtx, fed an H.264 test pattern by ffmpeg. Mark its tests with `needs_rtsp`."""

    def __init__(self, folder, fps=30, size="320x240", login=None):
        self._port, self._fps, self._size = free_port(), fps, size
        self.url = f"rtsp://{login + '@' if login else ''}127.0.0.1:{self._port}/camera"
        user, _, password = (login or "any").partition(":")
        self._config, self._log = folder / "mediamtx.yml", folder / "mediamtx.log"
        self._config.write_text(
            f"{{rtspAddress: '127.0.0.1:{self._port}', rtspTransports: [tcp], rtmp: no, hls: no, webrtc: no, srt: no,"
            f" authInternalUsers: [{{user: '{user}', pass: '{password}',"
            " permissions: [action: read, action: publish]}], paths: {camera: {}}}"
        )
        self._processes = []

    def freeze(self):
        self._processes[0].send_signal(signal.SIGSTOP)

    def vanish(self):
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def resume(self):
        self.vanish()
        with self._log.open("w") as log:
            self._start(["mediamtx", self._config], log, "[RTSP]")
            self._start(
                f"ffmpeg -v error -re -f lavfi -i testsrc=size={self._size}:rate={self._fps} -pix_fmt yuv420p"
                " -c:v libx264 -preset ultrafast -tune zerolatency -g 10"
                f" -rtsp_transport tcp -f rtsp {self.url}".split(),
                log,
                "is publishing",
            )

    def _start(self, command, log, ready):
        self._processes.append(
            psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self._log.parent)
        )
        wait_until(lambda: ready in self._log.read_text() or self._processes[-1].poll() is not None)
        assert self._processes[-1].poll() is None, self._log.read_text()

    def __enter__(self):
        try:
            self.resume()
        except BaseException:
            self.vanish()
            raise
        return self

    def __exit__(self, *_):
        self.vanish()
