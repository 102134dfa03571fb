"""The labels file: one line of JSON per frame."""

from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from sfg_stream.labels import FIGURES, ContourTable, Labels

VERSION = 1


def to_record(labels: Labels) -> dict[str, Any]:
    """The content of a frame's line, with each contour's points left as an array."""
    return {"version": VERSION, **vars(labels), "contours": _contour_records(labels.contours)}


def to_line(labels: Labels) -> bytes:
    return orjson.dumps(to_record(labels), option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _contour_records(table: ContourTable) -> list[dict[str, Any]]:
    # Built by column: going through `Contour` takes several times as long.
    bounds, points = table.offsets.tolist(), table.points
    cues = zip(*map(_short, table.cues.values()), strict=True) if table.cues else [()] * len(table)
    columns = {
        "id": table.id.tolist(),
        "age": table.age.tolist(),
        "points": [points[start:end] for start, end in pairwise(bounds)],
        "closed": table.closed.tolist(),
        "figure": [FIGURES[side] for side in table.figure.tolist()],
        "p_left": _short(table.p_left),
        "p_occlusion": [None] * len(table) if table.p_occlusion is None else _short(table.p_occlusion),
        "cues": [dict(zip(table.cues, row, strict=True)) for row in cues],
    }
    if table.origin is not None:
        columns["origin"] = [vars(table.origin[index]) for index in range(len(table))]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _short(column: np.ndarray) -> list[float]:
    return column.astype(np.float64).round(7).tolist()
