"""The paper's method as one would first write it with OpenCV, which the headline speed is measured against.

It prints its frames per second. It imports nothing of this project.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

SIDE = 16  # of a patch
SPACING = 8  # contour pixels from one pair of patches to the next
_HAMMING = np.hamming(SIDE + 1)[:SIDE].astype(np.float32)
_BAND = slice(2, 8)


def images_of(source: Path) -> Iterator[np.ndarray]:
    if source.is_dir():
        yield from (image for path in sorted(source.iterdir()) if (image := cv2.imread(str(path))) is not None)
    else:
        video = cv2.VideoCapture(str(source))
        while video.grab():
            yield video.retrieve()[1]


def outlines_of(gray: np.ndarray) -> list[np.ndarray]:
    edges = cv2.Canny(cv2.GaussianBlur(gray, (0, 0), 1.4), 30, 80, L2gradient=True)
    return [each.reshape(-1, 2) for each in cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]]


def contours_of(outlines: list[np.ndarray], shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """An outline goes along a thin edge and comes back. Only the stretches that are walked for the first time count."""
    walked = np.zeros(shape, bool)
    for outline in sorted(outlines, key=len, reverse=True):
        if len(outline) < SIDE:
            return
        pixels = np.ravel_multi_index(outline.T[::-1], shape)
        is_new = np.zeros(len(pixels), bool)
        is_new[np.unique(pixels, return_index=True)[1]] = True
        is_new &= ~walked.flat[pixels]
        walked.flat[pixels] = True
        for start, stop in np.flatnonzero(np.diff(is_new, prepend=False, append=False)).reshape(-1, 2):
            if stop - start >= SIDE:
                yield outline[start:stop].astype(float)


def band_power(rows: np.ndarray) -> float:
    spectra = cv2.dft(np.ascontiguousarray(rows * _HAMMING), flags=cv2.DFT_ROWS | cv2.DFT_COMPLEX_OUTPUT)
    return 0.01 + float((spectra[:, _BAND] ** 2).sum())


def log_odds_of_left(gray: np.ndarray, points: np.ndarray) -> float:
    """One `warpAffine` and four `dft`s for each pair of patches. `gray` is float32."""
    headings, total = gaussian_filter1d(points, 3, axis=0, order=1, mode="nearest"), 0.0
    for index in range(SPACING // 2, len(points), SPACING):
        dx, dy = headings[index] / (np.hypot(*headings[index]) + 1e-9)
        x, y = points[index]
        placing = np.array([(dx, -dy, x - 7.5 * dx + SIDE * dy), (dy, dx, y - 7.5 * dy - SIDE * dx)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        both = cv2.warpAffine(gray, placing, (SIDE, 2 * SIDE + 1), flags=flags, borderMode=cv2.BORDER_REFLECT_101)
        left, right = both[:SIDE], both[-SIDE:]
        total += np.log(band_power(left.T) / band_power(left)) - np.log(band_power(right.T) / band_power(right))
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a video, or a folder of images")
    parser.add_argument("--pixels", type=int, help="first reduce each frame to this many")
    parser.add_argument("--edges-only", action="store_true", help="stop once the edges are found")
    options = parser.parse_args()
    frames, start = 0, time.perf_counter()
    for image in images_of(options.source):
        frames, gray = frames + 1, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if options.pixels and gray.size > options.pixels:
            scale = (options.pixels / gray.size) ** 0.5
            gray = cv2.resize(gray, None, fx=scale, fy=scale)
        outlines = outlines_of(gray)
        if not options.edges_only:
            levels = gray.astype(np.float32)
            for points in contours_of(outlines, gray.shape):
                log_odds_of_left(levels, points)
    print(f"{frames / (time.perf_counter() - start):.2f}")


if __name__ == "__main__":
    main()
