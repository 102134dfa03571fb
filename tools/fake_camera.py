"""Made-up footage, as frames, as a file and from a real HTTP camera on loopback. The tests use these too."""

import base64
import itertools
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import cv2
import numpy as np


def moving_disc(count: int = 30, width: int = 320, height: int = 240) -> list[np.ndarray]:
    """BGR frames of a bright textured disc that circles once over a dark ground."""
    texture = cv2.blur(np.random.default_rng(0).integers(150, 256, (height, width, 3), np.uint8), (3, 3))
    frames = []
    for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
        centre = round(width / 2 + height / 8 * np.cos(angle)), round(height / 2 + height / 8 * np.sin(angle))
        inside = cv2.circle(np.zeros((height, width), np.uint8), centre, height // 4, 1, -1)
        frames.append(np.where(inside[..., None], texture, np.uint8(40)))
    return frames


def write_clip(path: Path, frames: int, width: int = 96, height: int = 72) -> Path:
    """A small video of a circling disc."""
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, (width, height))
    for picture in itertools.islice(itertools.cycle(moving_disc(30, width, height)), frames):
        video.write(picture)
    video.release()
    return path


class MjpegCamera:
    """An HTTP camera that shows `frames` (arrays, or JPEG bytes) in a loop. `fps` may be changed while it runs."""

    def __init__(
        self,
        port: int,
        frames: Sequence[np.ndarray | bytes] = (),
        fps: float = 30,
        login: str | None = None,
        content_length: bool = True,
    ) -> None:
        """`login` is "user:password", which the server then demands and `url` includes."""
        self.jpegs = [
            f if isinstance(f, bytes) else cv2.imencode(".jpg", f)[1].tobytes() for f in frames or moving_disc()
        ]
        self.fps, self.login, self.content_length = fps, login, content_length
        self.port = port
        self.url = f"http://{login + '@' if login else ''}127.0.0.1:{self.port}/video"
        self.connections = 0
        self.sent: list[tuple[float, int]] = []
        """For each frame sent, (when it was due by time.time(), its index in `frames`)."""
        self.frozen = False
        self._server: Any = None

    def freeze(self) -> None:
        """Keep connections open and accept new ones, but send nothing."""
        self.frozen = True

    def vanish(self) -> None:
        """Drop the connections and stop listening."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()

    def resume(self) -> None:
        self.frozen = False
        if self._server is None:
            self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _MjpegHandler)
            self._server.camera = self
            threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self) -> "MjpegCamera":
        self.resume()
        return self

    def __exit__(self, *_: object) -> None:
        self.vanish()


class _MjpegHandler(BaseHTTPRequestHandler):
    server: Any
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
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

    def _respond(self, status: int, *header: str) -> None:
        self.send_response(status)
        self.send_header(*header)
        self.end_headers()

    def _is_running(self, camera: MjpegCamera) -> bool:
        while camera.frozen and camera._server is self.server:
            time.sleep(0.02)
        return camera._server is self.server

    def _stream(self, camera: MjpegCamera) -> None:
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

    def log_message(self, *_: object) -> None:
        pass
