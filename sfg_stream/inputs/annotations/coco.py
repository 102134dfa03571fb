"""COCO's JSON: an annotation file, which lists its images, or a detector's list of results, which doesn't."""

import re
import warnings
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Annotated, Any

import msgspec
import numpy as np
from pycocotools import mask as rle

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.names import FrameIndex
from sfg_stream.inputs.annotations.shapes import (
    Id,
    Mask,
    Shape,
    Shapes,
    Size,
    check_size,
    read_each,
    to_numbers,
    to_points,
    to_struct,
)
from sfg_stream.inputs.annotations.stacks import to_mask

# Each number is up to six characters that say "more follows", and one that doesn't.
_COMPRESSED_RUNS = re.compile(rb"(?:[P-o]{0,6}[0-O])+")


class CocoImage(msgspec.Struct):
    id: Id = None
    file_name: str = ""
    width: int | None = None
    height: int | None = None
    annotations: list[Any] = []

    def shapes(self, size: Size) -> Shapes:
        check_size((self.width or size[0], self.height or size[1]), size)
        return Shapes(read_each("annotation", lambda fields: _shape(fields, size), self.annotations))


class _Document(msgspec.Struct):
    annotations: list[dict[str, Any]] = []
    images: list[CocoImage] = []


class _Annotation(msgspec.Struct):
    id: Id = None
    track_id: Id = None
    segmentation: Any = None
    bbox: Any = None


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: Any


def is_coco(content: Any) -> bool:
    if isinstance(content, list | tuple):
        return bool(content) and _is_annotation(content[0])
    return _is_annotation(content) or (isinstance(content, Mapping) and _is_document(content))


def _is_document(content: Mapping[str, Any]) -> bool:
    return "contours" not in content and ("images" in content or is_coco(content.get("annotations")))


def _is_annotation(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "points" not in entry and bool({"segmentation", "bbox", "counts"} & {*entry})


class Coco:
    """A file's annotations, sorted by image."""

    def __init__(self, content: Any) -> None:
        if not (isinstance(content, Mapping) and _is_document(content)):
            content = {"annotations": [content] if isinstance(content, Mapping) else content}
        document = msgspec.convert(content, _Document, strict=False)
        self.lists_images = bool(document.images)
        by_id = {str(image.id): image for image in document.images}
        for annotation in document.annotations:
            image_id = annotation.get("image_id", document.images[0].id if len(document.images) == 1 else None)
            if not self.lists_images and str(image_id) not in by_id:
                by_id[str(image_id)] = CocoImage(image_id, str(annotation.get("file_name", "")))
            if str(image_id) in by_id:
                by_id[str(image_id)].annotations.append(annotation)
        self.images = list(by_id.values())
        self.index: FrameIndex[CocoImage] = FrameIndex(names_are_ids=not any(one.file_name for one in self.images))
        for image in self.images:
            # This kind of path splits at either slash.
            path = PureWindowsPath(image.file_name)
            self.index.add(image, path.stem or str(image.id), path.name)

    def find(self, name: str, number: int | None = None) -> CocoImage | None:
        found = self.index.find(name, number)
        image, others = next(iter(found), None), found[1:]
        if image and others:
            both = " and ".join(repr(one.file_name or one.id) for one in (image, others[0]) if one)
            raise InputError(f"both {both} match frame {name or number}; keep one of them")
        return image

    def shapes(self, name: str, size: Size) -> Shapes:
        """For content that was given with one frame."""
        image = self.images[0] if len(self.images) == 1 else self.find(name)
        if image is None and self.images:
            fix = f"none is named {name}" if name else "give the frame's name, or only this frame's annotations"
            raise InputError(f"they are for {len(self.images):,} images; {fix}")
        return image.shapes(size) if image else Shapes()


def _shape(fields: dict[str, Any], size: Size) -> Shape:
    annotation = to_struct({"segmentation": fields} if "counts" in fields else fields, _Annotation)
    found, name = annotation.segmentation, annotation.id if annotation.track_id is None else annotation.track_id
    if isinstance(found, Mapping):
        return Shape(mask=_decode(msgspec.convert(found, _Runs), size), id=name)
    if hasattr(found, "shape"):
        return Shape(mask=to_mask(found, size), id=name)
    if found:
        return Shape([_polygon(part) for part in (found if np.ndim(found[0]) else [found])], id=name)
    box = to_numbers([] if annotation.bbox is None else annotation.bbox)
    if box.shape not in ((4,), (0,)):
        raise InputError("a bbox should be x, y, width and height")
    return Shape.box(box[0], box[1], box[0] + box[2], box[1] + box[3], name) if len(box) else Shape(id=name)


def _polygon(part: Any) -> np.ndarray:
    numbers = to_numbers(part)
    return to_points(numbers.reshape(-1, 2) if numbers.size % 2 == 0 else numbers)


def _decode(runs: _Runs, size: Size) -> Mask:
    """pycocotools trusts its input: it reads past a cut-off string, and leaves unset what the runs don't reach."""
    check_size(runs.size[::-1], size, "its mask is")
    if isinstance(runs.counts, str | bytes):
        counts = runs.counts.encode() if isinstance(runs.counts, str) else runs.counts
    else:
        lengths = msgspec.convert(runs.counts, list[Annotated[int, msgspec.Meta(ge=0, lt=2**31)]])
        if sum(lengths) != size[0] * size[1]:
            raise InputError("its mask's runs don't add up to the frame")
        counts = rle.frPyObjects({"size": runs.size, "counts": lengths}, *runs.size)["counts"]
    # Its decoder hands NumPy 2 an array in the manner of NumPy 1.
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")
    encoded = {"size": runs.size, "counts": counts}
    pixels = rle.decode(encoded) if _COMPRESSED_RUNS.fullmatch(counts) else None
    if pixels is None or np.count_nonzero(pixels) != rle.area(encoded):
        raise InputError("its mask's runs are damaged")
    # The runs go down the columns, and cropping is quicker in the order of memory.
    y, x, columns = Mask.cropped(pixels.T.view(bool), size[::-1])
    return Mask(x, y, columns.T)
