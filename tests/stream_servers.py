"""Real stream servers on loopback, which can freeze and vanish. Each is a context manager with a `url`."""

import base64
import itertools
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import psutil
import pytest

from support import free_port, wait_until

needs_rtsp = pytest.mark.skipif(
    not (shutil.which("mediamtx") and shutil.which("ffmpeg")), reason="RTSP tests need mediamtx and ffmpeg on the PATH"
)


def moving_disc(count=30, width=320, height=240):
    """BGR frames of a bright textured disc that circles once over a dark ground."""
    texture = cv2.blur(np.random.default_rng(0).integers(150, 256, (height, width, 3), np.uint8), (3, 3))
    frames = []
    for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
        centre = round(width / 2 + height / 8 * np.cos(angle)), round(height / 2 + height / 8 * np.sin(angle))
        inside = cv2.circle(np.zeros((height, width), np.uint8), centre, height // 4, 1, -1)
        frames.append(np.where(inside[..., None], texture, np.uint8(40)))
    return frames


class MjpegServer:
    """An HTTP camera that shows `frames` (arrays, or JPEG bytes) in a loop. `fps` may be changed while it runs."""

    def __init__(self, frames=None, fps=30, login=None, content_length=True):
        """`login` is "user:password", which the server then demands and `url` includes."""
        self.jpegs = [
            f if isinstance(f, bytes) else cv2.imencode(".jpg", f)[1].tobytes() for f in frames or moving_disc()
        ]
        self.fps, self.login, self.content_length = fps, login, content_length
        self.port = free_port()
        self.url = f"http://{login + '@' if login else ''}127.0.0.1:{self.port}/video"
        self.connections = 0
        self.sent = []
        """For each frame sent, (when it was due by time.time(), its index in `frames`)."""
        self.frozen = False
        self._server = None

    def freeze(self):
        """Keep connections open and accept new ones, but send nothing."""
        self.frozen = True

    def vanish(self):
        """Drop the connections and stop listening."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()

    def resume(self):
        self.frozen = False
        if self._server is None:
            self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _MjpegHandler)
            self._server.camera = self
            threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        self.resume()
        return self

    def __exit__(self, *_):
        self.vanish()


class _MjpegHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        camera = self.server.camera
        camera.connections += 1
        with suppress(ConnectionError):
            if self.path.partition("?")[0] != "/video":
                self.send_error(404)
            elif (
                camera.login
                and self.headers["Authorization"] != f"Basic {base64.b64encode(camera.login.encode()).decode()}"
            ):
                self._respond(401, "WWW-Authenticate", 'Basic realm="camera"')
            elif self._is_running(camera):
                self._respond(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self._stream(camera)

    def _respond(self, status, *header):
        self.send_response(status)
        self.send_header(*header)
        self.end_headers()

    def _is_running(self, camera):
        while camera.frozen and camera._server is self.server:
            time.sleep(0.02)
        return camera._server is self.server

    def _stream(self, camera):
        due = time.time()
        for count in itertools.count():
            if not self._is_running(camera):
                return
            index = count % len(camera.jpegs)
            jpeg = camera.jpegs[index]
            length = b"Content-Length: %d\r\n" % len(jpeg) if camera.content_length else b""
            camera.sent.append((due, index))
            self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n%b\r\n%b\r\n" % (length, jpeg))
            due = max(due + 1 / camera.fps, time.time())
            time.sleep(max(0, due - time.time()))

    def log_message(self, *_):
        pass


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
