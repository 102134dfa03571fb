"""What the stages take for granted about a message's values, checked where it comes from another process.

Messages check their own types and shapes. Compiled kernels also index by values, and check no bounds.
"""

import numpy as np

from sfg_stream.messages import BOUNDARY, Contours, Evidence, Frame, Labelled, Placed, Samples, View
from sfg_stream.vision.arrays import expect
from sfg_stream.vision.limits import MAX_FRAME_SIDE, check_contour_size, check_frame_size

# Far past any frame, and far below where sums of float32 overflow.
_LARGEST = 1e4 * MAX_FRAME_SIDE


def vet(message: object) -> None:
    """Raises ValueError for a message that no stage could have made."""
    if isinstance(message, Frame) and message.edges is not None:
        _expect_modest("points", message.edges.lines.points)
    elif isinstance(message, Contours):
        _vet_contours(message)
    elif isinstance(message, Labelled):
        _vet_view(message.view, message.objects)
        if message.labels.size != message.view.header.size:
            raise ValueError("the labels should be for the view's frame")
        table = message.labels.contours
        for name, values in (("points", table.points), *table.cues.items()):
            _expect_modest(name, values)
        for chances in (table.p_left, table.p_left if table.p_occlusion is None else table.p_occlusion):
            _expect_modest("probabilities less a half", chances - 0.5, 0.5)
    elif isinstance(message, Samples):
        _vet_samples(message)
    elif isinstance(message, Evidence):
        _vet_samples(message.samples)
        for name, column in (("occlusion", message.occlusion), *message.cues.items()):
            if column is not None:
                _expect_modest(name, column)


def _vet_view(view: View, objects: Placed | None) -> None:
    check_frame_size(*view.header.size)
    expect("image", view.image, np.uint8, *view.gray.shape, *((3,) if view.image.ndim == 3 else ()))
    if view.flow is not None and view.camera_flow is not None:
        check_frame_size(*view.flow.shape[:2])
        _expect_modest("flow", view.flow)
        _expect_modest("camera_flow", view.camera_flow)
    elif not view.header.reset:
        raise ValueError("only a frame after a reset has no flow")
    if view.nearness:
        check_frame_size(*view.nearness.values.shape)
        _expect_modest("nearness", np.append(view.nearness.values, view.nearness.noise))
    if BOUNDARY in view.maps:
        expect(BOUNDARY, view.maps[BOUNDARY], np.float32, None, None)
        _expect_modest(BOUNDARY, view.maps[BOUNDARY])
    if objects and not (
        objects.picture.shape == view.gray.shape
        and 0 <= objects.picture.min() <= objects.picture.max() <= len(objects.ids)
    ):
        raise ValueError("the objects' picture should number them, in the view")


def _vet_contours(contours: Contours) -> None:
    view, lines, supplied = contours.view, contours.lines, contours.supplied
    _vet_view(view, contours.objects)
    _expect_modest("points", lines.points)
    check_contour_size(len(lines), len(lines.points), lines.total_length())
    if supplied is not None and not np.array_equal(supplied.lines.offsets, lines.offsets):
        raise ValueError("the lines should be the supplied ones")


def _vet_samples(samples: Samples) -> None:
    _vet_contours(samples.contours)
    _expect_modest("positions", samples.positions)
    _expect_modest("lengths", samples.lengths)
    _expect_modest("tangents", samples.tangents, 1.001)
    vertices = np.repeat(np.diff(samples.contours.lines.offsets), np.diff(samples.offsets))
    if ((samples.cuts < -1) | (samples.cuts > vertices) | (samples.lengths < 0)).any():
        raise ValueError("samples should lie on their lines")


def _expect_modest(name: str, values: np.ndarray, largest: float = _LARGEST) -> None:
    if not np.abs(values).max(initial=0) <= largest:
        raise ValueError(f"{name} should be numbers up to {largest:g}")
