"""The ROS node. What needs rclpy is in ros/with_rclpy.py, which runs in an environment and a network of its own."""

import importlib.util
import os
import subprocess
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from sfg_stream.messages.contours import ContourTable
from sfg_stream.ros import FILES
from sfg_stream.ros.pictures import ownership_map, strokes
from sfg_stream.vision.polylines import Polylines
from support import ROOT, refusal

ENVIRONMENT = Path(os.environ.get("SFG_ROS_ENV", ROOT / ".venv-ros")).absolute()
LOOPBACK_ONLY = ROOT / "tools" / "loopback-only"


def table(lines, p_left, p_occlusion=None):
    p_left = np.array(p_left, np.float32)
    return ContourTable(
        **vars(Polylines.of(lines)),
        id=np.arange(len(lines), dtype=np.uint32),
        age=np.zeros(len(lines), np.uint32),
        figure=np.sign(p_left - 0.5).astype(np.int8),
        p_left=p_left,
        p_occlusion=None if p_occlusion is None else np.array(p_occlusion, np.float32),
        cues={},
    )


def test_the_ownership_image_is_bright_on_the_side_in_front():
    # Travelling to the right, left is up.
    rows = [[(-20, y), (60, y)] for y in (1, 12, 22, 32)]
    image = ownership_map(table(rows, [1.0, 0.25, 0.5, 1.0], [1, 1, 1, 0.1]), (40, 40))
    column = [255, 128, 1, 1, 1, 128, 128, 128, 128, 64, 64, 64, 128, 192, 192, 192] + [128] * 24
    assert image.T.tolist() == [column] * 40


def test_ticks_point_into_the_figure_whichever_way_a_contour_runs():
    line = [(10, 50), (90, 50)]
    for lines, p_left in (([line], [0.9]), ([line[::-1]], [0.1])):
        ends, depths, colours = strokes(table(lines, p_left), (800, 100))
        assert sorted(set(ends[:, 1, 1].round(3))) == [42, 50]
        assert len(colours) == len(ends) == len(depths) == 20
        assert np.isnan(depths).all()


def test_strokes_lie_on_their_own_contour_in_space_and_have_no_depth_where_it_has_none():
    lines = table([[(0, 10), (80, 10)], [(0, 50), (40, 50), (80, 50)], [(0, 90), (80, 90)]], [0.9] * 3)
    xyz = np.float32([(0, 0, z) for z in (1, 4, 2, 2, np.nan, 7, 7)])
    ends, depths, _ = strokes(replace(lines, xyz=xyz), (800, 100))
    x, y = ends[:, 0].T
    np.testing.assert_allclose(1 / depths[y == 10], 1 - 0.75 * ends[y == 10, :, 0] / 80, atol=1e-3)
    np.testing.assert_allclose(depths[(y == 50) & (x < 39)], 2)
    assert np.isnan(depths[(y == 50) & (x > 39)]).all()
    np.testing.assert_allclose(depths[y == 90], 7)


def test_the_package_has_the_same_launch_file_and_version():
    package = ROOT / "ros" / "sfg_stream_ros"
    assert (package / "launch" / FILES["launch"].name).read_text() == FILES["launch"].read_text()
    assert ElementTree.parse(package / "package.xml").findtext("version") == version("sfg-stream")


@pytest.mark.skipif(importlib.util.find_spec("rclpy") is not None, reason="ROS is installed here")
def test_without_ros_one_line_says_what_to_do():
    assert "source /opt/ros/" in refusal("ros", "--ros-args", "-r", "image:=/camera")


@pytest.mark.timeout(600)
def test_against_real_rclpy(tmp_path):
    if not ENVIRONMENT.is_dir():
        pytest.skip("there is no ROS environment: build it with .ci/ros-env")
    if subprocess.run([LOOPBACK_ONLY, "true"], capture_output=True).returncode:
        pytest.skip("ROS is only started in a private network, which needs unshare and ip")
    tests = [ENVIRONMENT / "bin" / "pytest", "tests/ros/with_rclpy.py", "--basetemp", tmp_path, "--tb=short"]
    subprocess.run([LOOPBACK_ONLY, *tests], cwd=ROOT, check=True)
