"""Telling from a video or HEIF file's structure whether it is whole.

Frame counts can't tell: edit lists and variable rates make them differ from what a whole file plays. But MP4, Matroska
and AVI are chains of chunks that state their sizes, and a transport stream is a row of equal packets.
"""

import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

_LONGEST_HEADER = 16
_MP4_BOXES = (b"mdat", b"moov", b"moof")
_EBML_SEGMENT, _EBML_CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_UNSTATED_RIFF_SIZES = (0, 0xFFFFFFFF)
_TS_SYNC = b"G"
_TS_PACKETS_A_READ = 10_000

_Chunk = tuple[int, int | None]
"""How far on the next header lies, which may be inside this chunk, and the chunk's length if it states one."""
_Parser = Callable[[bytes], _Chunk | None]


@dataclass(frozen=True)
class Fault:
    cut_off: bool
    position: int
    """Where the first chunk that isn't whole begins."""

    def __str__(self) -> str:
        return "is cut off" if self.cut_off else f"is damaged at byte {self.position:,}"


def structural_fault(file: IO[bytes]) -> Fault | None:
    """None for a file that is whole or of a format that can't show it."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(1024)
    if start[4:8] in (b"ftyp", b"wide", *_MP4_BOXES):
        return _walk(file, size, _mp4_box)
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return _walk(file, size, _ebml_element)
    if start.startswith(b"RIFF") and start[8:12] == b"AVI ":
        return _walk(file, size, _riff_chunk)
    for packet, offset in ((188, 0), (192, 4)):
        if start[offset::packet].startswith(3 * _TS_SYNC):
            return _check_packets(file, size, packet, offset)
    return None


def _check_packets(file: IO[bytes], size: int, packet: int, offset: int) -> Fault | None:
    """Each packet has a sync byte at `offset`."""
    file.seek(0)
    while block := file.read(packet * _TS_PACKETS_A_READ):
        marks = block[offset::packet]
        if rest := marks.lstrip(_TS_SYNC):
            return Fault(False, file.tell() - len(block) + packet * (len(marks) - len(rest)))
    return Fault(True, size - size % packet) if size % packet else None


def _walk(file: IO[bytes], size: int, parse: _Parser) -> Fault | None:
    """Whatever trails the content is ignored: phones and recorders put extras there."""
    position = stated_end = 0
    open_ended = False
    while position < size:
        file.seek(position)
        header = file.read(_LONGEST_HEADER).ljust(_LONGEST_HEADER, b"\0")
        inside = position < stated_end
        chunk = parse(header)
        if chunk is None:
            return Fault(False, position) if inside else None
        step, length = chunk
        open_ended = open_ended or length is None
        if length and position + length > size:
            return Fault(True, position) if inside or open_ended or _is_outermost(header) else None
        stated_end = max(stated_end, position + (length or 0))
        position += step
    return None


def _is_outermost(header: bytes) -> bool:
    return header[:4] in (b"RIFF", _EBML_SEGMENT) or header[4:8] in _MP4_BOXES


def _mp4_box(header: bytes) -> _Chunk | None:
    length, long_length = struct.unpack(">I4xQ", header)
    length = long_length if length == 1 else length
    return (length, length) if length >= 8 else None


def _ebml_element(header: bytes) -> _Chunk | None:
    # The leading zeros of the id, and of the size after it, say how many bytes each takes.
    id_bytes = 9 - header[0].bit_length()
    size_bytes = 9 - header[id_bytes].bit_length()
    if id_bytes > 4 or size_bytes > 8:
        return None
    head, unstated = id_bytes + size_bytes, (1 << 7 * size_bytes) - 1
    body = int.from_bytes(header[id_bytes:head], "big") & unstated
    if header[:id_bytes] in (_EBML_SEGMENT, _EBML_CLUSTER):
        return head, None if body == unstated else head + body
    return head + body, head + body


def _riff_chunk(header: bytes) -> _Chunk | None:
    kind, body = struct.unpack_from("<4sI", header)
    if kind in (b"RIFF", b"LIST"):
        return 12, None if body in _UNSTATED_RIFF_SIZES else 8 + body
    return (8 + body + body % 2, 8 + body) if kind.rstrip().isalnum() else None
