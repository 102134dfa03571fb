"""What `sfg info` says of a recording."""

import math
from collections.abc import Iterator
from datetime import datetime, timezone

import yaml

from sfg_stream.config.effective import LABEL_SECTIONS
from sfg_stream.errors import MessageError
from sfg_stream.messages.header import Stamp
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.text.redaction import safe_line

# A stamp outside these years counts from the start of a file or a machine, not from 1970.
_CALENDAR = range(10**9, 10**10)


def describe_recording(recording: RecordingReader) -> str:
    recording.verify()
    rows = [
        ("recording", f"{recording.path}, {recording.path.stat().st_size / 1e6:,.2f} MB"),
        ("format", f"version {recording.about['version']}, written by {recording.about.get('writer')}"),
        ("duration", f"{recording.duration:.3f} s"),
        ("frames", f"{len(recording):,}, {recording.about.get('frames')}"),
        ("preset", recording.config.get("preset")),
        *(row for source in recording.sources for row in _source_rows(recording, source)),
        *(("note", line) for line in recording.inexactness),
        *(("problem", line) for line in recording.problems),
    ]
    return "\n".join(f"{label:<15}{safe_line(str(text))}" for label, text in rows)


def label_config(recording: RecordingReader) -> str:
    """The part of the recorded config that decides the labels, as YAML."""
    sections = {key: recording.config.get(key) for key in ("preset", *LABEL_SECTIONS)}
    return yaml.safe_dump(sections, sort_keys=False).rstrip()


def _source_rows(recording: RecordingReader, source: str) -> Iterator[tuple[str, str]]:
    section = recording.config["sources"][source]
    yield "source", source
    yield "  read from", f"{section.get('uri')} ({section.get('kind')})"
    yield "  frames", f"{recording.frame_counts[source]:,}"
    if source in recording.ignore_masks:
        yield "  ignore mask", "recorded"
    if (entry := next(recording.entries(source=source), None)) is None:
        return
    try:
        frame = entry.frame()
    except MessageError as error:
        yield "  first frame", f"can't be read: {error}"
        return
    header, colour = frame.header, "gray" if frame.image.ndim == 2 else "colour"
    yield "  first frame", f"{header.width}x{header.height} {colour}, seq {header.seq}, at {_moment(header.stamp)}"
    yield "  contours", "supplied, and recorded" if frame.supplied else "detected"
    for name, picture in frame.pictures.items():
        unit = ", in metres" if picture.dtype.kind == "f" else ", in millimetres"
        size = f"{picture.shape[1]}x{picture.shape[0]}{unit if name == 'depth' else ''}, without loss"
        yield "  right view" if name == "right" else f"  {safe_line(name):.12}", size
    if lens := frame.calibration:
        baseline = f", baseline {math.hypot(*lens.right.translation):.3f} m" if lens.right else ""
        yield "  calibration", f"{lens.lens}, focal length {lens.focal[0]:.1f} pixels{baseline}"
    if header.frame_id:
        yield "  frame_id", header.frame_id


def _moment(stamp: Stamp) -> str:
    if stamp.sec not in _CALENDAR:
        return f"{stamp.seconds:.3f} s"
    return f"{datetime.fromtimestamp(stamp.sec, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
