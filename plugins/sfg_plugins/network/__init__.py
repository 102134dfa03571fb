"""The trained networks behind the default preset. docs/model-card.md says what they learned from."""

import math
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from sfg_plugins.network.model import Model, session_of
from sfg_stream.vision.images import resize, size_of

DEFAULT_PIXELS = 100_000
_MIRRORED = np.array([1, -1, 1], np.float32)


class Network:
    """Looks at every image at a working size of about `pixels`, whatever its own size.

    `model` is `default`, `base`, `open`, or the path of an ONNX file.
    """

    def __init__(
        self,
        pixels: int = DEFAULT_PIXELS,
        provider: Literal["cpu", "cuda"] = "cpu",
        threads: int = 1,
        model: str | Path | Model = "default",
    ) -> None:
        self._pixels = pixels
        self._runtime = model if isinstance(model, Model) else Model.named(model), provider, threads
        session_of(*self._runtime)

    def __call__(self, image: np.ndarray, mirror: bool = False) -> np.ndarray:
        """From uint8 (H, W, 3) BGR or (H, W) gray to float32 (h, w, 3) maps that cover exactly the image.

        Channel 0 is the logit of an occlusion boundary, in thin ridges. Channels 1 and 2 are a vector, x right and
        y down. Near a boundary, its dot product with a unit normal is the log-odds that the figure is on that side.
        `mirror` averages in a second look, at the mirror image.
        """
        maps = self.unsharpened(image)
        return sharpened((maps + self.unsharpened(image, in_mirror=True)) / 2 if mirror else maps)

    def unsharpened(self, image: np.ndarray, in_mirror: bool = False) -> np.ndarray:
        """The maps as the model gives them: of the image, or of its mirror image and then turned back."""
        look, working = session_of(*self._runtime), resize(image, self.input_size(size_of(image)))
        return cv2.flip(look(cv2.flip(working, 1)), 1) * _MIRRORED if in_mirror else look(working)

    def input_size(self, size: tuple[int, int]) -> tuple[int, int]:
        look = session_of(*self._runtime)
        return look.size or _working_size(*size, self._pixels, look.stride)

    @property
    def takes_any_size(self) -> bool:
        return not session_of(*self._runtime).size


def _working_size(width: int, height: int, pixels: int, stride: int) -> tuple[int, int]:
    cells, (short, long) = max(pixels / stride**2, 1), sorted((width, height))
    across = max(round(math.sqrt(cells * short / long)), 1)
    along = round(min(across * long / short, 1.15 * cells / across))
    sides = max(along, across) * stride, across * stride
    return sides if width >= height else sides[::-1]


def sharpened(maps: np.ndarray) -> np.ndarray:
    """Boundaries that lie close together blur into each other's vectors, so those get an unsharp mask."""
    sharp = cv2.addWeighted(maps, 2, cv2.GaussianBlur(maps, (11, 11), 2), -1, 0)
    sharp[..., 0] = maps[..., 0]
    return sharp
