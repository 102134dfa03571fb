"""Images of any usual depth and channel count as 8-bit gray or BGR."""

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.limits import check_frame_size

# Filters overshoot, so floats meant for 0..1 may lie a little outside it.
_FLOAT_SLACK = 0.5
_LEVELS_TO_JUDGE = 32
_PIXELS_TO_JUDGE = 50_000


class PixelConverter:
    """Converts one source's images.

    Deep images rarely say how many bits they use. Without `bits`, that is the least of 8, 10, 12, 14 and 16 that has
    held every frame so far, so a scene that darkens keeps its scale. Each of several `stills` is judged alone.
    """

    def __init__(self, bits: int | None = None, stills: bool = False) -> None:
        self._stated_bits, self._stills = bits, stills
        self._bits = self._step_bits = 0
        self._form: tuple[object, ...] = ()
        self.rescaled = False
        """Whether the last image needed another scale than the one before it."""

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = _without_alpha(image)
        if self._stills or self._form != (image.shape, image.dtype):
            self._bits, self._step_bits, self._form = 0, 0, (image.shape, image.dtype)
        bits = self._bits
        if image.dtype == bool:
            image = np.where(image, np.uint8(255), np.uint8(0))
        elif image.dtype != np.uint8:
            image = self._from_deep(image)
        self.rescaled = bits not in (0, self._bits)
        return np.require(image, requirements=("C", "W", "E"))

    def _from_deep(self, image: np.ndarray) -> np.ndarray:
        low, high = float(image.min()), float(image.max())
        if not -_FLOAT_SLACK <= low <= high < 2**16:
            raise InputError(f"a frame's values should lie in 0..1, 0..255 or 0..65535, not {low:g}..{high:g}")
        if image.dtype.kind == "f":
            if high <= 1 + _FLOAT_SLACK and self._bits <= 1:
                self._bits = 1
                return np.rint(image.clip(0, 1) * np.float32(255)).astype(np.uint8)
            if high < 256 + 255 * _FLOAT_SLACK and self._bits <= 8 and not self._stated_bits:
                image, high = image.clip(0, 255), 255
            image = np.rint(image.clip(0, None))
        image = image.astype(np.uint16, copy=False)
        self._bits = self._stated_bits or self._judge_bits(image, int(high))
        return np.minimum(image >> (self._bits - 8), 255).astype(np.uint8)

    def _judge_bits(self, image: np.ndarray, high: int) -> int:
        """Levels that lie 16 apart were widened by four bits, which tells the depth of even a dark image."""
        bits = max(8, 2 * ((high.bit_length() + 1) // 2))
        step_bits = _bits_between_levels(image)
        if step_bits is None:
            return max(bits, self._bits)
        # Finer levels than ever before are another kind of image, not a darker scene.
        earlier = self._bits if step_bits >= self._step_bits else 0
        if not earlier or bits > earlier:
            self._step_bits = step_bits
            return max(bits, 8 + step_bits)
        return earlier


def _bits_between_levels(image: np.ndarray) -> int | None:
    """0, 2, 4, 6 or 8; None for an image with too few levels to tell."""
    rows = image[:: max(1, image.size // _PIXELS_TO_JUDGE)]
    levels = np.flatnonzero(np.bincount(rows.ravel()))
    if len(levels) < _LEVELS_TO_JUDGE:
        return None
    return min(8, (int(np.diff(levels).min()).bit_length() - 1) // 2 * 2)


def _without_alpha(image: np.ndarray) -> np.ndarray:
    if not isinstance(image, np.ndarray):
        hint = ": cv2.imread and VideoCapture.read give None when they fail" if image is None else ""
        raise InputError(f"a frame should be a NumPy array, not {type(image).__name__}{hint}")
    if image.dtype.kind not in "buif":
        raise InputError(f"a frame should hold numbers, not {image.dtype}")
    if not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise InputError(f"a frame should be (height, width) or (height, width, 1, 3 or 4 channels), not {image.shape}")
    check_frame_size(image.shape[1], image.shape[0])
    if image.ndim == 2:
        return image
    return image[..., 0] if image.shape[2] == 1 else image[..., :3]
