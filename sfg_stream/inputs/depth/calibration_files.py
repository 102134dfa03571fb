"""Calibration files: ROS's and Kalibr's YAML, a printed CameraInfo, and OpenCV's YAML, XML and JSON."""

import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from sfg_stream.errors import InputError, describe
from sfg_stream.vision.calibration import Calibration, SecondCamera

Keys = dict[str, Any]
"""A file's content. Its keys are in lower case and without underscores, since every tool spells them differently."""

_MAX_BYTES = 2**20
# The tools of ROS and OpenCV write a stereo calibration as two files.
_PARTNERS = {"left": "right", "intrinsics": "extrinsics"}
_MATRIX = ("cameramatrix", "k", "m", "mtx", "intrinsicmatrix", "intrinsics")
_DISTORTION = ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distortion", "dist", "d")
_SUFFIXES = {"left": ("1", "left", "l", ""), "right": ("2", "right", "r")}
_WIDEST_BASELINE = 5.0


def calibration_files(path: Path) -> list[Path]:
    """The file, and its partner if that lies beside it."""
    partners = (path.parent / path.name.replace(*words) for words in _PARTNERS.items())
    return [path, *(partner for partner in partners if partner != path and partner.is_file())]


class CalibrationFile:
    def __init__(self, path: Path, rectified: bool) -> None:
        """With `rectified`, the frames have been undistorted and rectified as the file says."""
        self._path, self._rectified = path, rectified
        self._keys, *partners = map(_read, calibration_files(path))
        for partner in partners:
            is_camera = any(name in partner for name in _MATRIX)
            self._keys = ({"right": partner} if is_camera else partner) | self._keys

    def __call__(self, size: tuple[int, int]) -> Calibration:
        """`size` is the frames', and counts only if the file doesn't say what size it is for."""
        try:
            return self._calibration(self._keys, size)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            cause = str(error) if isinstance(error, InputError) else f"it is malformed ({describe(error):.100})"
            raise InputError(f"can't use the calibration {self._path}: {cause}") from None

    def _calibration(self, keys: Keys, size: tuple[int, int]) -> Calibration:
        own = keys.get("cam0") or keys.get("left") or _side(keys, "left")
        info = _camera_info(own, size)
        lens = Calibration.from_camera_info(info, self._rectified)
        right = self._right(keys, info, lens)
        if (
            right
            and (baseline := float(np.linalg.norm(right.translation))) > _WIDEST_BASELINE
            and "baseline" not in keys
        ):
            raise InputError(f"its cameras are {baseline:g} apart, which can't be metres; add `baseline: METRES` to it")
        if right and "baseline" in keys:
            stretch = abs(float(keys["baseline"])) / np.linalg.norm(right.translation)
            right = SecondCamera(right.calibration, tuple(stretch * np.array(right.translation)), right.rotation)
        depth = None
        if isinstance(section := keys.get("depth"), dict):
            depth = _placed(Calibration.from_camera_info(_camera_info(section, size), False), section)
            if depth is None:
                raise InputError("its depth camera needs a `translation`")
        return Calibration(*lens.size, lens.focal, lens.centre, lens.distortion, lens.lens, right, depth)

    def _right(self, keys: Keys, left: Any, lens: Calibration) -> SecondCamera | None:
        own = keys.get("cam1") or keys.get("right") or _side(keys, "right")
        if _find(own, *_MATRIX, "fx", "p") is None:
            # One lens for both views, as in a rectified pair.
            baseline = float(keys.get("baseline", 0))
            return SecondCamera(lens, (-abs(baseline), 0, 0)) if baseline else None
        info = _camera_info(own, lens.size)
        other = Calibration.from_camera_info(info, self._rectified)
        if "tcncnm1" in own:
            return SecondCamera.placed(other, _numbers(own["tcncnm1"]).reshape(4, 4))
        placed = _placed(other, own) or _placed(other, keys)
        if placed and not self._rectified:
            return placed
        if projected := SecondCamera.from_camera_infos(left, info, self._rectified):
            return projected
        if placed:
            raise InputError("it doesn't describe rectified views: that needs P1 and P2")
        return SecondCamera(other, (-1, 0, 0)) if "baseline" in keys else None


def _side(keys: Keys, side: str) -> Keys:
    """One camera of a file that names both in its keys, as with M1 and M2, K_left or leftCameraMatrix."""
    shared = {key: value for key, value in keys.items() if re.search("width|height|size|resolution|model|fisheye", key)}
    own: Keys = {}
    for name in (*_MATRIX, *_DISTORTION, "r", "p"):
        spellings = [side + name, *(name + suffix for suffix in _SUFFIXES[side])]
        if (value := _find(keys, *spellings)) is not None:
            own[name] = value
    return (keys if side == "left" else shared) | own


def _camera_info(keys: Keys, size: tuple[int, int]) -> Any:
    """With the fields of ROS's CameraInfo."""
    projection = _numbers(_find(keys, "projectionmatrix", "p"), np.zeros(12))
    matrix = _numbers(_find(keys, *_MATRIX), projection.reshape(3, 4)[:, :3].ravel())
    if "fx" in keys or len(matrix) == 4:
        fx, fy, cx, cy = matrix if len(matrix) == 4 else (float(keys[name]) for name in ("fx", "fy", "cx", "cy"))
        matrix = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])
    if len(matrix) != 9 or not matrix.any():
        raise InputError("it holds no 3x3 camera matrix, under a key such as camera_matrix, K or M1")
    if matrix[6] and not matrix[2]:
        matrix = matrix.reshape(3, 3).T.ravel()  # MATLAB and Open3D write it column by column.
    stated = _numbers(_find(keys, "imagesize", "resolution", "size"), np.zeros(2))
    width, height = (int(float(_find(keys, f"image{name}", name) or 0)) for name in ("width", "height"))
    width, height = width or int(stated[0]), height or int(stated[1])
    if not (width and height):
        width, height = size
        if not (0.3 < matrix[2] / width < 0.7 and 0.3 < matrix[5] / height < 0.7):
            raise InputError(
                f"its centre is at ({matrix[2]:.0f}, {matrix[5]:.0f}), so it seems to be for another size than"
                f" {width}x{height}; add image_width and image_height to it"
            )
    is_fisheye = str(_find(keys, "fisheyemodel", "fisheye")).lower() in ("1", "true")
    roi = keys.get("roi", {})
    region = {name: int(roi.get(name.replace("_", ""), 0)) for name in ("x_offset", "y_offset", "width", "height")}
    return SimpleNamespace(
        width=width,
        height=height,
        k=matrix,
        d=_numbers(_find(keys, *_DISTORTION), np.zeros(0)),
        r=_numbers(_find(keys, "rectificationmatrix", "r"), np.zeros(9)),
        p=projection,
        distortion_model="fisheye" if is_fisheye else str(keys.get("distortionmodel", "")),
        roi=SimpleNamespace(**region),
    )


def _placed(lens: Calibration, keys: Keys) -> SecondCamera | None:
    if (translation := _find(keys, "t", "translation")) is None:
        return None
    rotation = _numbers(_find(keys, "rotation", "r"), np.eye(3).ravel())
    if len(rotation) == 3:
        import cv2

        rotation = cv2.Rodrigues(rotation)[0].ravel()
    return SecondCamera(lens, tuple(_numbers(translation)), tuple(rotation))


def _find(keys: Keys, *names: str) -> Any:
    return next((keys[name] for name in names if name in keys), None)


def _numbers(value: Any, default: Any = None) -> np.ndarray:
    """Flat, from a list, a list of rows, a matrix's `data` or XML's text."""
    if value is None:
        return default
    value = value["data"] if isinstance(value, dict) else value
    rows = value.split() if isinstance(value, str) else value
    return np.array([float(number) for row in rows[:16] for number in (row[:16] if isinstance(row, list) else [row])])


def _read(path: Path) -> Keys:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ValueError("it is past the limit of 1 MB")
        text = content.decode("utf-8-sig").lstrip()
        if text.startswith("<"):
            return _with_plain_keys(_from_xml(ElementTree.fromstring(text)))
        # OpenCV's first line isn't YAML. This loader takes its tags too, and `ros2 topic echo` prints many documents.
        text = re.sub(r"\A%YAML.*", "", text).expandtabs()
        return _with_plain_keys(next(yaml.load_all(text, yaml.BaseLoader), None))
    except OSError as error:
        raise InputError(f"can't read the calibration {path}: {error.strerror}") from None
    except (ValueError, yaml.YAMLError, ElementTree.ParseError, RecursionError) as error:
        cause = "it is not text" if isinstance(error, UnicodeError) else " ".join(str(error).split())
        raise InputError(f"can't read the calibration {path}: {cause:.200}") from None


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} or (element.text or "").strip().strip('"')


def _with_plain_keys(content: Any, levels: int = 2) -> Keys:
    if not isinstance(content, dict):
        raise ValueError("it should hold keys and values, in YAML, JSON or XML")
    return {
        re.sub(r"[\W_]", "", key).lower(): (
            _with_plain_keys(value, levels - 1) if levels and isinstance(value, dict) else value
        )
        for key, value in content.items()
    }
