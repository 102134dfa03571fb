"""CURVE keys. A graph has one key, which all its hosts share, and each client has its own."""

import os
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import zmq

from sfg_stream.errors import InputError

GRAPH = "graph"
_MAX_BYTES = 2**20

Z85 = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class Key(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: Literal[1]
    public: Z85
    secret: Z85
    server: Z85
    """The graph's public key."""
    allowed: dict[str, Z85] = {}
    """In the graph's own key: the public key of each client, by name."""

    @staticmethod
    def generate(server: str | None = None) -> "Key":
        """A client's key for this server, or else a graph's."""
        public, secret = (half.decode() for half in zmq.curve_keypair())
        return Key(version=1, public=public, secret=secret, server=server or public)

    @property
    def is_graphs(self) -> bool:
        return self.public == self.server

    def __repr__(self) -> str:
        return f"Key(public={self.public!r})"


def read_key(path: str | Path) -> Key:
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a key file in it, such as {path / GRAPH}.key")
    try:
        with path.open("rb") as file:
            return msgspec.json.decode(file.read(_MAX_BYTES).decode("utf-8-sig"), type=Key)
    except OSError as error:
        raise InputError(f"can't read the key {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a key from `sfg keygen`: {error}") from None


def write_key(path: Path, key: Key) -> None:
    """Only its owner can ever read the file, and it is replaced whole or not at all."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    with os.fdopen(descriptor, "wb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(key)) + b"\n")
    Path(draft).replace(path)
