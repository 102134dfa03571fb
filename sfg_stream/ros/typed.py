"""Labels as the messages of the package in ros/. Importing this fails unless that package is built and sourced."""

import math
from array import array

import numpy as np
from sfg_stream_ros.msg import Contour, Labels, Pair, Region, Ring

from sfg_stream.messages import contours, regions
from sfg_stream.ros.outputs import Result


def labels(result: Result) -> Labels:
    found = result.labels
    return Labels(
        header=result.header,
        width=found.width,
        height=found.height,
        depth_missing=found.depth_missing,
        contours=list(map(_contour, found.contours)),
        regions=list(map(_region, found.regions or ())),
        order=[Pair(**vars(pair)) for pair in found.order or ()],
    )


def _contour(contour: contours.Contour) -> Contour:
    return Contour(
        **{name: getattr(contour, name) for name in ("id", "age", "closed", "p_left", "advance", "velocity")},
        **{name: _or_nan(getattr(contour, name)) for name in ("p_occlusion", "depth", "step")},
        points=_floats(contour.points),
        xyz=_floats(contour.xyz),
        figure=contours.SIDES[contour.figure],
    )


def _region(region: regions.Region) -> Region:
    return Region(
        **{name: getattr(region, name) for name in ("id", "age", "layer", "covered", "area", "box")},
        distance=_or_nan(region.distance),
        outline=[Ring(points=_floats(ring)) for ring in region.outline],
    )


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _floats(values: np.ndarray | None) -> array:
    return array("f", b"" if values is None else values.tobytes())
