from pathlib import Path

import numpy as np
import pytest

from sfg_stream.errors import InputError
from sfg_stream.scoring.published import PublishedScore, published_score, read_drawings

SHAPE = (300, 400)
LINE = np.array([(x, 50, 0, -1) for x in range(100)])  # the figure is above, which is on the left going right


def contour(y=50, end=99, p_left=0.9, p_occlusion=0.9):
    return {"points": [[0, y], [end, y]], "p_left": p_left, "p_occlusion": p_occlusion}


@pytest.mark.parametrize(
    ("contours", "boundary", "oriented"),
    [
        ([contour(y=52)], 100, 100),
        ([contour(p_left=0.1)], 100, 0),
        ([contour(y=60)], 0, 0),
        ([], 0, 0),
        ([contour(end=49)], 200 / 3, 200 / 3),
        ([contour(), contour(y=51)], 200 / 3, 200 / 3),
        ([contour(), contour(y=200, p_occlusion=0.6)], 100, 100),
    ],
    ids=["near", "wrong side", "too far", "nothing", "half", "doubled", "a weaker false line"],
)
def test_pixels_are_paired_one_to_one_at_the_best_threshold(tmp_path, contours, boundary, oriented):
    (tmp_path / "annotators").mkdir()
    np.savez(tmp_path / "annotators" / "a.npz", LINE, LINE)
    score = published_score([(read_drawings(tmp_path, Path("a.jpg")), contours, SHAPE)])
    assert score == PublishedScore(pytest.approx(boundary), pytest.approx(oriented))


def test_missing_or_malformed_drawings_are_refused(tmp_path):
    (tmp_path / "annotators").mkdir()
    (tmp_path / "annotators" / "text.npz").write_text("no archive")
    np.savez(tmp_path / "annotators" / "narrow.npz", LINE[:, :2])
    for stem in ("missing", "text", "narrow"):
        with pytest.raises(InputError, match=f"{stem}.npz"):
            read_drawings(tmp_path, Path(f"{stem}.jpg"))
