import numpy as np

from sfg_stream.scenes.cluttered import ClutteredScene


def test_photos_change_the_picture_and_never_the_truth():
    noise = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    first, again, other = (ClutteredScene(3, [photo]).render(0, 160, 120) for photo in (noise, noise, noise // 4))
    assert np.array_equal(first.image, again.image)
    assert (first.image != other.image).mean() > 0.1
    assert first.truth() == other.truth()
    assert sum(abs(np.array(contour["owner"])).sum() for contour in first.truth()) > 200
