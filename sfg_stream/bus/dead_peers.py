"""Telling a subscriber whose host has vanished from one that is merely slow.

Keep-alives only cover an idle connection. With data waiting, TCP goes on trying for a quarter of an hour, and its
own time limit would also drop a reader that is there but has stopped reading.
"""

import os
import socket
import struct
import sys
from contextlib import suppress

_SILENCE_MS = 10_000
_TCP_RTO_MAX_MS = 44
# Linux's tcp_info, as far as: unanswered retransmissions, unanswered probes, milliseconds since the last answer.
_TCP_INFO = struct.Struct("=2xBB52xI")


def hang_up_if_unreachable(descriptor: int) -> None:
    """ZeroMQ, whose connection this is, then sees it as closed. Does nothing except to TCP on Linux."""
    if sys.platform != "linux":
        return
    with suppress(OSError):
        duplicate = os.dup(descriptor)
        with socket.socket(socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK, 0, duplicate) as connection:
            state = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            retransmissions, probes, silence_ms = _TCP_INFO.unpack(state)
            if max(retransmissions, probes) >= 3 and silence_ms > _SILENCE_MS:
                connection.shutdown(socket.SHUT_RDWR)
            # Probes grow ever rarer, up to two minutes apart. Linux 6.15 and later can be told otherwise.
            connection.setsockopt(socket.IPPROTO_TCP, _TCP_RTO_MAX_MS, 2000)
