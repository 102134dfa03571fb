"""Parquet, with one row per contour."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sfg_stream.export.formats import MARK
from sfg_stream.messages import Frame
from sfg_stream.messages.contours import FIGURES, ContourTable
from sfg_stream.messages.labels import Labels
from sfg_stream.text.wording import valid_text

_PER_POINT = "x", "y", "x_metres", "y_metres", "z_metres"
SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "frame_id": pa.string(),
        "seq": pa.int64(),
        "name": pa.string(),
        "stamp": pa.timestamp("ns"),
        "width": pa.int32(),
        "height": pa.int32(),
        "reset": pa.bool_(),
        "shed": pa.int8(),
        "id": pa.int64(),
        "age": pa.int64(),
        "closed": pa.bool_(),
        "figure": pa.string(),
        "p_left": pa.float32(),
        "p_occlusion": pa.float32(),
        "length": pa.float32(),
        "advance": pa.float32(),
        "velocity_x": pa.float32(),
        "velocity_y": pa.float32(),
        "depth": pa.float32(),
        "step": pa.float32(),
        **dict.fromkeys(_PER_POINT, pa.list_(pa.float32())),
        "cues": pa.map_(pa.string(), pa.float32()),
        "origin_contour": pa.string(),
        "origin_first": pa.int32(),
        "origin_last": pa.int32(),
        "left_region": pa.int32(),
        "right_region": pa.int32(),
    }
)
# Neighbouring points differ only in their low bytes, which compress well once each byte has a stream of its own.
_SPLIT = [*(f"{name}.list.element" for name in _PER_POINT), "p_left", "p_occlusion", "cues.key_value.value"]
_REPEATING = [field.name for field in SCHEMA if not (field.type.num_fields or field.name in _SPLIT)]
_GROUP_BYTES, _GROUP_FRAMES = 2**24, 1000


class FileWriter:
    """Holds one row group at a time. The file can't be read until it is closed."""

    def __init__(self, file: BinaryIO) -> None:
        sink = pa.PythonFile(file, "w")
        self._writer = pq.ParquetWriter(
            sink,
            SCHEMA,
            compression="zstd",
            compression_level=6,
            data_page_size=_GROUP_BYTES // 4,
            use_dictionary=[*_REPEATING, "cues.key_value.key"],
            use_byte_stream_split=_SPLIT,
        )
        # Readers go by the offsets in the footer, so they pass over this. Unlike metadata, it survives a crash,
        # and isn't copied into the files that users derive from this one.
        sink.write(MARK.encode())
        self._batches: list[pa.RecordBatch] = []
        self._bytes = 0

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        if len(labels.contours):
            self._batches.append(batch := _rows(labels))
            self._bytes += batch.get_total_buffer_size()
        if self._bytes >= _GROUP_BYTES or len(self._batches) >= _GROUP_FRAMES:
            self._write_group()

    def close(self) -> None:
        with self._writer:
            self._write_group()

    def _write_group(self) -> None:
        batches, self._batches, self._bytes = self._batches, [], 0
        if batches:
            self._writer.write_table(pa.Table.from_batches(batches))


def _rows(labels: Labels) -> pa.RecordBatch:
    table = labels.contours
    header = {name: getattr(labels, name) for name in ("seq", "width", "height", "reset", "shed")}
    header |= {name: valid_text(getattr(labels, name)) for name in ("source", "frame_id", "name")}
    header["stamp"] = labels.stamp.nanoseconds
    columns = {name: [value] * len(table) for name, value in header.items()} | _contour_columns(table)
    arrays = [
        pa.nulls(len(table), field.type)
        if (column := columns.get(field.name)) is None
        else pa.array(column, field.type, from_pandas=True)
        for field in SCHEMA
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=SCHEMA)


def _contour_columns(table: ContourTable) -> dict[str, Any]:
    plain = "id", "age", "closed", "p_left", "p_occlusion", "advance", "depth", "step"
    columns = {name: getattr(table, name) for name in plain}
    columns["figure"] = list(map(FIGURES.get, table.figure.tolist()))
    columns["length"] = table.lengths().round(1)
    columns["velocity_x"], columns["velocity_y"] = table.velocity.T
    for name, axis in zip(_PER_POINT, (*table.points.T, *(() if table.xyz is None else table.xyz.T)), strict=False):
        columns[name] = pa.ListArray.from_arrays(table.offsets, pa.array(axis, from_pandas=True))
    columns["cues"] = pa.MapArray.from_arrays(
        np.arange(len(table) + 1, dtype=np.int32) * len(table.cues),
        pa.array(list(table.cues) * len(table), pa.string()),
        np.array(list(table.cues.values()), np.float32).T.ravel(),
    )
    if origin := table.origin:
        columns["origin_contour"] = [valid_text(str(contour)) for contour in origin.contour]
        columns["origin_first"], columns["origin_last"] = origin.vertices.T
        if origin.regions is not None:
            columns["left_region"], columns["right_region"] = origin.regions.T
    return columns
