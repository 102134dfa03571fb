"""Calibration files, as the tools that make them write them."""

import json

import cv2
import numpy as np
import pytest
import yaml

from sfg_stream import Calibration, InputError
from sfg_stream.inputs.depth.calibration_files import CalibrationFile

SIZE = 640, 480
K1, K2 = np.array([[500.0, 0, 322], [0, 505, 238], [0, 0, 1]]), np.array([[498.0, 0, 315], [0, 501, 244], [0, 0, 1]])
D1, D2 = np.array([-0.2, 0.05, 0.001, 0.002, 1e-5]), np.array([-0.21, 0.06, 0, 0, 0])
R, T = cv2.Rodrigues(np.array([0.01, -0.02, 0.015]))[0], np.array([[-0.12], [0.002], [0.001]])
R1, R2, P1, P2, *_ = cv2.stereoRectify(K1, D1, K2, D2, SIZE, R, T)
LEFT = Calibration(*SIZE, (500, 505), (322, 238), D1)


def read(path, rectified=False, size=SIZE):
    return CalibrationFile(path, rectified)(size)


def write_ros(path, k, d, r, p, model="plumb_bob"):
    matrices = {"camera_matrix": k, "distortion_coefficients": d[None], "rectification_matrix": r}
    keys = {"image_width": 640, "image_height": 480, "camera_name": "narrow", "distortion_model": model}
    for name, matrix in (matrices | {"projection_matrix": p}).items():
        keys[name] = {"rows": len(matrix), "cols": matrix.shape[1], "data": matrix.ravel().tolist()}
    path.write_text(yaml.safe_dump(keys))
    return path


def write_opencv(path, **values):
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in values.items():
        file.write(name, value)
    file.release()
    return path


def assert_is_the_rig(calibration):
    assert (calibration.focal, calibration.distortion) == (LEFT.focal, LEFT.distortion)
    assert calibration.right.calibration.centre == (315, 244)
    assert calibration.right.translation == pytest.approx(T.ravel(), abs=1e-6)
    assert calibration.right.turn == pytest.approx(R, abs=1e-6)


def test_ros_files_describe_raw_and_rectified_views(tmp_path):
    left = write_ros(tmp_path / "left.yaml", K1, D1, R1, P1)
    assert read(left) == LEFT
    write_ros(tmp_path / "right.yaml", K2, D2, R2, P2)
    assert_is_the_rig(read(left))
    rectified = read(left, rectified=True)
    assert (rectified.focal[0], rectified.distortion) == (P1[0, 0], ())
    assert rectified.right.translation == pytest.approx((-np.linalg.norm(T), 0, 0))
    assert read(write_ros(tmp_path / "wide.yaml", K1, D1[:4], R1, P1, "equidistant")).lens == "fisheye"


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_opencv_files_hold_one_camera_or_two(tmp_path, suffix):
    mono = {"image_width": 640, "image_height": 480, "camera_matrix": K1}
    assert read(write_opencv(tmp_path / f"a.{suffix}", **mono, distortion_coefficients=D1)) == LEFT
    assert read(write_opencv(tmp_path / f"b.{suffix}", **mono, D=D1[:4], fisheye_model=1)).lens == "fisheye"
    assert_is_the_rig(read(write_opencv(tmp_path / f"c.{suffix}", K1=K1, D1=D1, K2=K2, D2=D2, R=R, T=T)))
    names = {"cameraMatrixL": K1, "distCoeffsL": D1, "cameraMatrixR": K2, "distCoeffsR": D2}
    assert_is_the_rig(read(write_opencv(tmp_path / f"d.{suffix}", **names, R=cv2.Rodrigues(R)[0], T=T)))
    first = write_opencv(tmp_path / f"intrinsics.{suffix}", M1=K1, D1=D1, M2=K2, D2=D2)
    write_opencv(tmp_path / f"extrinsics.{suffix}", R=R, T=T, R1=R1, R2=R2, P1=P1, P2=P2)
    assert_is_the_rig(read(first))
    assert read(first, rectified=True).right.translation == pytest.approx((-np.linalg.norm(T), 0, 0))


def test_a_printed_camera_info_and_kalibr_are_read(tmp_path):
    info = {"height": 480, "width": 640, "distortion_model": "plumb_bob", "d": D1.tolist(), "k": K1.ravel().tolist()}
    roi = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    (path := tmp_path / "info.yaml").write_text(f"{yaml.safe_dump(info | {'roi': roi})}---\n" * 2)
    assert read(path) == LEFT
    cameras = {
        f"cam{n}": {"intrinsics": k.ravel()[[0, 4, 2, 5]].tolist(), "distortion_coeffs": d.tolist()}
        | {"distortion_model": "radtan", "resolution": [640, 480]}
        for n, (k, d) in enumerate([(K1, D1), (K2, D2)])
    }
    cameras["cam1"]["T_cn_cnm1"] = np.block([[R, T], [np.eye(4)[3]]]).tolist()
    path.write_text(yaml.safe_dump(cameras))
    assert_is_the_rig(read(path))


def test_a_baseline_and_a_depth_camera_can_be_written_by_hand(tmp_path):
    lens = {"width": 640, "height": 480, "fx": 500, "fy": 500, "cx": 319.5, "cy": 239.5}
    (path := tmp_path / "rig.json").write_text(json.dumps(lens | {"baseline": 0.1}, indent="\t"))
    assert read(path).right.translation == (-0.1, 0, 0)
    path.write_text(json.dumps(lens | {"depth": lens | {"fx": 400, "translation": [0.02, 0, 0]}}))
    assert (read(path).depth.calibration.focal, read(path).depth.translation) == ((400, 500), (0.02, 0, 0))


def test_a_baseline_in_millimetres_is_named_and_can_be_mended(tmp_path):
    path = write_opencv(tmp_path / "rig.yml", K1=K1, D1=D1, K2=K2, D2=D2, R=R, T=1000 * T)
    with pytest.raises(InputError, match="can't be metres"):
        read(path)
    path.write_text(f"{path.read_text()}baseline: {np.linalg.norm(T)}\n")
    assert_is_the_rig(read(path))


def test_a_file_without_a_size_is_refused_for_frames_that_it_cannot_be_for(tmp_path):
    with pytest.raises(InputError, match="another size than 1920x1080"):
        read(write_opencv(tmp_path / "a.yml", K=K1), size=(1920, 1080))


@pytest.mark.parametrize(
    "text",
    ["", "[1]", "a: [", "<a>", "name: x", "K: [1, 2]", "K: {rows: 3}", "K: [a, b, c, d]", "fx: 1", "\udcff", "roi: 1"],
)
def test_what_is_no_calibration_gets_one_line(tmp_path, text):
    (path := tmp_path / "a.yaml").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(InputError, match=r"\Acan't \w+ the calibration .*a.yaml: .+\Z"):
        read(path)
