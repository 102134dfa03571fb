"""What outside subscribers get from a file: the outlet and `subscribe`, over real sockets."""

import asyncio
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count, islice

import msgpack
import pytest
import zmq

from bus_support import TOPIC, FileFeed, make_labels, plain_seqs, plain_socket
from sfg_stream import InputError, PublisherGone, PublisherSilent, StreamFailed, subscribe, topics, wire
from sfg_stream.bus import transport
from sfg_stream.bus.transport import Transport
from sfg_stream.messages import EndOfStream, Heartbeat
from support import free_endpoint, wait_until

# Far more, in number and in bytes, than all the queues on the way can hold.
MANY, LARGE = 800, 4000


@pytest.fixture(params=["tcp", "ipc"])
def endpoint(request):
    with tempfile.TemporaryDirectory() as folder:
        yield free_endpoint() if request.param == "tcp" else f"ipc://{folder}/labels"


def seqs(labels):
    return [each.seq for each in labels]


@contextmanager
def program(code, *arguments):
    command = [
        sys.executable,
        "-c",
        f"import sys; from time import sleep; from sfg_stream import subscribe\n{code}",
        *arguments,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def publisher(endpoint):
    """A bare socket, once `subscribe` has joined it."""
    with closing(Transport()) as bus:
        socket = bus.bind(zmq.XPUB, endpoint, {zmq.RCVTIMEO: 60_000, zmq.LINGER: 1000})
        wait_for_join(socket)
        yield socket


def wait_for_join(socket):
    while socket.recv() != b"\1" + topics.HEARTBEAT.encode():
        pass


def test_a_slow_counted_subscriber_gets_everything(endpoint):
    with FileFeed(endpoint, MANY, points=LARGE) as feed, subscribe(endpoint, timeout=60) as subscriber:
        feed.wait_until_held()
        assert feed.sent < MANY
        assert subscriber.publisher_alive
        assert seqs(subscriber) == list(range(MANY))
        assert (subscriber.missed, subscriber.restarts, subscriber.malformed) == (0, 0, 0)
        wait_until(lambda: feed.finished)


@pytest.mark.parametrize("prefix", ["", TOPIC])
def test_a_plain_socket_that_dawdles_over_the_last_frames_gets_them_and_the_end(endpoint, prefix):
    with FileFeed(endpoint, 100, points=200) as feed, plain_socket(endpoint, prefix, queue=1) as socket:
        received = list(islice(plain_seqs(socket), 60))
        feed.wait_until_held()
        assert (feed.sent, feed.finished) == (100, False)
        assert received + list(plain_seqs(socket)) == list(range(100))
        # It neither reads on nor hangs up, and yet the publisher can go.
        wait_until(lambda: feed.finished)


def test_heartbeats_for_another_subscriber_do_not_keep_the_publisher_waiting_after_the_end(endpoint):
    with (
        FileFeed(endpoint, 3, wait_for=2) as feed,
        subscribe(endpoint, timeout=60) as subscriber,
        plain_socket(endpoint, "/", queue=1) as socket,
    ):
        assert list(plain_seqs(socket)) == seqs(subscriber) == [0, 1, 2]
        wait_until(lambda: feed.finished)


def test_several_counted_subscribers_all_get_everything(endpoint):
    with (
        FileFeed(endpoint, MANY, wait_for=3, points=LARGE) as feed,
        plain_socket(endpoint, "/", TOPIC, queue=2) as socket,
        subscribe(endpoint, timeout=60) as first,
        ThreadPoolExecutor() as pool,
    ):
        # Two subscriptions of one socket are one subscriber.
        wait_until(lambda: first.publisher_alive)
        assert not socket.poll(200)
        quick = [pool.submit(seqs, each) for each in (first, subscribe(endpoint, timeout=60))]
        feed.wait_until_held()
        assert [list(plain_seqs(socket)), *(each.result() for each in quick)] == [list(range(MANY))] * 3


def test_one_that_left_before_the_start_is_not_counted():
    endpoint = free_endpoint()
    with FileFeed(endpoint, 5, wait_for=2) as feed:
        with subscribe(endpoint) as early:
            wait_until(lambda: early.publisher_alive)
        feed.wait_until_alone()
        with subscribe(endpoint, timeout=0.5) as first:
            wait_until(lambda: first.publisher_alive)
            with pytest.raises(PublisherSilent):
                next(first)
            assert feed.sent == 0
            assert seqs(subscribe(endpoint)) == list(range(5))
            wait_until(lambda: not first.publisher_alive)
            assert seqs(first) == list(range(5))


def test_a_dead_subscriber_is_not_waited_for(endpoint):
    with (
        FileFeed(endpoint, MANY, wait_for=2, points=LARGE) as feed,
        program("kept = subscribe(sys.argv[1]); sleep(600)", endpoint) as doomed,
        ThreadPoolExecutor() as pool,
    ):
        survivor = pool.submit(seqs, subscribe(endpoint, timeout=60))
        feed.wait_until_held()
        doomed.kill()
        assert survivor.result() == list(range(MANY))
        wait_until(lambda: feed.finished)


def test_late_subscribers_never_stall_it_however_frozen(endpoint):
    with FileFeed(endpoint, 2 * MANY, points=LARGE) as feed, subscribe(endpoint, timeout=60) as counted:
        feed.wait_until_held()
        code = "s = subscribe(sys.argv[1])\nwhile not s.publisher_alive: sleep(.01)\nprint(flush=True); sleep(600)"
        with (
            plain_socket(endpoint, "", queue=1) as unread,
            subscribe(endpoint, timeout=60) as idle,
            program(code, endpoint) as frozen,
        ):
            frozen.stdout.readline()
            frozen.send_signal(signal.SIGSTOP)
            wait_until(lambda: idle.publisher_alive and unread.poll(0))
            assert seqs(counted) == list(range(2 * MANY))
            wait_until(lambda: feed.finished)
            late = seqs(idle)
            assert late == sorted(set(late))
            assert idle.missed >= MANY / 2


def test_a_subscriber_that_is_not_waited_for_gets_the_end_though_its_queue_was_full(endpoint):
    with FileFeed(endpoint, MANY, points=LARGE) as feed, plain_socket(endpoint, topics.UNPACED, "/", queue=1) as socket:
        wait_until(lambda: feed.sent == MANY)
        assert 0 < len(list(plain_seqs(socket))) < MANY


def test_a_subscriber_that_is_a_little_behind_at_the_end_loses_nothing(endpoint):
    with FileFeed(endpoint, 30) as feed, plain_socket(endpoint, topics.UNPACED, "/", queue=1) as socket:
        wait_until(lambda: feed.sent == 30)
        assert list(plain_seqs(socket)) == list(range(30))


def test_latest_starts_the_run_but_never_stalls_it(endpoint):
    with FileFeed(endpoint, 50) as feed, subscribe(endpoint, timeout=60, latest=True) as subscriber:
        wait_until(lambda: feed.finished and not subscriber.publisher_alive)
        assert seqs(subscriber) == [49]
        assert subscriber.missed == 49


def test_a_frozen_socket_that_asked_not_to_be_waited_for_is_not(endpoint):
    with FileFeed(endpoint, MANY, points=LARGE) as feed, plain_socket(endpoint, topics.UNPACED, "/", TOPIC, queue=1):
        wait_until(lambda: feed.finished)
        assert feed.sent == MANY


def test_a_restart_is_told_from_a_loss_and_silence_from_death(endpoint):
    with subscribe(endpoint, timeout=0.3) as subscriber:
        with pytest.raises(PublisherGone, match="no publisher answered"):
            next(subscriber)
        with publisher(endpoint) as socket:
            for counter in (0, 1, 5):
                socket.send_multipart(wire.encode(TOPIC, make_labels(counter), "first", counter))
            wait_until(lambda: subscriber.missed == 3)
            assert seqs(islice(subscriber, 3)) == [0, 1, 5]
            socket.send_multipart(wire.encode(topics.HEARTBEAT, Heartbeat(["camera"], False), "first", 0))
            with pytest.raises(PublisherSilent, match="sent no labels"):
                next(subscriber)
        with publisher(endpoint) as socket:
            socket.send_multipart(wire.encode(TOPIC, make_labels(0), "second", 0))
            socket.send_multipart(wire.encode(TOPIC, EndOfStream(), "second", 1))
            wait_until(lambda: subscriber.restarts and not subscriber.publisher_alive)
        assert seqs(subscriber) == [0]
        assert (subscriber.missed, subscriber.restarts) == (3, 1)


def test_bad_messages_are_counted_and_dropped(monkeypatch):
    monkeypatch.setitem(transport._COMMON_OPTIONS, zmq.MAXMSGSIZE, 2**20)
    endpoint, (topic, body) = free_endpoint(), wire.encode(TOPIC, make_labels(7), "run", 0)
    future = msgpack.packb(msgpack.unpackb(body) | {"version": 2})
    with subscribe(endpoint, timeout=60) as subscriber, publisher(endpoint) as socket:
        for parts in ([topic], [topic, b"\xc1"], [topic, body[:-1]], [topic, future], [b"/\xff" + topic, body]):
            socket.send_multipart(parts)
        wait_until(lambda: subscriber.malformed == 5)
        # ZeroMQ hangs up on this one, and by itself would never come back.
        socket.send_multipart([topic, bytes(2**21)])
        wait_for_join(socket)
        socket.send_multipart([topic, body])
        assert next(subscriber).seq == 7
        assert subscriber.malformed == 6


def test_a_failure_is_raised_after_the_labels_before_it():
    endpoint, encode = free_endpoint(), wire.Encoder()
    with subscribe(endpoint, timeout=60) as subscriber, publisher(endpoint) as socket:
        socket.send_multipart(encode(TOPIC, make_labels(0)))
        socket.send_multipart(encode(TOPIC, EndOfStream(failed=True)))
        assert next(subscriber).seq == 0
        with pytest.raises(StreamFailed):
            next(subscriber)


def test_a_misspelt_source_is_named():
    endpoint = free_endpoint()
    with FileFeed(endpoint, 1), pytest.raises(InputError, match="did you mean 'camera'"):
        next(subscribe(endpoint, timeout=60, source="camra"))


@pytest.mark.parametrize("typed", ["127.0.0.1:5555", "tcp://127.0.0.1", "tcp://127.0.0.1:99999", "tcp://*:5555", ""])
def test_a_mistyped_endpoint_is_refused_at_once(typed):
    with pytest.raises(InputError, match=r"tcp://127\.0\.0\.1:5555"):
        subscribe(typed)


@pytest.mark.parametrize(
    "code",
    [
        "kept = subscribe(sys.argv[1]); next(kept)",
        "for labels in subscribe(sys.argv[1]): break",
        "import asyncio\nasync def main():\n async for _ in subscribe(sys.argv[1]): break\nasyncio.run(main())",
    ],
)
def test_a_program_that_just_leaves_exits_cleanly_and_frees_the_publisher(code):
    endpoint = free_endpoint()
    heavy = "\nprint(*{'cv2', 'numba', 'onnxruntime'} & set(sys.modules), end='')"
    with FileFeed(endpoint, MANY, points=LARGE) as feed, program(code + heavy, endpoint) as process:
        assert process.communicate(timeout=60) == ("", "")
        assert process.returncode == 0
        wait_until(lambda: feed.finished)


def test_breaking_out_of_the_loop_frees_the_publisher():
    endpoint = free_endpoint()
    with FileFeed(endpoint, MANY, points=LARGE) as feed:
        for _ in subscribe(endpoint):
            break
        wait_until(lambda: feed.finished)


def test_closing_from_another_thread_ends_the_loop():
    with ThreadPoolExecutor() as pool, subscribe(free_endpoint()) as subscriber:
        waiting = pool.submit(list, subscriber)
        subscriber.close()
        assert waiting.result(60) == []


def test_async_for_gets_everything_however_often_it_is_cancelled():
    async def collect(subscriber):
        received = []
        for attempt in count():
            step = asyncio.ensure_future(anext(subscriber, None))
            for _ in range(attempt % 4):
                await asyncio.sleep(0)
            step.cancel()
            (result,) = await asyncio.gather(step, return_exceptions=True)
            if result is None:
                break
            if not step.cancelled():
                received.append(result.seq)
        return received

    endpoint = free_endpoint()
    with FileFeed(endpoint, MANY), subscribe(endpoint) as subscriber:
        received = asyncio.run(collect(subscriber))
    assert received == list(range(MANY))


def test_async_for_leaves_the_loop_running_while_it_waits():
    async def main(endpoint):
        async def collect():
            async with subscribe(endpoint) as subscriber:
                return [labels.seq async for labels in subscriber]

        with pytest.raises(PublisherGone):
            await anext(subscribe(endpoint, timeout=0.1))
        waiting = asyncio.create_task(collect())
        await asyncio.sleep(0.3)
        # Nothing is published until this task has had its turn.
        with FileFeed(endpoint, 20):
            return await waiting

    assert asyncio.run(main(free_endpoint())) == list(range(20))
