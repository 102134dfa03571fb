"""Starting a Python process that works for this one, as placed nodes and batches do.

The two exchange objects through a private pair of pipes, which leaves standard output to the work. The parent keeps its
end open, so the end of the orders tells a worker that its parent is gone.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any

from sfg_stream.runtime.process_setup import configure_libraries

# With `python -m`, files in the working folder would shadow the libraries.
_START = f"import sys; sys.path[:] = filter(None, sys.path); from {__name__} import _serve; _serve()"


class WorkerProcess:
    """The parent's end. The process calls `main(parent, *arguments)` of `module`, and ends when that returns."""

    def __init__(self, module: str, *arguments: str, environment: Mapping[str, str] | None = None) -> None:
        (orders, self._orders), (self._answers, answers) = Pipe(duplex=False), Pipe(duplex=False)
        with orders, answers:
            descriptors = orders.fileno(), answers.fileno()
            # In its own session, Ctrl-C reaches only the parent, which then stops its workers in order.
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, descriptors), module, *arguments],
                stdin=subprocess.DEVNULL,
                # Not descriptor 2, which another thread may have borrowed to decode an image.
                stderr=sys.stderr,
                pass_fds=descriptors,
                env={**os.environ, **(environment or {})},
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def fileno(self) -> int:
        """Readable once there is an answer, or the process has ended."""
        return self._answers.fileno()

    def send(self, order: object) -> None:
        with suppress(OSError):
            self._orders.send(order)

    def receive(self) -> Any:
        """Waits for the next answer. None if the process ended without one."""
        with suppress(EOFError, OSError):
            return self._answers.recv()
        return None

    def wait(self) -> int:
        """The exit status, or minus the number of the signal that ended it."""
        return self._process.wait()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._orders.close()
        self._answers.close()


class Parent:
    """The worker's end."""

    def __init__(self, orders: int, answers: int) -> None:
        os.set_inheritable(orders, False)
        os.set_inheritable(answers, False)
        self._orders, self._answers = Connection(orders, writable=False), Connection(answers, readable=False)

    def orders(self) -> Iterator[Any]:
        with suppress(EOFError, OSError):
            while True:
                yield self._orders.recv()

    def answer(self, answer: object) -> None:
        with suppress(BrokenPipeError):
            sys.stdout.flush()
        with suppress(BrokenPipeError):
            self._answers.send(answer)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"killed by {next((known.name for known in signal.Signals if known == -status), f'signal {-status}')}"


def _serve() -> None:
    configure_libraries()
    orders, answers, module, *arguments = sys.argv[1:]
    import_module(module).main(Parent(int(orders), int(answers)), *arguments)
    # A normal exit would wait for any thread that a plugin has left running.
    os._exit(0)
