"""Frames and labels as Rerun's entities, into a file or to the viewers that connect."""

import os
import shutil
import sys
import threading
import uuid
from typing import BinaryIO

import numpy as np
import rerun as rr

from sfg_stream.export import shapes
from sfg_stream.export.error_keeper import ErrorKeeper
from sfg_stream.export.formats import MARK
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.recording.timeline import Timeline

_KEPT_FOR_LATE_VIEWERS = "128MiB"


class _Entities:
    def __init__(self, recording_id: str) -> None:
        self._stream = rr.RecordingStream("sfg-stream", recording_id=recording_id)
        self._stream.set_log_time_enabled(False)
        self._timeline = Timeline()

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        def log(*path: str, entity: rr.AsComponents) -> None:
            self._stream.log([labels.source, *path], entity, strict=True)

        self._stream.set_time("time", timestamp=np.datetime64(self._timeline(labels), "ns"))
        if frame:
            log("image", entity=rr.EncodedImage(contents=shapes.jpeg(frame), media_type="image/jpeg"))
        if lens := shapes.calibration_of(frame):
            centre = np.add(lens.centre, shapes.TO_CORNER_ORIGIN)
            log("image", entity=rr.Pinhole(focal_length=lens.focal, principal_point=centre, resolution=labels.size))
        for name, make in shapes.KINDS.items():
            log("image", name, entity=_strips(make(labels), name))
        if (points := shapes.points_in_space(labels)) is not None:
            log(entity=rr.ViewCoordinates.RDF)
            log("points", entity=rr.Points3D(points))

    def close(self) -> None:
        self._stream.disconnect()


class FileWriter(_Entities):
    """The library takes only a path, so it gets a pipe's, and we do the writing. Windows has no such path."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(f"{MARK}-{uuid.uuid4()}")
        self._file, (outlet, self._inlet) = ErrorKeeper(file), os.pipe()
        self._copier = threading.Thread(target=self._copy, args=(outlet,), daemon=True)
        self._copier.start()
        self._stream.save(file.name if sys.platform == "win32" else f"/dev/fd/{self._inlet}")

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        super().add(labels, frame)
        # Frames would otherwise queue up without a limit.
        self._stream.flush()
        self._file.check()

    def close(self) -> None:
        super().close()
        os.close(self._inlet)
        self._copier.join()
        self._file.check()

    def _copy(self, outlet: int) -> None:
        with os.fdopen(outlet, "rb") as pipe:
            shutil.copyfileobj(pipe, self._file)


class Server(_Entities):
    def __init__(self, host: str, port: int) -> None:
        super().__init__(str(uuid.uuid4()))
        self.address = self._stream.serve_relay(
            bind_ip=host, grpc_port=port, server_memory_limit=_KEPT_FOR_LATE_VIEWERS, newest_first=True
        )


def _strips(drawn: list[shapes.Shape], kind: str) -> rr.LineStrips2D:
    radius = rr.Radius.ui_points(1.5 if kind == "regions" else 0.75)
    colours = np.array([shape.colour for shape in drawn], np.uint8).reshape(-1, 3)
    if kind == "sides":
        ticks = np.concatenate([np.zeros((0, 2), np.float32), *(shape.points for shape in drawn)]).reshape(-1, 2, 2)
        colours = colours.repeat([len(shape.points) // 2 for shape in drawn], axis=0)
        return rr.LineStrips2D(list(ticks), colors=colours, radii=radius)
    paths, names = [shape.points for shape in drawn], [shape.name for shape in drawn]
    return rr.LineStrips2D(paths, colors=colours, radii=radius, labels=names, show_labels=False)
