"""Images of any usual depth and channel count as 8-bit gray or BGR."""

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.limits import check_frame_size

# Filters overshoot, so floats meant for 0..1 may lie a little outside it.
_FLOAT_SLACK = 0.5
_LEVELS_TO_JUDGE = 32
_PIXELS_TO_JUDGE = 50_000
# A picture that spans fewer gray levels than these is faint, or all but blank.
_FAINT, _BLANK = 64, 8
_WINDOW_MARGIN = 0.15
_FAINT_FRAMES_TO_REFIT = 30


class PixelConverter:
    """Converts one source's images.

    Deep images rarely say how many bits they use. Without `bits`, that is the least of 8, 10, 12, 14 and 16 that has
    held every frame so far, so a scene that darkens keeps its scale. Measurements, such as a thermal camera's, fill
    little of any such range or lie outside it, and get a window of their own. Each of several `stills` is judged alone.
    """

    def __init__(self, bits: int | None = None, stills: bool = False) -> None:
        self._stated_bits, self._stills = bits, stills
        self._begin(())
        self.rescaled = False
        """Whether the last image needed another scale than the one before it."""

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = _without_alpha(image)
        if self._stills or self._form != (image.shape, image.dtype):
            self._begin((image.shape, image.dtype))
        scale = self._window or self._bits
        if image.dtype == bool:
            image = np.where(image, np.uint8(255), np.uint8(0))
        elif image.dtype != np.uint8:
            image = self._from_deep(image)
        self.rescaled = scale not in (0, self._window or self._bits)
        return np.require(image, requirements=("C", "W", "E"))

    def _begin(self, form: tuple[object, ...]) -> None:
        self._form = form
        self._bits = self._step_bits = self._bits_that_suit = self._faint_frames = 0
        self._window: tuple[float, float] | None = None
        """The values shown as black and as white, in place of a number of bits."""

    def _from_deep(self, image: np.ndarray) -> np.ndarray:
        low, high = float(image.min()), float(image.max())
        if not -1e38 < low <= high < 1e38:
            raise InputError(f"a frame's values should be finite, not {low:g}..{high:g}")
        in_range = low >= -_FLOAT_SLACK and high < 2**16
        plain = None
        if self._stated_bits or (in_range and not self._window):
            plain = self._by_bits(image, high)
            if self._stated_bits or self._bits == self._bits_that_suit:
                return plain
        values = np.subtract(image, low, dtype=np.float64).astype(np.float32)
        # The median passes over dead and hot pixels, but not over small objects.
        typical = cv2.medianBlur(values, 3)
        darkest, brightest = low + float(typical.min()), low + float(typical.max())
        if not self._window_holds(darkest, brightest):
            if in_range:
                plain = self._by_bits(image, high) if plain is None else plain
                if self._bits_suit(image, plain):
                    # A blank frame says nothing of those to come.
                    self._window, self._bits_that_suit = None, self._bits if darkest < brightest else 0
                    return plain
            self._fit_window(darkest, brightest, least_span=0 if image.dtype.kind == "f" else _FAINT)
        assert self._window
        black, white = self._window
        return np.rint(((values - (black - low)) * (255 / (white - black))).clip(0, 255)).astype(np.uint8)

    def _by_bits(self, image: np.ndarray, high: float) -> np.ndarray:
        if image.dtype.kind == "f":
            if high <= 1 + _FLOAT_SLACK and self._bits <= 1:
                self._bits = 1
                return np.rint(image.clip(0, 1) * np.float32(255)).astype(np.uint8)
            if high < 256 + 255 * _FLOAT_SLACK and self._bits <= 8 and not self._stated_bits:
                image, high = image.clip(0, 255), 255
            image = np.rint(image)
        if image.dtype != np.uint16:
            image = image.astype(np.float32).clip(0, 2**16 - 1).astype(np.uint16)
        self._bits = self._stated_bits or self._judge_bits(image, int(high))
        return np.minimum(image >> (self._bits - 8), 255).astype(np.uint8)

    def _bits_suit(self, image: np.ndarray, plain: np.ndarray) -> bool:
        """Whether `plain` shows what `image` holds. An 8-bit picture in a deeper type loses nothing, however dark."""
        span = int(np.ptp(cv2.medianBlur(np.ascontiguousarray(plain), 3)))
        levels = len(np.unique(_some_rows(image)))
        if levels > 2 * len(np.unique(_some_rows(plain))):
            # Once there is a window, a hot object that passes by is no reason to give it up.
            return not self._window and span >= (2 * _BLANK if self._bits == 1 else _FAINT)
        is_8_bit = self._bits == 1 or (self._bits == 8 and image.dtype.kind != "f")
        return span >= _BLANK or (is_8_bit and span > 0) or image.min() == image.max()

    def _window_holds(self, darkest: float, brightest: float) -> bool:
        """Not once a frame outgrows it, nor long after whatever made it wide has left the scene."""
        if not self._window:
            return False
        black, white = self._window
        is_faint = 0 < (brightest - darkest) * 255 < (white - black) * _FAINT / 2
        self._faint_frames = self._faint_frames + 1 if is_faint else 0
        return black <= darkest and brightest <= white and self._faint_frames < _FAINT_FRAMES_TO_REFIT

    def _fit_window(self, darkest: float, brightest: float, least_span: float) -> None:
        """With room to spare, so that noise and drift seldom call for another."""
        margin = max(_WINDOW_MARGIN * (brightest - darkest), (least_span - brightest + darkest) / 2) or 0.5
        black, white = darkest - margin, brightest + margin
        if self._window and self._faint_frames < _FAINT_FRAMES_TO_REFIT:
            black, white = min(black, self._window[0]), max(white, self._window[1])
        self._window, self._faint_frames = (black, white), 0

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
    levels = np.flatnonzero(np.bincount(_some_rows(image).ravel()))
    if len(levels) < _LEVELS_TO_JUDGE:
        return None
    return min(8, (int(np.diff(levels).min()).bit_length() - 1) // 2 * 2)


def _some_rows(image: np.ndarray) -> np.ndarray:
    return image[:: max(1, image.size // _PIXELS_TO_JUDGE)]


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
