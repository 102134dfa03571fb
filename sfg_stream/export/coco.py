"""Regions as a COCO annotation file. Masks are run-length encoded, because COCO's polygons can't have holes."""

import shutil
import tempfile
from typing import Any, BinaryIO

import numpy as np
import orjson
from pycocotools import mask as rle

from sfg_stream.export.formats import MARK
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.messages.regions import Region
from sfg_stream.text.wording import valid_text

_HEAD = {"info": {"description": MARK}, "licenses": [], "categories": [{"id": 1, "name": "region"}]}


class FileWriter:
    """The annotations go straight to the file. The images, which are listed after them, wait in a temporary one."""

    def __init__(self, file: BinaryIO) -> None:
        self._images_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file, self._images, self._annotations = file, 0, 0
        file.write(orjson.dumps(_HEAD)[:-1] + b',"annotations":[')

    def add(self, labels: Labels, frame: Frame | None = None) -> None:
        self._images += 1
        image = {
            "id": self._images,
            "file_name": valid_text(labels.name) or f"{labels.seq:06}.png",
            "width": labels.width,
            "height": labels.height,
            "source": labels.source,
            "seq": labels.seq,
            "stamp": labels.stamp,
            "order": [] if labels.order is None else labels.order.to_records(),
        }
        _append(self._images_file, image, self._images)
        for region in labels.regions or ():
            self._annotations += 1
            ids = {"id": self._annotations, "image_id": self._images, "category_id": 1}
            _append(self._file, ids | _annotation(region), self._annotations)

    def close(self) -> None:
        with self._images_file as images:
            images.seek(0)
            self._file.write(b'\n],"images":[')
            shutil.copyfileobj(images, self._file)
            self._file.write(b"\n]}\n")


def _append(file: Any, entry: dict[str, Any], number: int) -> None:
    file.write((b",\n" if number > 1 else b"\n") + orjson.dumps(entry))


def _annotation(region: Region) -> dict[str, Any]:
    runs = rle.encode(np.asfortranarray(region.mask(), np.uint8))
    return {
        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
        "area": int(rle.area(runs)),
        "bbox": rle.toBbox(runs).tolist(),
        "iscrowd": 0,
        "track_id": region.id,
        "layer": region.layer,
        "covered": round(region.covered, 7),
        "distance": region.distance and round(region.distance, 4),
    }
