"""Sizes past which input is refused. 8K video is 33 megapixels."""

from sfg_stream.errors import InputError

MAX_FRAME_PIXELS = 128_000_000
MAX_FRAME_SIDE = 32_000
MAX_CONTOURS = 1_000_000
MAX_CONTOUR_POINTS = 16_000_000
MAX_CONTOUR_LENGTH = 32_000_000
MAX_MESSAGE_BYTES = 512 * 2**20
FRAME_LIMIT = f"{MAX_FRAME_PIXELS // 10**6} megapixels and {MAX_FRAME_SIDE:,} pixels a side"


def check_frame_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise InputError(f"the frame is empty ({width}x{height})")
    if width * height > MAX_FRAME_PIXELS or max(width, height) > MAX_FRAME_SIDE:
        raise InputError(f"a {width}x{height} frame is past the limit of {FRAME_LIMIT}")


def check_contour_size(contours: int, points: int, length: float) -> None:
    """Totals over one frame; `length` is in pixels."""
    for amount, limit, unit in (
        (contours, MAX_CONTOURS, "contours"),
        (points, MAX_CONTOUR_POINTS, "contour points"),
        (length, MAX_CONTOUR_LENGTH, "pixels of contour"),
    ):
        if amount > limit:
            raise InputError(f"{amount:,.0f} {unit} in one frame is past the limit of {limit:,}")
