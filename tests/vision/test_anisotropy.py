import cv2
import numpy as np
import pytest

from sfg_stream.errors import InputError
from sfg_stream.vision import anisotropy, anisotropy_kernel
from sfg_stream.vision.anisotropy import ACROSS, ALONG, LEFT, RIGHT, Analysis, log_ratio

BACKENDS = pytest.mark.parametrize("backend", [anisotropy, anisotropy_kernel], ids=["opencv", "numba"])
EAST = np.float32([[1, 0]])


def texture(seed, size=(120, 160)):
    return cv2.GaussianBlur(np.random.default_rng(seed).integers(0, 256, size, np.uint8), (0, 0), 1.0)


def places(seed, count=70):
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 2 * np.pi, count)
    positions = random.uniform((20, 20), (139, 99), (count, 2))
    return positions.astype(np.float32), np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)


@BACKENDS
def test_powers_follow_the_papers_equations(backend):
    gray = texture(0)
    window = 0.54 - 0.46 * np.cos(2 * np.pi * (np.arange(16) + 0.5) / 16)

    def power(rows):
        return (abs(np.fft.fft(rows * window)) ** 2).mean(axis=0)[2:8].sum()

    above, below = gray[34:50, 43:59].astype(float), gray[51:67, 43:59].astype(float)
    (powers,) = backend.band_powers(gray, np.float32([[50.5, 50]]), EAST, Analysis())
    assert powers[LEFT, ACROSS] == pytest.approx(power(above.T), rel=1e-3)
    assert powers[LEFT, ALONG] == pytest.approx(power(above), rel=1e-3)
    assert powers[RIGHT, ACROSS] == pytest.approx(power(below.T), rel=1e-3)
    assert powers[RIGHT, ALONG] == pytest.approx(power(below), rel=1e-3)


@pytest.mark.parametrize(
    "analysis",
    [
        Analysis(),
        Analysis(window="bartlett"),
        Analysis(window="hamming-literal"),
        Analysis(band=(2, 4)),
        Analysis(band=(1, 9)),
        Analysis(patch_size=13, band=(3, 7)),
    ],
    ids=str,
)
def test_the_kernel_agrees_with_opencv(analysis):
    arguments = texture(1), *places(1), analysis
    # OpenCV 4 rounds sampling positions to 1/32 pixel.
    np.testing.assert_allclose(anisotropy_kernel.band_powers(*arguments), anisotropy.band_powers(*arguments), rtol=0.05)


@BACKENDS
def test_the_side_with_stripes_along_the_contour_is_the_figure(backend):
    gray = texture(2)
    gray[:50] = (128 + 60 * np.sin(1.5 * np.arange(50)))[:, None]
    positions, tangents = np.float32([[80, 50], [80, 50]]), np.float32([[1, 0], [-1, 0]])
    eastward, westward = log_ratio(backend.band_powers(gray, positions, tangents, Analysis()))
    assert eastward > 3
    assert westward < -3


@BACKENDS
@pytest.mark.parametrize("seed", range(3))
def test_reversing_or_mirroring_swaps_each_vote(backend, seed):
    gray, (positions, tangents) = texture(seed), places(seed)

    def votes(*arguments):
        return log_ratio(backend.band_powers(*arguments, Analysis()))

    original = votes(gray, positions, tangents)
    mirrored = (
        gray[:, ::-1].copy(),
        np.float32([159, 0]) + positions * np.float32([-1, 1]),
        tangents * np.float32([-1, 1]),
    )
    assert abs(original).mean() > 0.1
    np.testing.assert_allclose(votes(gray, positions, -tangents), -original, atol=0.02)
    np.testing.assert_allclose(votes(*mirrored), -original, atol=0.02)


@BACKENDS
@pytest.mark.parametrize("window", ["hamming", "bartlett"])
def test_flat_patches_give_no_evidence(backend, window):
    gray = np.full((120, 160), 255, np.uint8)
    assert not log_ratio(backend.band_powers(gray, *places(3), Analysis(window=window))).any()


@BACKENDS
def test_patches_that_leave_the_frame_give_no_evidence(backend):
    positions = np.float32([[7.5, 16], [151.5, 103], [7.4, 50], [50, 15.9], [50, 103.1], [-500, 50], [1e9, 1e9]])
    votes = log_ratio(backend.band_powers(texture(4), positions, EAST.repeat(7, axis=0), Analysis()))
    assert (votes != 0).tolist() == [True, True, False, False, False, False, False]


def test_a_band_beyond_the_patch_is_refused():
    with pytest.raises(InputError, match="bins 1 to 5"):
        Analysis(patch_size=8)
