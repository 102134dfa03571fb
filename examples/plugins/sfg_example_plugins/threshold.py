from dataclasses import dataclass
from typing import Annotated

import cv2
from msgspec import Meta

from sfg_stream.plugin import Polylines, View


@dataclass
class Threshold:
    """The outlines of whatever is brighter than a gray level."""

    level: Annotated[int, Meta(ge=0, le=254)] = 128

    def __call__(self, view: View) -> Polylines:
        _, bright = cv2.threshold(view.gray, self.level, 255, cv2.THRESH_BINARY)
        contours, _ = cv2.findContours(bright, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        return Polylines.of((contour[:, 0] for contour in contours), closed=True)
