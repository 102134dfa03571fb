"""Reading the labels file: one line of JSON per frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from sfg_stream.errors import InputError
from sfg_stream.messages.contours import SIDES, ContourTable, Figure, Origin, OriginColumns
from sfg_stream.messages.header import Header
from sfg_stream.messages.labels import FILE_VERSION, Labels
from sfg_stream.messages.regions import OrderTable, Pair, RegionTable
from sfg_stream.vision.arrays import offsets_of
from sfg_stream.vision.polylines import Polylines

_Metres = float | UnsetType | None
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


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
    advance: float = 0.0
    velocity: tuple[float, float] = (0.0, 0.0)
    depth: _Metres = UNSET
    step: _Metres = UNSET
    xyz: list[tuple[float | None, float | None, float | None]] | UnsetType = UNSET


class _RegionRecord(msgspec.Struct):
    id: int
    age: _Count
    layer: int
    covered: float
    area: int
    box: tuple[int, int, int, int]
    outline: list[list[tuple[float, float]]]
    distance: _Metres = UNSET


@dataclass(frozen=True, eq=False, kw_only=True)
class _Record(Header):
    contours: list[_ContourRecord]
    regions: list[_RegionRecord] | None = None
    order: list[Pair] | None = None
    depth_missing: bool = False


def _from_line(line: str) -> Labels:
    if (version := msgspec.json.decode(line, type=_Versioned).version) != FILE_VERSION:
        raise ValueError(f"version {version} is not supported; this is version {FILE_VERSION}")
    record = msgspec.json.decode(line, type=_Record)
    fields: dict[str, Any] = vars(record) | {"contours": _table(record.contours)}
    if record.regions is not None:
        fields["regions"] = _region_table(record.regions, record.size)
    if record.order is not None:
        kinds = {
            "front": np.int64,
            "behind": np.int64,
            "p": np.float32,
            "p_occlusion": np.float32,
            "length": np.float32,
        }
        fields["order"] = OrderTable(**_columns(record.order, kinds))
    return Labels(**fields)


def _columns(rows: list[Any], dtypes: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array([getattr(row, name) for row in rows], dtype) for name, dtype in dtypes.items()}


def _if_given(values: list[Any]) -> np.ndarray | None:
    """A column that a frame may lack. Null becomes NaN."""
    return np.array(values, np.float32) if values and UNSET not in values else None


def _region_table(rows: list[_RegionRecord], size: tuple[int, int]) -> RegionTable:
    return RegionTable(
        size,
        **_columns(
            rows, {"id": np.int64, "age": np.uint32, "layer": np.int32, "covered": np.float32, "area": np.int32}
        ),
        box=np.array([row.box for row in rows], np.int32).reshape(-1, 4),
        rings=Polylines.of((ring for row in rows for ring in row.outline), True),
        ring_offsets=offsets_of([len(row.outline) for row in rows]),
        distance=_if_given([row.distance for row in rows]),
    )


def _table(rows: list[_ContourRecord]) -> ContourTable:
    p_occlusion = [row.p_occlusion for row in rows if row.p_occlusion is not None]
    cues = dict.fromkeys(name for row in rows for name in row.cues)
    return ContourTable(
        **vars(Polylines.of((row.points for row in rows), [row.closed for row in rows])),
        **_columns(rows, {"id": np.uint32, "age": np.uint32, "p_left": np.float32, "advance": np.float32}),
        figure=np.array([SIDES[row.figure] for row in rows], np.int8),
        p_occlusion=np.array(p_occlusion, np.float32) if p_occlusion else None,
        cues={name: np.array([row.cues.get(name, 0) for row in rows], np.float32) for name in cues},
        depth=_if_given([row.depth for row in rows]),
        step=_if_given([row.step for row in rows]),
        xyz=_if_given([point for row in rows for point in row.xyz or ()]),
        origin=_origin_columns([row.origin for row in rows if row.origin]),
        velocity=np.array([row.velocity for row in rows], np.float32).reshape(-1, 2),
    )


def _origin_columns(origins: list[Origin]) -> OriginColumns | None:
    if not origins:
        return None
    regions = [
        (one.left_region, one.right_region) for one in origins if None not in (one.left_region, one.right_region)
    ]
    vertices = np.array([one.vertices for one in origins], np.int32)
    return OriginColumns([one.contour for one in origins], vertices, np.array(regions, np.int32) if regions else None)
