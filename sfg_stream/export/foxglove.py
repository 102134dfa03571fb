"""Frames and labels in Foxglove's own schemas, into an MCAP file or to the clients of a WebSocket."""

from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any, BinaryIO

import foxglove
import numpy as np
from foxglove import channels, messages
from foxglove.mcap import MCAPWriteOptions

from sfg_stream.bus.endpoints import url_of
from sfg_stream.export import shapes
from sfg_stream.export.error_keeper import ErrorKeeper
from sfg_stream.export.formats import MARK
from sfg_stream.messages import Frame
from sfg_stream.messages.header import NANOSECONDS
from sfg_stream.messages.labels import Labels
from sfg_stream.recording.timeline import Timeline
from sfg_stream.text.wording import valid_text
from sfg_stream.vision.calibration import Calibration

_BACKLOG_MESSAGES = 64


class _Topics:
    def __init__(self) -> None:
        self._context, self._timeline = foxglove.Context(), Timeline()
        self._channels: dict[str, Any] = {}

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        time = self._timeline(labels)
        stamp = messages.Timestamp(*divmod(time, NANOSECONDS))
        header: dict[str, Any] = {"timestamp": stamp, "frame_id": valid_text(labels.frame_id) or labels.source}

        def send(name: str, kind: Any, make: Callable[[], Any]) -> None:
            topic = f"/{labels.source}/{name}"
            if topic not in self._channels:
                self._channels[topic] = kind(topic, context=self._context)
            # Nothing is made that no client has subscribed to.
            if self._channels[topic].has_sinks():
                self._channels[topic].log(make(), log_time=time)

        if frame:
            send("image", channels.CompressedImageChannel, partial(_image, frame, header))
        # Without a picture, Foxglove needs some calibration to draw on.
        known = shapes.calibration_of(frame)
        name, lens = ("calibration", known) if known else ("guessed_calibration", Calibration.guessed(*labels.size))
        send(name, channels.CameraCalibrationChannel, partial(_calibration, lens, header))
        for name in shapes.KINDS:
            send(name, channels.ImageAnnotationsChannel, partial(_annotations, labels, name, stamp))
        if (points := shapes.points_in_space(labels)) is not None:
            send("points", channels.PointCloudChannel, partial(_cloud, points, header))


class FileWriter(_Topics):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file = ErrorKeeper(file)
        options = MCAPWriteOptions(compression_threads=0, disable_seeking=True)
        self._writer = foxglove.open_mcap(self._file, context=self._context, writer_options=options)
        self._writer.write_metadata(MARK, {"version": "1"})

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        super().add(labels, frame)
        self._file.check()

    def close(self) -> None:
        self._writer.close()
        self._file.check()


class Server(_Topics):
    """A slow client loses its oldest messages, and never holds the graph up."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__()
        self._server = foxglove.start_server(
            name="sfg-stream", host=host, port=port, context=self._context, message_backlog_size=_BACKLOG_MESSAGES
        )
        self.address = url_of("ws", host, self._server.port)

    def close(self) -> None:
        self._server.stop()


def _image(frame: Frame, header: dict[str, Any]) -> messages.CompressedImage:
    return messages.CompressedImage(**header, data=shapes.jpeg(frame), format="jpeg")


def _calibration(lens: Calibration, header: dict[str, Any]) -> messages.CameraCalibration:
    if lens.lens == "fisheye":
        model, count = "kannala_brandt", 4
    else:
        model, count = ("rational_polynomial", 8) if len(lens.distortion) > 5 else ("plumb_bob", 5)
    return messages.CameraCalibration(
        **header,
        width=lens.width,
        height=lens.height,
        distortion_model=model,
        D=[*lens.distortion, *[0.0] * count][:count],
        K=lens.matrix.ravel().tolist(),
        R=np.eye(3).ravel().tolist(),
        P=np.c_[lens.matrix, np.zeros(3)].ravel().tolist(),
    )


def _annotations(labels: Labels, kind: str, stamp: messages.Timestamp) -> messages.ImageAnnotations:
    joined = messages.PointsAnnotationType.LineList if kind == "sides" else messages.PointsAnnotationType.LineStrip
    lines = [
        messages.PointsAnnotation(
            timestamp=stamp,
            type=joined,
            points=list(starmap(_point, shape.points.tolist())),
            outline_color=_colour(*shape.colour),
            thickness=3 if kind == "regions" else 1.5,
            metadata=[messages.KeyValuePair(key="name", value=shape.name)],
        )
        for shape in shapes.KINDS[kind](labels)
    ]
    return messages.ImageAnnotations(timestamp=stamp, points=lines)


def _point(x: float, y: float) -> messages.Point2:
    return messages.Point2(x=x, y=y)


def _colour(red: int, green: int, blue: int) -> messages.Color:
    return messages.Color(r=red / 255, g=green / 255, b=blue / 255, a=1)


def _cloud(points: np.ndarray, header: dict[str, Any]) -> messages.PointCloud:
    number = messages.PackedElementFieldNumericType.Float32
    return messages.PointCloud(
        **header,
        pose=messages.Pose(position=messages.Vector3(), orientation=messages.Quaternion(w=1)),
        point_stride=12,
        fields=[messages.PackedElementField(name=name, offset=4 * i, type=number) for i, name in enumerate("xyz")],
        data=points.astype("<f4").tobytes(),
    )
