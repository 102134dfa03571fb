"""Runs the real command through a long file and a live stream while injecting faults, and says whether it held.

Everything stays on loopback, every wait has a deadline, and the exit status is 0 only if every check passed.
"""

import argparse
import json
import random
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgpack
import psutil
import zmq

from driving import free_endpoint, free_port
from fake_camera import MjpegCamera, moving_disc, write_clip
from sfg_stream import PublisherGone, PublisherSilent, subscribe, topics, wire
from sfg_stream.bus.endpoints import tcp_address
from sfg_stream.bus.transport import MAX_SUBSCRIPTION_BYTES, Transport
from sfg_stream.client.subscriber import Subscriber
from sfg_stream.messages import EndOfStream
from sfg_stream.runtime.graph import STAGES
from sfg_stream.vision.limits import MAX_MESSAGE_BYTES
from watching import is_gone, line_count, node_processes

TOPIC = topics.topic("camera", topics.FIGURE_GROUND)
SIZE = (64, 48)
FLAT_MB = 10
RESUME_SECONDS = 2
PATIENCE_SECONDS = 120
READER = "import sys, sfg_stream\nfor _ in sfg_stream.subscribe(sys.argv[1]): pass"


class Soak:
    def __init__(self, folder: Path, preset: str) -> None:
        self.folder, self._preset = folder, preset
        self.failures = 0

    def check(self, claim: str, held: object, measured: str = "") -> None:
        self.failures += not held
        print(f"{'ok    ' if held else 'FAILED'} {claim}{measured and ': ' + measured}", flush=True)

    @contextmanager
    def graph(self, *arguments: object) -> Iterator[psutil.Popen]:
        with (self.folder / "log").open("w") as log:
            command = [sys.executable, "-m", "sfg_stream", "run", "--preset", self._preset, *map(str, arguments)]
            with started(command, stderr=log) as run:
                yield run

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def check_flat(self, claim: str, samples: list[float]) -> None:
        """Compares the second and last fifths, because the first holds the start-up."""
        fifth = len(samples) // 5
        fifths = [statistics.median(samples[index * fifth :][:fifth]) for index in range(5)]
        self.check(claim, fifths[-1] - fifths[1] < FLAT_MB, f"{', '.join(f'{mb:.0f}' for mb in fifths)} MB by fifths")


@contextmanager
def started(command: list[str], **options: Any) -> Iterator[psutil.Popen]:
    with psutil.Popen(command, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def wait_until(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s in vain")
        time.sleep(0.02)


def outside_reader(endpoint: str) -> AbstractContextManager[psutil.Popen]:
    return started([sys.executable, "-c", READER, endpoint])


def megabytes(*processes: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in processes) / 2**20


def written_seqs(path: Path) -> list[int]:
    with path.open("rb") as lines:
        return [json.loads(line)["seq"] for line in lines]


def send_noise(endpoint: str) -> None:
    """To the graph's own port: bytes that aren't ZeroMQ, and a subscription past the limit."""
    for seed in range(10):
        with suppress(ConnectionError), socket.create_connection(tcp_address(endpoint) or ("", 0), 5) as connection:
            connection.sendall(random.Random(seed).randbytes(10_000))
    with closing(Transport()) as transport, transport.connect(zmq.XSUB, [endpoint], {zmq.LINGER: 500}) as oversized:
        oversized.send(b"\1" + bytes(2 * MAX_SUBSCRIPTION_BYTES))
        time.sleep(0.5)


def soak_file(soak: Soak, frames: int) -> None:
    clip, out, endpoint = write_clip(soak.folder / "long.avi", frames, *SIZE), soak.folder / "out", free_endpoint()
    with ExitStack() as stack:
        run = stack.enter_context(soak.graph(clip, "--out", out, "--publish", endpoint, "--wait-for", 2))
        counted, late = stack.enter_context(outside_reader(endpoint)), []

        def join_late_and_freeze() -> None:
            late.append(stack.enter_context(outside_reader(endpoint)))
            wait_until(late[-1].net_connections)
            time.sleep(0.5)
            late[-1].suspend()

        def freeze_and_kill_counted() -> None:
            counted.suspend()
            time.sleep(3)
            counted.kill()

        faults: list[Callable[[], object]] = [
            join_late_and_freeze,
            lambda: time.sleep(3),
            freeze_and_kill_counted,
            lambda: send_noise(endpoint),
            join_late_and_freeze,
            lambda: late[-1].kill(),
        ]
        due = {frames * (index + 1) // 10: fault for index, fault in enumerate(faults)}
        received, memory = [], []
        subscriber = stack.enter_context(subscribe(endpoint, timeout=PATIENCE_SECONDS))
        for labels in subscriber:
            received.append(labels.seq)
            # The run may be over while the last frames are still being read here.
            if labels.seq % (frames // 200) == 0 and labels.seq < frames - 500:
                memory.append(megabytes(run))
            due.get(labels.seq, lambda: None)()
        status = run.wait(PATIENCE_SECONDS)
    everything = list(range(frames))
    soak.check("file: the run outlasts slow, frozen and killed subscribers, and noise", status == 0, f"status {status}")
    soak.check("file: --out has every frame, in order", written_seqs(out) == everything, f"{line_count(out):,}")
    soak.check("file: a counted subscriber got every frame, in order", received == everything, f"{len(received):,}")
    soak.check_flat("file: memory is flat", memory)


def kill_a_node_of_a_file(soak: Soak) -> None:
    clip, out = write_clip(soak.folder / "cut.avi", 5000, *SIZE), soak.folder / "cut"
    with soak.graph(clip, "--out", out, "--set=nodes.cues.placement=process") as run:
        wait_until(lambda: line_count(out))
        node_processes(run)["cues"].kill()
        status = run.wait(PATIENCE_SECONDS)
    kept = written_seqs(out)
    held = status == 1 and "cues: killed" in soak.log and kept == list(range(len(kept)))
    soak.check("file: a killed node fails the run by name, and the labels so far are kept", held)


def next_after(subscriber: Subscriber, moment: float) -> float:
    """Seconds from `moment` to the labels of a frame that was captured after it."""
    while time.time() < moment + PATIENCE_SECONDS:
        with suppress(TimeoutError):
            if next(subscriber).stamp.seconds > moment + 0.05:
                return time.time() - moment
    raise TimeoutError("the labels never came back")


def times_out_with(subscriber: Subscriber, error: type[TimeoutError]) -> bool:
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        try:
            next(subscriber)
        except TimeoutError as raised:
            if isinstance(raised, error):
                return True
    return False


def freeze_a_live_subscriber(soak: Soak, run: psutil.Popen, subscriber: Subscriber, endpoint: str, frames: int) -> None:
    with outside_reader(endpoint) as frozen:
        wait_until(frozen.net_connections)
        time.sleep(0.5)
        frozen.suspend()
        memory, nodes = [], node_processes(run).values()
        for _ in range(frames):
            next_after(subscriber, time.time() - 1)
            memory.append(megabytes(run, *nodes))
    soak.check_flat(f"live: {frames:,} frames flow past a frozen subscriber, and memory is flat", memory)


def kill_live_nodes(soak: Soak, run: psutil.Popen, subscriber: Subscriber) -> None:
    for name in (*STAGES, "gateway", "previews"):
        time.sleep(5)
        node_processes(run)[name].kill()
        seconds = next_after(subscriber, time.time())
        soak.check(f"live: labels resume after {name} is killed", seconds < RESUME_SECONDS, f"{seconds:.1f} s")


def break_the_camera(soak: Soak, camera: MjpegCamera, subscriber: Subscriber) -> None:
    for fault in (camera.freeze, camera.vanish):
        fault()
        silent = times_out_with(subscriber, PublisherSilent)
        time.sleep(6)
        camera.resume()
        seconds = next_after(subscriber, time.time())
        soak.check(f"live: a camera may {fault.__name__}: silent, then labels resume", silent, f"{seconds:.1f} s")


def publish_bad_messages(soak: Soak, subscriber: Subscriber, endpoint: str) -> None:
    """In the dead graph's place."""
    topic, body = wire.encode(TOPIC, EndOfStream(), "", 0)
    bad = [msgpack.packb(msgpack.unpackb(body) | {"version": 0}), body[:-1], b"\xc1", bytes(MAX_MESSAGE_BYTES + 1)]
    with closing(Transport()) as transport, transport.bind(zmq.XPUB, endpoint, {zmq.RCVTIMEO: 60_000}) as impostor:
        while impostor.recv()[1:] != topics.HEARTBEAT.encode():
            pass
        for count, message in enumerate(bad, 1):
            impostor.send_multipart([topic, message], copy=False)
            wait_until(lambda: subscriber.malformed >= count)  # noqa: B023
    soak.check("live: wrong-version, malformed and oversized messages are counted", subscriber.malformed == len(bad))


def soak_live(soak: Soak, frames: int) -> None:
    endpoint = free_endpoint()
    with (
        MjpegCamera(free_port(), moving_disc(30, *SIZE), fps=100) as camera,
        subscribe(endpoint, timeout=1, latest=True) as subscriber,
    ):
        with soak.graph(camera.url, "--publish", endpoint, "--set=placement=process") as run:
            next_after(subscriber, time.time())
            freeze_a_live_subscriber(soak, run, subscriber, endpoint, frames)
            camera.fps = 30
            kill_live_nodes(soak, run, subscriber)
            soak.check("live: a slow subscriber sees what it missed", subscriber.missed, f"{subscriber.missed:,}")
            break_the_camera(soak, camera, subscriber)
            children = run.children()
            run.kill()
            with suppress(TimeoutError):
                wait_until(lambda: all(map(is_gone, children)), 10)
            soak.check("live: a killed launcher leaves no process", all(map(is_gone, children)))
        soak.check("live: the subscriber sees that the publisher is gone", times_out_with(subscriber, PublisherGone))
        publish_bad_messages(soak, subscriber, endpoint)
        restarts = subscriber.restarts
        with soak.graph(camera.url, "--publish", endpoint):
            next_after(subscriber, time.time())
            soak.check("live: the subscriber carries on after a restart", subscriber.restarts == restarts + 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000, help="the file's length; the live run has a twentieth")
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--only", choices=("file", "live"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sfg-soak-") as folder:
        soak = Soak(Path(folder), arguments.preset)
        try:
            if arguments.only != "live":
                soak_file(soak, max(arguments.frames, 1000))
                kill_a_node_of_a_file(soak)
            if arguments.only != "file":
                soak_live(soak, max(arguments.frames // 20, 50))
        except Exception:
            print(soak.log, file=sys.stderr)
            raise
    print(f"{soak.failures} checks failed" if soak.failures else "every check held")
    return 1 if soak.failures else 0


if __name__ == "__main__":
    sys.exit(main())
