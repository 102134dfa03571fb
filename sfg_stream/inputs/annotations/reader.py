"""One way in for every format, from a file or from Python."""

import io
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations import pictures, stacks
from sfg_stream.inputs.annotations.coco import Coco, CocoImage, is_coco
from sfg_stream.inputs.annotations.labelme import is_labelme, read_labelme
from sfg_stream.inputs.annotations.shapes import Size, to_array
from sfg_stream.inputs.annotations.yolo import YoloText, read_yolo
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES
from sfg_stream.vision.limits import MAX_CONTOURS, MAX_MESSAGE_BYTES, check_contour_size

SUFFIXES = IMAGE_SUFFIXES | {".json", ".npy", ".txt"}

Result = TypeVar("Result")


class Loaded(NamedTuple):
    """A file's content, with the path to name in errors."""

    path: Path
    content: Any


class Reader(ABC, Generic[Result]):
    noun: str
    """What errors call the input, in the plural."""

    def __call__(self, supplied: Any, size: Size, name: str = "") -> Result:
        """For a frame of `size`. Its `name` is needed only to find it in a COCO file of several images."""
        if isinstance(supplied, str | Path):
            supplied = self.load(Path(supplied))
        path, content = supplied if isinstance(supplied, Loaded) else (None, supplied)
        with self._named_errors(path) as where:
            return self._read(content, size, name, where)

    def load(self, path: Path) -> Loaded:
        with self._named_errors(path):
            if path.stat().st_size > MAX_MESSAGE_BYTES:
                raise InputError(f"the file is past the limit of {MAX_MESSAGE_BYTES // 2**20} MB")
            return Loaded(path, self._content(path.read_bytes(), path.suffix.lower()))

    @abstractmethod
    def _read(self, content: Any, size: Size, name: str, where: str) -> Result: ...

    def _content(self, data: bytes, suffix: str) -> Any:
        if suffix == ".txt":
            text = data.decode(json.detect_encoding(data), "replace")
            if not text.lstrip().startswith(("[", "{")):
                return YoloText(text)
        if not data:
            raise InputError(f"the file is empty; in JSON, a frame without {self.noun} is []")
        if suffix == ".npy":
            return _load_array(data)
        if suffix in IMAGE_SUFFIXES:
            return data
        # Each point takes a bracket, and so does each contour. Counting them refuses a huge file without parsing it.
        if len(data) > MAX_CONTOURS:
            contours = data.count(b'"points"')
            check_contour_size(contours, data.count(b"[") - contours - 1, 0)
        content = self._parse_json(data)
        return Coco(content) if is_coco(content) else content

    def _parse_json(self, data: bytes) -> Any:
        try:
            return json.loads(data)
        except json.JSONDecodeError as error:
            near = error.doc[max(0, error.pos - 10) : error.pos + 10]
            raise InputError(
                f"not valid JSON at line {error.lineno}, column {error.colno}, near {near!r}: {error.msg}"
            ) from None
        except UnicodeError:
            raise InputError("not JSON in UTF-8 or UTF-16; save it so, or if it is an image, name it as one") from None

    @contextmanager
    def _named_errors(self, path: Path | None) -> Iterator[str]:
        where = f"the {self.noun} {path}" if path else f"the {self.noun}"
        try:
            yield where
        except OSError as error:
            raise InputError(f"can't read {where}: {error.strerror}") from None
        except RecursionError:
            raise InputError(f"{where}: the lists are nested too deeply") from None
        except (ValueError, TypeError, OverflowError, TokenError, msgspec.MsgspecError) as error:
            raise InputError(f"{where}: {error}") from None


def interpret(content: Any, size: Size, name: str) -> Any:
    """A `Picture` or `Shapes` for the formats of this package. Anything else is left for the caller to make out."""
    content = Coco(content) if is_coco(content) else to_array(content)
    if isinstance(content, Coco):
        return content.shapes(name, size)
    if isinstance(content, CocoImage):
        return content.shapes(size)
    if isinstance(content, YoloText):
        return read_yolo(content, size)
    if is_labelme(content):
        return read_labelme(content, size)
    if isinstance(content, bytes):
        return pictures.decode(content, size)
    if stacks.is_list_of_masks(content):
        return stacks.from_masks(content, size)
    if isinstance(content, np.ndarray) and (pixels := stacks.from_array(content, size)) is not None:
        return pixels
    return content


def _load_array(data: bytes) -> np.ndarray:
    """As `numpy.load`, which would first allocate whatever size the header claims."""
    file = io.BytesIO(data)
    formats = np.lib.format
    read_header = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    return np.frombuffer(data, dtype, math.prod(shape), file.tell()).reshape(shape, order="F" if by_column else "C")
