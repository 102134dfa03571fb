"""What a subscriber that falls behind is given, and how it learns that a stream was not whole."""

import time
from contextlib import closing, contextmanager
from dataclasses import replace

import msgpack
import pytest

from bus_support import TOPIC, make_labels, plain_socket
from sfg_stream import InputError, Stamp, StreamFailed, subscribe, topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import Transport
from support import free_endpoint, wait_until


@contextmanager
def joined(sources=("camera",), live=(), **options):
    """An outlet, and a counted subscriber that has heard its heartbeat."""
    endpoint = free_endpoint()
    with closing(Transport()) as transport, subscribe(endpoint, timeout=60, **options) as subscriber:
        outlet = Outlet(transport, endpoint, sources, 1, live, lambda: False)
        wait_until(lambda: outlet.serve() or (outlet.ready and subscriber.publisher_alive))
        yield outlet, subscriber, transport


def send(outlet, seq, source="camera", seconds=None):
    """Frames are stamped a tenth of a second apart, unless `seconds` is given."""
    labels = replace(
        make_labels(seq, source=source), stamp=Stamp.from_seconds(seq / 10 if seconds is None else seconds)
    )
    outlet.sources.note(delivery := wire.Delivery(topics.topic(source, topics.FIGURE_GROUND), "run", seq, labels))
    outlet.publish(delivery.parts)


def read_after_the_end(outlet, subscriber):
    for source in outlet.sources.running:
        outlet.end(source)
    wait_until(lambda: not subscriber.publisher_alive)
    return [(labels.source, labels.seq) for labels in subscriber]


def test_a_live_source_is_skipped_to_its_newest_labels_and_a_file_beside_it_is_not():
    with joined(("camera", "file"), live=["camera"]) as (outlet, subscriber, _):
        for seq in range(30):
            send(outlet, seq)
            send(outlet, seq, "file")
        received = read_after_the_end(outlet, subscriber)
    fresh = [seq for source, seq in received if source == "camera"]
    assert fresh in ([27, 28, 29], [28, 29], [29])
    assert [seq for source, seq in received if source == "file"] == list(range(30))
    assert subscriber.missed == 30 - len(fresh)


def test_labels_age_even_if_their_stamps_stand_still():
    with joined(live=["camera"]) as (outlet, subscriber, _):
        send(outlet, 0, seconds=0)
        wait_until(lambda: subscriber._inbox._queue)
        time.sleep(0.3)
        send(outlet, 1, seconds=0)
        assert (read_after_the_end(outlet, subscriber), subscriber.missed) == ([("camera", 1)], 1)


def test_a_backlog_is_kept_for_those_who_ask():
    with joined(live=["camera"], backlog=True) as (outlet, subscriber, _):
        for seq in range(30):
            send(outlet, seq)
        assert (len(read_after_the_end(outlet, subscriber)), subscriber.missed) == (30, 0)
    with pytest.raises(InputError, match="not both"):
        subscribe(free_endpoint(), latest=True, backlog=True)


def test_an_incomplete_source_is_raised_after_the_others_have_ended():
    with joined(("cut", "whole")) as (outlet, subscriber, _):
        outlet.end("cut", "clip\udce9.mp4 is cut off")
        send(outlet, 0, "whole")
        outlet.end("whole")
        assert next(subscriber).source == "whole"
        with pytest.raises(StreamFailed, match=r"incomplete: clip\?.mp4 is cut off"):
            next(subscriber)


def test_the_subscriber_of_a_whole_source_ends_normally_beside_an_incomplete_one():
    with joined(("cut", "whole"), source="whole") as (outlet, subscriber, _):
        outlet.end("cut", "it is cut off")
        send(outlet, 0, "whole")
        assert read_after_the_end(outlet, subscriber) == [("whole", 0)]


def test_a_source_that_ended_before_a_subscriber_joined_ends_for_it_too():
    endpoint = free_endpoint()
    with closing(Transport()) as transport:
        outlet = Outlet(transport, endpoint, ["cut", "camera"], 0, ["camera"], lambda: False)
        outlet.end("cut", "it is cut off")
        with subscribe(endpoint, source="cut", timeout=60) as late:
            wait_until(lambda: outlet.serve() or late._inbox.exhausted)
            with pytest.raises(StreamFailed, match="it is cut off"):
                next(late)


def test_a_counted_subscriber_does_not_wait_for_a_publisher_that_died_in_a_file():
    with joined() as (outlet, subscriber, transport):
        send(outlet, 0)
        assert next(subscriber).seq == 0
        transport.close()
        with pytest.raises(StreamFailed, match="went away before its end"):
            next(subscriber)
        assert subscriber.missed


def test_a_reader_that_knows_only_failed_hears_of_an_incomplete_stream():
    endpoint = free_endpoint()
    with closing(Transport()) as transport, plain_socket(endpoint, "/") as socket:
        outlet = Outlet(transport, endpoint, ["camera"], 1, (), lambda: False)
        wait_until(lambda: outlet.serve() or outlet.ready)
        outlet.end("camera", "it is cut off")
        end = msgpack.unpackb(socket.recv_multipart()[1])
    assert (end["version"], end["failed"], end["last"], end["incomplete"]) == (1, True, True, "it is cut off")


@pytest.mark.parametrize(
    "body", [{"type": "end", "failed": False, "last": True}, {"type": "heartbeat", "sources": ["a"], "paced": True}]
)
def test_messages_without_the_later_keys_are_read(body):
    message = wire.decode([TOPIC.encode(), msgpack.packb({"version": 1, "run": "", "counter": 0} | body)]).message
    assert not any(value for key, value in vars(message).items() if key not in body)
