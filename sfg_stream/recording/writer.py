"""Writing a recording so that whatever has been flushed can be read, however the run ends."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from mcap.writer import Writer

from sfg_stream import topics, wire
from sfg_stream.errors import SfgError
from sfg_stream.messages import Frame
from sfg_stream.messages.header import NANOSECONDS, Header
from sfg_stream.messages.labels import Labels
from sfg_stream.recording import format
from sfg_stream.recording.container import MAX_RECORD_BYTES
from sfg_stream.recording.timeline import Timeline
from sfg_stream.text.redaction import safe_line

_FLUSH_SECONDS = 0.4
_FLUSH_BYTES = 8 * 2**20
_STORED: dict[str, type] = {topics.FRAMES: Frame, topics.FIGURE_GROUND: Labels}
_ARRAY_SCHEMA = {
    "description": "An array: `data` holds its values little-endian, in row-major order. An image has `compression`:"
    " jpeg, or lossless, where `data` is Zstandard over (channels, height, width) bytes whose running sums"
    " across and down, modulo 256, are the planes gray, or B-G, G and R-G. Deeper pictures have zstd, which is"
    " Zstandard over the values, or steps: over the byte planes of the zigzag-coded steps between them, as integers.",
    "type": "object",
    "properties": {"dtype": {"type": "string"}, "shape": {"type": "array"}, "data": {"contentEncoding": "binary"}},
}


class RecordingWriter:
    def __init__(
        self, path: Path, config: Mapping[str, Any], overwrite: bool = False, quality: int | None = None
    ) -> None:
        """Creates the file at once. `config` is as `effective_config` gives it; `quality` makes the frames JPEG."""
        self._path, self._timeline = path, Timeline()
        self._encode = wire.Encoder("lossless") if quality is None else wire.Encoder("jpeg", quality)
        self._counts: Counter[str] = Counter()
        self._unflushed_since: dict[str, int] = {}
        self._unflushed_bytes, self._flush_at = 0, float("inf")
        self._file = path.open("wb" if overwrite or (path.exists() and not path.stat().st_size) else "xb")
        # Chunks end only in `flush`, so a frame and its labels are always in the same one.
        self._mcap = Writer(self._file, chunk_size=MAX_RECORD_BYTES, enable_data_crcs=True)
        with self._writing():
            self._mcap.start(format.PROFILE)
            about = {
                "version": str(format.VERSION),
                "writer": f"sfg-stream {version('sfg-stream')}",
                "frames": format.LOSSLESS if quality is None else f"JPEG at quality {quality}",
                "config": msgspec.json.encode(config).decode(),
            }
            self._mcap.add_metadata(format.ABOUT, about)
            self._channels = self._register(list(config["sources"]))
            self._mcap.flush()

    def attach_ignore_mask(self, source: str, image_file: bytes) -> None:
        with self._writing():
            self._mcap.add_attachment(0, 0, format.IGNORE_MASK + source, "application/octet-stream", image_file)

    def note_break(self, header: Header, cause: str) -> None:
        """Say why labelling the recording again may give other labels, from this frame on."""
        with self._writing():
            self._mcap.add_metadata(format.BREAK, {"source": header.source, "seq": str(header.seq), "cause": cause})

    def write(self, frame: Frame, labels: Labels) -> None:
        source, at = labels.source, self._timeline(labels)
        # A file may be labelled much faster than it plays, and a cut should cost little of either time.
        if at - self._unflushed_since.get(source, at) >= _FLUSH_SECONDS * NANOSECONDS:
            self._flush()
        self._unflushed_since.setdefault(source, at)
        self._flush_at = min(self._flush_at, time.monotonic() + _FLUSH_SECONDS)
        for stream, message in ((topics.FRAMES, frame), (topics.FIGURE_GROUND, labels)):
            _, payload = self._encode(topics.topic(source, stream), message)
            self._mcap.add_message(self._channels[source, stream], at, payload, at, self._counts[source] % 2**32)
            self._unflushed_bytes += len(payload)
        self._counts[source] += 1
        self.flush_if_due()

    def flush_if_due(self) -> None:
        """Call it several times a second, also while no frames come."""
        if self._unflushed_bytes >= _FLUSH_BYTES or time.monotonic() >= self._flush_at:
            self._flush()

    def close(self, incomplete: Mapping[str, str] | None = None) -> None:
        """`incomplete` says, by source, why it gave fewer frames than it should have."""
        if not self._file.closed:
            with self._writing():
                for source, cause in (incomplete or {}).items():
                    self._mcap.add_metadata(format.INCOMPLETE, {"source": source, "cause": safe_line(cause)})
                self._mcap.finish()
                self._file.close()

    def _register(self, sources: list[str]) -> dict[tuple[str, str], int]:
        channels = {}
        for stream, kind in _STORED.items():
            description = msgspec.json.encode(msgspec.json.schema(kind, schema_hook=lambda _: _ARRAY_SCHEMA))
            schema = self._mcap.register_schema(f"sfg_stream.{kind.__name__}", "jsonschema", description)
            for source in sources:
                channels[source, stream] = self._mcap.register_channel(topics.topic(source, stream), "msgpack", schema)
        return channels

    def _flush(self) -> None:
        with self._writing():
            self._mcap.flush()
        self._unflushed_since.clear()
        self._unflushed_bytes, self._flush_at = 0, float("inf")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # An index after a torn record would make the file look whole.
            with suppress(OSError):
                self._file.close()
            raise SfgError(f"can't write {self._path}: {error.strerror}; the recording is cut off there") from None
