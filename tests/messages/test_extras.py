"""Further pictures and a calibration travel from every source to the cues, and through recordings."""

import numpy as np
import pytest

from sfg_stream import Calibration, FrameSender, InputError, Labeler
from support import free_port, read_labels, running, sfg, wait_until

CUE = """
import numpy as np

class Heat:
    def __call__(self, samples):
        view = samples.view
        return np.full(len(samples), view.pictures["heat"].mean() / view.calibration.focal[0])
"""
FRAME, LINE = np.zeros((60, 80), np.uint8), [[10, 30], [70, 30]]
CALIBRATION = Calibration(80, 60, (500.0, 500.0), (40.0, 30.0), (0.1, 0.0, 0.0, 0.0))
PICTURES = {"heat": np.full((15, 20), 250, np.uint16)}


def test_they_reach_a_cue_from_labeler_a_push_and_a_recording(install_plugin, compiled_kernels, tmp_path):
    install_plugin(CUE, cues={"heat": "Heat"})
    labeler = Labeler("paper", settings={"cues.heat": True}, calibration=CALIBRATION)
    expected = labeler(FRAME, edges=LINE, pictures=PICTURES, stamp=5).to_dict()
    assert expected["contours"][0]["cues"]["heat"] >= 0.5

    port, options = free_port(), ("--preset=paper", "--set=cues.heat=true")
    outputs = "--set=placement=process", "--out=live", "--record=run.mcap"
    with running("run", f"push://{port}", *options, *outputs, cwd=tmp_path) as graph:
        with FrameSender(f"push://127.0.0.1:{port}", timeout=120) as sender:
            sender.send(FRAME, edges=LINE, stamp=5, pictures=PICTURES, calibration=CALIBRATION)
            with pytest.raises(InputError, match="two or three axes"):
                sender.send(FRAME, pictures={"heat": np.zeros(4)})
            wait_until((tmp_path / "live").exists)
            sender.end()
        assert graph.wait(60) == 0
    sfg("run", "run.mcap", *options, "--out=again", cwd=tmp_path)
    assert read_labels(tmp_path / "live") == read_labels(tmp_path / "again") == [expected]
