"""Settings for a process that is ours alone. `Labeler` leaves its caller's process as it is."""

import ctypes
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sfg_stream.text.redaction import redact, safe_line
from sfg_stream.vision.limits import MAX_FRAME_PIXELS, MAX_FRAME_SIDE

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def configure_libraries() -> None:
    """Call before OpenCV and NumPy are imported. Stages already fill the cores, and we word our own errors."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")
    # With these, OpenCV refuses an image by its header.
    os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(MAX_FRAME_PIXELS)
    os.environ["OPENCV_IO_MAX_IMAGE_WIDTH"] = os.environ["OPENCV_IO_MAX_IMAGE_HEIGHT"] = str(MAX_FRAME_SIDE)
    warnings.filterwarnings("ignore", module=r"PIL\.")
    _keep_freed_memory()
    # Collections would slow start-up, walking the libraries as they load.
    gc.set_threshold(20_000, 20, 100)


def _keep_freed_memory() -> None:
    """By default glibc hands each frame's buffers back to the system, and the next frame faults them in again."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
        # Every new thread would otherwise keep memory of its own, so that a batch worker grew with each job.
        libc.mallopt(_M_ARENA_MAX, 2)


class _Redacting(logging.Formatter):
    """A message goes out as one safe line. A traceback keeps its lines, and loses only its secrets."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        record.message = safe_line(record.message)
        return super().formatMessage(record)

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def configure_logging(verbose: bool) -> None:
    # On a terminal, first wipe the progress line.
    prefix = "\r\033[K" if sys.stderr.isatty() else ""
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting(f"{prefix}sfg: %(message)s"))
    logging.basicConfig(handlers=[handler])
    for package in ("sfg_stream", "sfg_nodes", "sfg_plugins"):
        logging.getLogger(package).setLevel(logging.DEBUG if verbose else logging.INFO)


@contextmanager
def on_stop_signal(handle: Callable[[int], None]) -> Iterator[None]:
    """Ctrl-C, Ctrl-Break, SIGTERM, and the closing of the terminal, unless `nohup` has said to go on without it."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":
        numbers.append(signal.SIGBREAK)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    previous = [signal.signal(number, lambda received, _: handle(received)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
