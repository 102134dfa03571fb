from collections.abc import Iterator
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from sfg_stream.plugin import Capture, Source


class Disc(Source):
    """A bright disc that drifts to the right: disc://"""

    def __init__(self, uri: str, /, length: Annotated[int, Meta(ge=1, le=100)] = 10) -> None:
        self.total = self._length = length

    @staticmethod
    def accepts(uri: str) -> bool:
        return uri.startswith("disc://")

    def frames(self) -> Iterator[Capture]:
        for step in range(self._length):
            yield Capture(cv2.circle(np.full((240, 320), 40, np.uint8), (80 + step, 120), 50, (200,), -1))
