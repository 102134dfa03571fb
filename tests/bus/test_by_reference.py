"""Messages between threads, which pass by reference."""

import weakref
from contextlib import closing

import pytest

from bus_support import TOPIC, make_labels
from sfg_stream import wire
from sfg_stream.bus import by_reference
from sfg_stream.bus.links import Publisher, Subscription
from sfg_stream.bus.transport import Transport
from sfg_stream.errors import MessageError
from support import wait_until


@pytest.fixture
def link():
    """A live publisher and its two subscribers."""
    with closing(Transport()) as transport:
        publisher = Publisher(transport, "inproc://link", {TOPIC: "ab"}, False, lambda _: None)
        readers = [Subscription(transport, ["inproc://link"], name, 2) for name in "ab"]
        for reader in readers:
            reader.join(TOPIC)
        publisher.wait_for_subscribers()
        yield publisher, *readers


def test_every_reader_gets_the_message_itself_and_can_pass_it_on_encoded(link):
    publisher, *readers = link
    publisher.publish(TOPIC, labels := make_labels(7))
    for reader in readers:
        delivery = reader.receive(60_000)
        assert delivery.message is labels
        passed_on = wire.decode(delivery.parts)
        assert (passed_on.run, passed_on.counter, passed_on.message.to_line()) == (delivery.run, 0, labels.to_line())


def test_a_message_is_kept_only_while_it_is_queued_for_someone(link):
    publisher, reading, stalled = link
    alive = weakref.WeakSet()
    for seq in range(100):
        alive.add(labels := make_labels(seq))
        publisher.publish(TOPIC, labels)
        reading.receive(0)
    del labels
    while reading.receive(0):
        pass
    wait_until(lambda: len(alive) < 10)
    assert stalled.receive(0).message.seq == 0
    while stalled.receive(0):
        pass
    wait_until(lambda: not alive)


def test_bytes_that_merely_look_like_a_ticket_are_malformed():
    topic, ticket = by_reference.pack(wire.Delivery(TOPIC, "run", 0, make_labels(0)))
    with pytest.raises(MessageError):
        by_reference.unpack([topic, bytes(8) + ticket.bytes[8:]])
