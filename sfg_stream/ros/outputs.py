"""Labels as stock ROS messages, each built from whole arrays. docs/ros.md describes them."""

from array import array
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from sfg_stream.messages.labels import Labels
from sfg_stream.ros.pictures import ownership_map, strokes
from sfg_stream.vision.calibration import Calibration

_POINT = np.dtype(
    [
        *((name, "<f4") for name in ("x", "y", "z", "u", "v", "normal_u", "normal_v", "p_left", "p_occlusion")),
        ("id", "<u4"),
        ("age", "<u4"),
        ("figure", "i1"),
        ("closed", "u1"),
    ],
    align=True,
)
_DATATYPES = {"<f4": PointField.FLOAT32, "<u4": PointField.UINT32, "|i1": PointField.INT8, "|u1": PointField.UINT8}
_FIELDS = [
    PointField(name=name, offset=field[1], datatype=_DATATYPES[field[0].str], count=1)
    for name, field in (_POINT.fields or {}).items()
]
_LINE_PIXELS = 1.5
_STAND_IN_POINT, _STAND_IN_COLOUR = (np.pi, np.e, -np.pi), (0.125, 0.25, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class Result:
    """One labelled image."""

    header: Header
    image: np.ndarray
    labels: Labels
    calibration: Calibration | None

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        size = self.labels.size
        return (self.calibration.resized(*size) if self.calibration else Calibration.guessed(*size)).rays(pixels)


def contours(result: Result) -> PointCloud2:
    table, columns = result.labels.contours, result.labels.to_arrays()
    cloud = np.zeros(len(table.points), _POINT)
    cloud["x"], cloud["y"], cloud["z"] = result.rays(table.points).T
    cloud["u"], cloud["v"] = table.points.T
    cloud["normal_u"], cloud["normal_v"] = columns["normals"].T
    cloud["age"], cloud["closed"] = table.age[columns["contour"]], table.closed[columns["contour"]]
    for name in ("id", "figure", "p_left", "p_occlusion"):
        cloud[name] = columns[name]
    return PointCloud2(
        header=result.header,
        height=1,
        width=len(cloud),
        fields=_FIELDS,
        point_step=cloud.itemsize,
        row_step=cloud.nbytes,
        data=_data(cloud),
        is_dense=True,
    )


def ownership(result: Result) -> Image:
    return _image(result.header, ownership_map(result.labels.contours, result.labels.size), "mono8")


def overlay(result: Result) -> Image:
    return _image(result.header, result.labels.draw(result.image), "bgr8")


def markers(result: Result) -> bytes:
    """A serialised MarkerArray. rclpy would want an object per vertex, so the arrays go in over one stand-in."""
    ends, colours = strokes(result.labels.contours, result.labels.size)
    marker = Marker(header=result.header, ns="figure_ground", type=Marker.LINE_LIST)
    if not len(ends):
        marker.action = Marker.DELETE
        return serialize_message(MarkerArray(markers=[marker]))
    middle = np.array(result.labels.size) / 2
    marker.scale.x = float(np.ptp(result.rays(middle + np.array([[0, 0], [_LINE_PIXELS, 0]]))[:, 0]))
    marker.color.a = 1.0
    marker.points = [Point(**dict(zip("xyz", _STAND_IN_POINT, strict=True)))]
    marker.colors = [ColorRGBA(**dict(zip("rgba", _STAND_IN_COLOUR, strict=True)))]
    # Every vertex adds a multiple of 8 bytes, which keeps the fields after these aligned.
    return serialize_message(MarkerArray(markers=[marker])).replace(
        _points_and_colours(np.array([_STAND_IN_POINT]), np.array([_STAND_IN_COLOUR])),
        _points_and_colours(result.rays(ends.reshape(-1, 2)), colours.repeat(2, axis=0)),
    )


def _points_and_colours(points: np.ndarray, colours: np.ndarray) -> bytes:
    """A Marker's two sequences as CDR, in this machine's byte order as the serialiser writes it."""
    count = np.uint32(len(points)).tobytes()
    return b"".join((count, points.astype(np.float64).tobytes(), count, colours.astype(np.float32).tobytes()))


def _image(header: Header, pixels: np.ndarray, encoding: str) -> Image:
    height, width = pixels.shape[:2]
    return Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].size, data=_data(pixels))


def _data(values: np.ndarray) -> array:
    # rclpy checks any other sequence byte by byte.
    return array("B", values.tobytes())
