"""Messages between the threads of one process, passed by reference.

The socket carries a ticket in place of the encoded message, so queues, waiting and dropping are ZeroMQ's as ever.
The ticket's buffer holds the message, which therefore lives exactly as long as ZeroMQ or a reader has that buffer.
"""

import itertools
import secrets
from weakref import WeakValueDictionary

import zmq

from sfg_stream import wire


class _Ticket(bytearray):
    delivery: wire.Delivery


# Secret, so that no message from outside the process can pass for a ticket.
_PREFIX = secrets.token_bytes(8)
_TICKET_BYTES = 16
_numbers = itertools.count()
_tickets: WeakValueDictionary[bytes, _Ticket] = WeakValueDictionary()


def pack(delivery: wire.Delivery) -> wire.Parts:
    """What to send, on an inproc endpoint only."""
    ticket = _Ticket(_PREFIX + next(_numbers).to_bytes(8, "little"))
    ticket.delivery = delivery
    _tickets[bytes(ticket)] = ticket
    return delivery.topic.encode(), zmq.Frame(ticket, copy=False)


def unpack(parts: wire.Parts) -> wire.Delivery:
    """The message that was passed by reference or encoded. Raises MessageError if it is neither."""
    ticket = _tickets.get(bytes(parts[1])) if len(parts) == 2 and len(parts[1]) == _TICKET_BYTES else None
    return ticket.delivery if ticket else wire.decode(parts)
