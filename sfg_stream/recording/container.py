"""Reading an MCAP file without its index, which a file that was cut off doesn't have.

The `mcap` library's readers either need the index or read everything. This hops from record to record instead.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

from sfg_stream.errors import MessageError
from sfg_stream.inputs.mcap_files import MAGIC
from sfg_stream.vision.limits import MAX_MESSAGE_BYTES

MAX_RECORD_BYTES = 2 * MAX_MESSAGE_BYTES
"""A chunk has to hold a frame and its labels."""

_PREFIX = struct.Struct("<BQ")
_DATA_END = struct.Struct("<9xI")
_FOOTER = struct.Struct("<9xQ8xI")
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Place:
    """Where a record's content lies."""

    opcode: int
    offset: int
    length: int


def is_finished(file: BinaryIO, size: int) -> bool:
    file.seek(size - len(MAGIC))
    return file.read() == MAGIC


def checksums_match(file: BinaryIO, size: int) -> tuple[bool | None, bool | None]:
    """For a finished file: whether its data, and whether its index, is as written. None if it has no checksum."""
    file.seek(footer := max(0, size - len(MAGIC) - _FOOTER.size))
    index_start, index_crc = _FOOTER.unpack(file.read(_FOOTER.size).ljust(_FOOTER.size, b"\0"))
    if not _DATA_END.size <= index_start <= footer:
        return None, None if not index_start else False
    file.seek(data_end := index_start - _DATA_END.size)
    (data_crc,) = _DATA_END.unpack(file.read(_DATA_END.size))
    spans = (0, data_end, data_crc), (index_start, size - len(MAGIC) - 4, index_crc)
    data, index = (_checksum(file, start, end) == crc if crc else None for start, end, crc in spans)
    return data, index


def _checksum(file: BinaryIO, start: int, end: int) -> int:
    crc = 0
    file.seek(start)
    for offset in range(start, end, _BLOCK_BYTES):
        crc = zlib.crc32(file.read(min(_BLOCK_BYTES, end - offset)), crc)
    return crc


def places(file: BinaryIO, start: int, end: int) -> Iterator[Place]:
    """The records between two offsets. Raises MessageError where they stop making sense."""
    while start < end:
        file.seek(start)
        opcode, length = _PREFIX.unpack(file.read(_PREFIX.size).ljust(_PREFIX.size, b"\0"))
        if length > MAX_RECORD_BYTES:
            raise MessageError(f"the record at byte {start:,} is past the limit of {MAX_RECORD_BYTES >> 20:,} MB")
        if not opcode or start + _PREFIX.size + length > end:
            raise MessageError(f"the record at byte {start:,} is broken")
        yield Place(opcode, start + _PREFIX.size, length)
        start += _PREFIX.size + length


def content(file: BinaryIO, place: Place, at_most: int = MAX_RECORD_BYTES) -> bytes:
    file.seek(place.offset)
    return file.read(min(place.length, at_most))


def parse(kind: Any, data: bytes) -> Any:
    """The content of a record as `kind`, one of the `mcap` library's record classes."""
    length = (len(data),) if kind is records.Message else ()
    try:
        return kind.read(ReadDataStream(BytesIO(data)), *length)
    except (McapError, struct.error, ValueError, OverflowError):
        raise MessageError(f"a {kind.__name__.lower()} record is malformed") from None


def unchunk(data: bytes) -> Iterator[records.Channel | records.Message]:
    """The channels and messages in a chunk's content."""
    chunk = parse(records.Chunk, data)
    if chunk.compression not in ("", "zstd"):
        raise MessageError(f"the compression {chunk.compression!r:.20} is not supported")
    if chunk.uncompressed_size > MAX_RECORD_BYTES:
        raise MessageError(f"a chunk is past the limit of {MAX_RECORD_BYTES >> 20:,} MB")
    inner = _decompress(chunk.data, chunk.uncompressed_size) if chunk.compression else chunk.data
    if chunk.uncompressed_crc not in (0, zlib.crc32(inner)):
        raise MessageError("the checksum doesn't match")
    file = BytesIO(inner)
    for place in places(file, 0, len(inner)):
        if place.opcode in (Opcode.CHANNEL, Opcode.MESSAGE):
            yield parse(records.Channel if place.opcode == Opcode.CHANNEL else records.Message, content(file, place))


def _decompress(data: bytes, size: int) -> bytes:
    """Exactly `size` bytes from Zstandard data, whatever size that claims for itself."""
    try:
        inner = zstandard.ZstdDecompressor().stream_reader(data).read(size)
    except zstandard.ZstdError:
        inner = b""
    if len(inner) != size:
        raise MessageError("compressed data doesn't decompress")
    return inner
