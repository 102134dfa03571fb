"""The labels file: one line of JSON per frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import orjson

from sfg_stream.errors import InputError
from sfg_stream.header import Header
from sfg_stream.labels import FIGURES, SIDES, ContourTable, Figure, Labels, Origin, OriginColumns
from sfg_stream.vision.polylines import Polylines

VERSION = 1

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


def to_record(labels: Labels, points: Iterable[Any] | None = None) -> dict[str, Any]:
    """The content of a frame's line. Each contour's points are left as an array, unless `points` stands in for them."""
    return {"version": VERSION, **vars(labels), "contours": _contour_records(labels.contours, points)}


def to_line(labels: Labels, points: Iterable[orjson.Fragment] | None = None) -> bytes:
    return orjson.dumps(to_record(labels, points), option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def to_dict(labels: Labels) -> dict[str, Any]:
    return orjson.loads(to_line(labels))


def read_labels(path: Path | str) -> Iterator[Labels]:
    """The frames of a labels file, one at a time. A bad line raises InputError once those before it are read."""
    number = 0
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):  # noqa: B007
                if line.strip():
                    yield _from_line(line)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not a labels file: it isn't UTF-8 text") from None
    except (ValueError, OverflowError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}, line {number}: {error}") from None


class _Versioned(msgspec.Struct):
    version: int


class _ContourRecord(msgspec.Struct):
    id: _Count
    age: _Count
    points: list[tuple[float, float]]
    closed: bool
    figure: Figure
    p_left: float
    p_occlusion: float | None
    cues: dict[str, float]
    origin: Origin | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class _Record(Header):
    contours: list[_ContourRecord]


def _from_line(line: str) -> Labels:
    if (version := msgspec.json.decode(line, type=_Versioned).version) != VERSION:
        raise ValueError(f"version {version} is not supported; this is version {VERSION}")
    record = msgspec.json.decode(line, type=_Record)
    fields: dict[str, Any] = vars(record) | {"contours": _table(record.contours)}
    return Labels(**fields)


def _table(rows: list[_ContourRecord]) -> ContourTable:
    p_occlusion = [row.p_occlusion for row in rows if row.p_occlusion is not None]
    cues = dict.fromkeys(name for row in rows for name in row.cues)
    return ContourTable(
        **vars(Polylines.of((row.points for row in rows), [row.closed for row in rows])),
        id=np.array([row.id for row in rows], np.uint32),
        age=np.array([row.age for row in rows], np.uint32),
        figure=np.array([SIDES[row.figure] for row in rows], np.int8),
        p_left=np.array([row.p_left for row in rows], np.float32),
        p_occlusion=np.array(p_occlusion, np.float32) if p_occlusion else None,
        cues={name: np.array([row.cues.get(name, 0) for row in rows], np.float32) for name in cues},
        origin=_origin_columns([row.origin for row in rows if row.origin]),
    )


def _origin_columns(origins: list[Origin]) -> OriginColumns | None:
    if not origins:
        return None
    regions = [
        (one.left_region, one.right_region) for one in origins if None not in (one.left_region, one.right_region)
    ]
    vertices = np.array([one.vertices for one in origins], np.int32)
    return OriginColumns([one.contour for one in origins], vertices, np.array(regions, np.int32) if regions else None)


def _contour_records(table: ContourTable, points: Iterable[Any] | None) -> list[dict[str, Any]]:
    # Built by column: going through `Contour` takes several times as long.
    cues = {name: _short(column) for name, column in table.cues.items()}
    columns = {
        "id": table.id.tolist(),
        "age": table.age.tolist(),
        "points": points or [table.points[start:end] for start, end in pairwise(table.offsets.tolist())],
        "closed": table.closed.tolist(),
        "figure": map(FIGURES.get, table.figure.tolist()),
        "p_left": _short(table.p_left),
        "p_occlusion": [None] * len(table) if table.p_occlusion is None else _short(table.p_occlusion),
        "cues": _rows(cues) if cues else [{} for _ in range(len(table))],
    }
    if table.origin is not None:
        columns["origin"] = [vars(table.origin[index]) for index in range(len(table))]
    return _rows(columns)


def _rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """A dict per row. `map` keeps the loop out of Python."""
    return list(map(dict, map(zip, repeat(tuple(columns)), zip(*columns.values(), strict=True))))


def _short(column: np.ndarray) -> list[float]:
    return column.astype(np.float64).round(7).tolist()
