"""Labels as stock ROS messages, each built from whole arrays. docs/ros.md describes them."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from sfg_stream.messages.labels import Labels
from sfg_stream.ros.pictures import ownership_map, strokes
from sfg_stream.vision.calibration import Calibration

_DATATYPES = {
    "float32": PointField.FLOAT32,
    "uint32": PointField.UINT32,
    "int32": PointField.INT32,
    "int8": PointField.INT8,
    "bool": PointField.UINT8,
}
_MARKER_LIFETIME = Duration(sec=2)
_LINE_PIXELS = 1.5
_STAND_IN_POINT, _STAND_IN_COLOUR = (np.pi, np.e, -np.pi), (0.125, 0.25, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class Result:
    """One labelled image."""

    header: Header
    image: np.ndarray
    labels: Labels
    calibration: Calibration | None
    metric: bool
    """Whether the node was set up for depth. Its positions are then metres or NaN in every frame, and never rays."""

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        size = self.labels.size
        return (self.calibration.resized(*size) if self.calibration else Calibration.guessed(*size)).rays(pixels)


def or_unknown(column: np.ndarray | None, *shape: int) -> np.ndarray:
    return np.full(shape, np.nan, np.float32) if column is None else column


def contours(result: Result) -> PointCloud2:
    table, columns = result.labels.contours, result.labels.to_arrays()
    positions = or_unknown(table.xyz, len(table.points), 3) if result.metric else result.rays(table.points)
    measures = {"advance": table.advance, "depth": table.depth, "step": table.step}
    fields = {
        **_split("xyz", positions.astype(np.float32)),
        **_split("uv", table.points),
        **_split(("normal_u", "normal_v"), columns["normals"].astype(np.float32)),
        **{name: columns[name] for name in ("p_left", "p_occlusion", "id")},
        "age": table.age[columns["contour"]],
        "figure": columns["figure"],
        "closed": table.closed[columns["contour"]],
        **{name: or_unknown(column, len(table))[columns["contour"]] for name, column in measures.items()},
    }
    return _cloud(result.header, fields)


def regions(result: Result) -> PointCloud2:
    table = result.labels.regions
    assert table is not None
    distance = or_unknown(table.distance, len(table))
    positions = result.rays((table.box[:, :2] + table.box[:, 2:] - 1) / 2) * (distance[:, None] if result.metric else 1)
    fields = {
        **_split("xyz", positions.astype(np.float32)),
        "id": table.id.astype(np.int32),
        **{name: getattr(table, name) for name in ("age", "layer", "covered", "area")},
        **_split(("u0", "v0", "u1", "v1"), table.box),
        "distance": distance,
    }
    return _cloud(result.header, fields)


def order(result: Result) -> PointCloud2:
    table = result.labels.order
    assert table is not None
    ids = {"front": table.front.astype(np.int32), "behind": table.behind.astype(np.int32)}
    return _cloud(result.header, vars(table) | ids)


def region_ids(result: Result) -> Image:
    assert result.labels.regions is not None
    return _image(result.header, result.labels.regions.id_map().astype(np.int32), "32SC1")


def ownership(result: Result) -> Image:
    return _image(result.header, ownership_map(result.labels.contours, result.labels.size), "mono8")


def overlay(result: Result) -> Image:
    return _image(result.header, result.labels.draw(result.image), "bgr8")


def markers(result: Result) -> bytes:
    """A serialised MarkerArray. rclpy would want an object per vertex, so the arrays go in over one stand-in."""
    ends, depths, colours = strokes(result.labels.contours, result.labels.size)
    if not result.metric:
        depths = np.ones_like(depths)
    known = np.isfinite(depths).all(axis=1)
    ends, depths, colours = ends[known], depths[known], colours[known]
    marker = Marker(header=result.header, ns="figure_ground", type=Marker.LINE_LIST, lifetime=_MARKER_LIFETIME)
    if not len(ends):
        marker.action = Marker.DELETE
        return serialize_message(MarkerArray(markers=[marker]))
    across = result.rays(np.array(result.labels.size) / 2 + np.array([[0, 0], [_LINE_PIXELS, 0]]))[:, 0]
    marker.scale.x = float(np.ptp(across) * np.median(depths))
    marker.color.a = 1.0
    marker.points = [Point(**dict(zip("xyz", _STAND_IN_POINT, strict=True)))]
    marker.colors = [ColorRGBA(**dict(zip("rgba", _STAND_IN_COLOUR, strict=True)))]
    # Every vertex adds a multiple of 8 bytes, which keeps the fields after these aligned.
    return serialize_message(MarkerArray(markers=[marker])).replace(
        _points_and_colours(np.array([_STAND_IN_POINT]), np.array([_STAND_IN_COLOUR])),
        _points_and_colours(result.rays(ends.reshape(-1, 2)) * depths.reshape(-1, 1), colours.repeat(2, axis=0)),
    )


def _points_and_colours(points: np.ndarray, colours: np.ndarray) -> bytes:
    """A Marker's two sequences as CDR, in this machine's byte order as the serialiser writes it."""
    count = np.uint32(len(points)).tobytes()
    return b"".join((count, points.astype(np.float64).tobytes(), count, colours.astype(np.float32).tobytes()))


def _split(names: Iterable[str], rows: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(names, rows.T, strict=True))


def _cloud(header: Header, fields: dict[str, np.ndarray]) -> PointCloud2:
    layout = np.dtype([(name, column.dtype) for name, column in fields.items()], align=True)
    rows = np.zeros(len(next(iter(fields.values()))), layout)
    for name, column in fields.items():
        rows[name] = column
    return PointCloud2(
        header=header,
        height=1,
        width=len(rows),
        fields=[
            PointField(name=name, offset=field[1], datatype=_DATATYPES[field[0].name], count=1)
            for name, field in (layout.fields or {}).items()
        ],
        point_step=rows.itemsize,
        row_step=rows.nbytes,
        data=_data(rows),
        is_dense=bool(np.isfinite(fields.get("z", 0)).all()),
    )


def _image(header: Header, pixels: np.ndarray, encoding: str) -> Image:
    height, width = pixels.shape[:2]
    return Image(
        header=header, height=height, width=width, encoding=encoding, step=pixels[0].nbytes, data=_data(pixels)
    )


def _data(values: np.ndarray) -> array:
    # rclpy checks any other sequence byte by byte.
    return array("B", values.tobytes())
