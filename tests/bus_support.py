"""What the tests of the bus and the runtime share."""

import threading
from contextlib import closing, contextmanager, suppress

import msgpack
import numpy as np
import zmq

from sfg_stream import topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import Transport
from sfg_stream.messages.contours import ContourTable
from sfg_stream.messages.header import Stamp
from sfg_stream.messages.labels import Labels
from support import ROOT, wait_until

TOPIC = topics.topic("camera", topics.FIGURE_GROUND)
PAPER = ("--preset", "paper")


def make_labels(seq, points=2, source="camera"):
    """Labels with one contour. Each point adds 8 bytes."""
    one = {name: np.zeros(1, np.uint32) for name in ("id", "age")}
    table = ContourTable(
        np.full((points, 2), seq, np.float32),
        np.array([0, points], np.int32),
        np.zeros(1, bool),
        **one,
        figure=np.ones(1, np.int8),
        p_left=np.ones(1, np.float32),
        p_occlusion=None,
        cues={},
    )
    return Labels(source=source, seq=seq, stamp=Stamp(seq, 0), width=64, height=48, contours=table)


class FileFeed:
    """A real outlet on a thread, which publishes `count` labels and an end as a graph on a file does."""

    def __init__(self, endpoint, count, wait_for=1, points=2, keys=None, before=()):
        """`before` holds raw messages to send first."""
        self.sent = self._waits = 0
        self.finished = self._stopping = False
        self._transport = Transport(keys)
        self._outlet = Outlet(self._transport, endpoint, ["camera"], wait_for, (), self._check_stop)
        self._thread = threading.Thread(target=self._run, args=(count, points, before), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()

    def wait_until_held(self):
        """Until it has begun, and a subscriber makes it wait."""
        self._waits = 0
        wait_until(lambda: self.sent and self._waits >= 3)

    def wait_until_alone(self):
        """Until it has noticed that every subscriber has left."""
        wait_until(lambda: not self._outlet._connected)

    def _check_stop(self):
        self._waits += self.sent > 0
        if self._stopping:
            raise InterruptedError

    def _run(self, count, points, before):
        encode = wire.Encoder()
        with suppress(InterruptedError), closing(self._transport), closing(self._outlet) as outlet:
            while not outlet.ready:
                self._check_stop()
                outlet.serve(20)
            for parts in before:
                outlet.publish(parts)
            for seq in range(count):
                outlet.sources.note(delivery := encode.number(TOPIC, make_labels(seq, points)))
                outlet.publish(delivery.parts)
                self.sent += 1
                outlet.serve()
            outlet.end("camera")
            outlet.flush()
        self.finished = not self._stopping


@contextmanager
def plain_socket(endpoint, *prefixes, queue=1000):
    """A SUB socket as a program that knows nothing of this package would open it."""
    with zmq.Context() as context, context.socket(zmq.SUB) as sub:
        sub.rcvhwm, sub.rcvtimeo, sub.linger = queue, 60_000, 0
        sub.connect(endpoint)
        for prefix in prefixes:
            sub.subscribe(prefix)
        yield sub


def plain_seqs(sub):
    """The seq of each labels message, up to the end."""
    while (body := msgpack.unpackb(sub.recv_multipart()[1]))["type"] != "end":
        if body["type"] == "labels":
            yield body["seq"]


def finish(process, status=0):
    """Wait for a command started by `running`, check its exit status, and return its standard error."""
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return errors


def example_config(name, folder, swap):
    """A copy of configs/NAME.yaml in `folder`, with the addresses and paths in `swap` replaced by the test's own."""
    text = (ROOT / "configs" / f"{name}.yaml").read_text()
    for printed, used in swap.items():
        assert printed in text
        text = text.replace(printed, str(used))
    (folder / f"{name}.yaml").write_text(text)
    return folder / f"{name}.yaml"
