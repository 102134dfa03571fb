"""Black bars and a fisheye's rim give no contours, while things on a black ground do."""

import cv2
import numpy as np
import pytest

from sfg_stream import Labeler
from sfg_stream.scenes import Scene

WIDTH, HEIGHT = 480, 320


@pytest.fixture(scope="module")
def picture():
    return Scene(1).render(0, WIDTH, HEIGHT).image


def window(left, top, right, bottom):
    return cv2.rectangle(
        np.zeros((HEIGHT, WIDTH), np.uint8), (left, top), (WIDTH - 1 - right, HEIGHT - 1 - bottom), 1, -1
    )


def circle(radius, x=240):
    return cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (x, 160), radius, 1, -1)


SURROUNDS = {
    "letterbox": window(0, 40, 0, 40),
    "pillarbox": window(130, 0, 130, 0),
    "padded below": window(0, 0, 0, 70),
    "all round": window(50, 30, 50, 30),
    "whole circle": circle(150),
    "cropped circle": circle(215, x=250),
}


@pytest.mark.parametrize("preset", ["paper", "default"])
@pytest.mark.parametrize("black", [0, 16])
@pytest.mark.parametrize("surround", SURROUNDS)
def test_nothing_is_found_along_the_rim(picture, surround, black, preset):
    inside = SURROUNDS[surround]
    image = np.where(inside[..., None], picture, np.uint8(black))
    image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)
    x, y = Labeler(preset)(image).contours.points.round().astype(int).T
    assert len(x) > 300
    assert cv2.distanceTransform(inside, cv2.DIST_L2, 3)[y, x].min() > 3


@pytest.mark.parametrize(
    "shape", [window(100, 60, 200, 90), window(20, 20, 20, 20), window(60, 200, 60, 0), circle(90)]
)
def test_a_thing_on_a_black_ground_keeps_its_outline(shape):
    outline = np.count_nonzero(shape - cv2.erode(shape, None))
    assert Labeler("paper")(shape * np.uint8(200)).contours.total_length() > 0.7 * outline
