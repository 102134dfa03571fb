import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from sfg_plugins.cues.svm import SHIPPED, Svm
from sfg_stream import Labeler
from sfg_stream.errors import InputError
from sfg_stream.study.svm_weights import SvmWeights, features

ALONE = {"cues.svm": True, "cues.anisotropy": False}


def test_exchanging_the_sides_negates_the_log_odds():
    weights = SvmWeights.load(SHIPPED)
    powers = np.exp(np.random.default_rng(0).uniform(-20, 18, (5000, 2, 2))).astype(np.float32)
    log_odds = weights.log_odds(features(powers))
    assert np.allclose(log_odds, -weights.log_odds(features(powers[:, ::-1])), atol=1e-5)
    assert 1 < abs(log_odds).max() < 5
    assert not weights.log_odds(features(powers[:, [0, 0]])).any()
    assert weights.log_odds(features(powers[:0])).shape == (0,)


def test_the_anisotropic_side_wins_whichever_way_the_contour_runs():
    image = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 40, (120, 200)), (0, 0), 1)
    image[:60] += 25 * np.sin(1.2 * np.arange(60))[:, None]
    eastward, off_the_frame = [[20, 60], [180, 60]], [[20, 3], [180, 3]]
    edges = [{"points": points} for points in (eastward, eastward[::-1], off_the_frame)]
    forward, backward, blind = Labeler("paper", settings=ALONE)(image.astype(np.uint8), edges=edges).contours
    assert (forward.figure, backward.figure, blind.figure) == ("left", "right", "unknown")
    assert forward.cues["svm"] == pytest.approx(-backward.cues["svm"], abs=1e-3)
    assert blind.cues == {"svm": 0}


def test_the_cue_needs_no_study_extra():
    script = "import sys, sfg_plugins.cues.svm as m; m.Svm(); assert not {'sklearn', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version"),
        ({"weights": [1]}, "but 1 weights"),
        ({"centres": [[1, 2]]}, "centres"),
        (None, "read"),
    ],
)
def test_bad_weights_are_refused_with_the_cause(tmp_path, change, cause):
    path = tmp_path / "svm.json"
    if change:
        path.write_text(json.dumps(json.loads(SHIPPED.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        Svm(str(path))
