"""Reading endpoints, where ZeroMQ would take a wrong one in silence."""

import ipaddress
import re
import socket
import sys
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from sfg_stream.errors import InputError

Port = Annotated[int, Meta(ge=0, le=65535)]
"""To listen on. 0 is any free one."""

_TCP = re.compile(r"tcp://(?:\[([0-9A-Fa-f:.]+(?:%\w+)?)\]|([\w.-]+|\*)):(\d{1,5})", re.ASCII)


def tcp_address(endpoint: str) -> tuple[str, int] | None:
    """Host and port, or None for an endpoint that can't leave this machine. Anything else is refused."""
    if endpoint.startswith("ipc://") and sys.platform == "win32":
        raise InputError(f"{endpoint} is a Unix socket, which ZeroMQ lacks on Windows; use tcp://127.0.0.1:PORT")
    if re.fullmatch(r"(ipc|inproc)://[^\0]+", endpoint):
        return None
    match = _TCP.fullmatch(endpoint)
    if not match or not 0 < int(match[3]) < 2**16:
        raise InputError(f"'{endpoint}' is not an endpoint; one looks like tcp://127.0.0.1:5555 or ipc:///path")
    return match[1] or match[2], int(match[3])


def is_loopback(host: str) -> bool:
    """Other names than localhost don't count, because what they stand for can change."""
    address = _ip_address(host)
    return address.is_loopback if address else host == "localhost"


def url_of(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def to_listen_on(endpoint: str) -> str:
    """Where to listen so as to be reached at `endpoint`. A host's own name often means loopback to itself."""
    address = tcp_address(endpoint)
    if address is None or address[0] == "localhost" or _ip_address(address[0]):
        return endpoint
    return f"tcp://*:{address[1]}"


def socket_file(endpoint: str) -> Path | None:
    scheme, _, path = endpoint.partition("://")
    return Path(path) if scheme == "ipc" and not path.startswith(("@", "*")) else None


def check_vacant(path: Path) -> None:
    """ZeroMQ deletes whatever is at the path that it is to listen on. Only a dead program's socket may go."""
    if not path.exists():
        return
    if not path.is_socket():
        raise InputError(f"can't listen on ipc://{path}: a file of that name exists")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        if probe.connect_ex(str(path)) == 0:
            raise InputError(f"can't listen on ipc://{path}: Address already in use")


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
