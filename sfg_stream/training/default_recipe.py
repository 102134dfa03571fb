"""How the default network is made, on a CPU: by fine-tuning the base one.

It learns from several looks of the base network at each photo, and from scenes and markings whose truth is known.
"""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from sfg_stream.config import registry
from sfg_stream.inputs.image_files import images_in, read_image
from sfg_stream.training import targets
from sfg_stream.training.base_recipe import read_nyu
from sfg_stream.training.batches import Variety, batches
from sfg_stream.training.curvature import measure
from sfg_stream.training.cutouts import find_objects
from sfg_stream.training.fitting import fit, map_loss
from sfg_stream.training.flat import marked, without_print
from sfg_stream.training.free_data import cluttered_scene, free_photos, stored
from sfg_stream.training.model_files import restore
from sfg_stream.training.models import Student, infer
from sfg_stream.training.pictures import Picture, split
from sfg_stream.training.views import Views
from sfg_stream.training.whitening import whitened

_RATE = 7e-6
# Of the change to the weights. More removes more paint, but then printed boxes that touch become one region.
_KEPT = 0.5
_MEASURED_BATCHES = 24
_NYU_SIZE = (480, 358)
# A model, its pixels for each of the photo's, whether in a mirror, and its share of the boundaries and of the owners.
_LOOKS = [("base", 1.45, False, 0.6, 0.25), ("base", 1.0, True, 0.4, 0.35), ("base", 0.6, False, 0.0, 0.2)]
_LOOKS += [("open", 0.7, False, 0.0, 0.2)]
# Wide and square pictures are kept apart, because each is stored at the size of the largest beside it.
_WIDE = {"berkeley": 0.13, "boundaries": 0.42, "nyu": 0.3, "marked": 0.15}
_SQUARE = {"photo": 0.5, "marked": 0.1, "rendered": 0.4}
_VIEWS = Variety(batch=4, side=224, zooms=(0.7, 1.15), upright=0.8, harshness=0.1, stained=0.1, pasted=(0.4, 0.2))


def train(data: Path, out: Path, scenes: int = 900, student_steps: int = 1700) -> tuple[Student, list[Picture]]:
    """`data` holds berkeley/train, boundaries, nyu and free."""
    wide, square = _pictures(data, out, scenes)
    shown = _both(batches(split(wide)[0], _WIDE, _VIEWS), batches(split(square)[0], _SQUARE, _VIEWS))
    student = restore(registry.load("cue", "learned").read_model("base"), "base")
    images = [views.image for views in islice(shown, min(_MEASURED_BATCHES, student_steps))]

    def next_loss() -> Tensor:
        views = next(shown)
        return map_loss(infer(student, views.image)[0], views.targets, views.known)

    with whitened(student, measure(student, images), _KEPT):
        fit(student, next_loss, student_steps, _RATE, _RATE, out / "student.safetensors")
    return student, wide + square


def _both(first: Iterator[Views], second: Iterator[Views]) -> Iterator[Views]:
    for pair in zip(first, second, strict=True):
        yield Views(*map(torch.cat, zip(*(vars(views).values() for views in pair), strict=True)))


def _pictures(data: Path, out: Path, scenes: int) -> tuple[list[Picture], list[Picture]]:
    """The wide ones and the square ones. The same photos are held out as from the base network."""
    by_number = sorted(images_in(data / "berkeley" / "train" / "images"), key=lambda path: int(path.stem))
    wide = [_labelled("berkeley", read_image(path), index % 5 == 0, out) for index, path in enumerate(by_number)]
    for index, path in enumerate(tqdm(sorted(data.glob("boundaries/*.jpg")), "labelling", mininterval=2)):
        wide.append(_labelled("boundaries", read_image(path), index % 20 == 0, out))
    for index, path in enumerate(tqdm(sorted(data.glob("nyu/*.jpg")), "labelling", mininterval=2)):
        image, depth = read_nyu(path, _NYU_SIZE)
        picture = _labelled("nyu", image, index % 20 == 0, out)
        wide.append(replace(picture, targets=without_print(picture.targets, depth)))
    photos = list(free_photos(data / "free").values())
    square = [_labelled("photo", each.image, each.held_out, out) for each in tqdm(photos, "labelling", mininterval=2)]
    square = [replace(picture, objects=find_objects(picture)) for picture in square]
    textures, rng = [photo.image for photo in split(photos)[0]], np.random.default_rng(0)
    for pictures in (wide, square):
        pictures += [each for picture in pictures if (each := marked(picture, textures, rng))]
    square += [cluttered_scene(index, textures, out) for index in tqdm(range(scenes), "rendering", mininterval=2)]
    return wide, square


def _labelled(kind: str, image: NDArray, held_out: bool, out: Path) -> Picture:
    name = out / "labels" / f"{zlib.crc32(image.tobytes()):08x}.npy"
    return Picture(kind, image, stored(name, lambda: targets.from_maps(_pooled_looks(image))), held_out)


def _pooled_looks(image: NDArray) -> NDArray:
    pooled = np.zeros(image.shape, np.float32)
    for model, scale, mirrored, ridge, owner in _LOOKS:
        network = registry.load("cue", "learned")(model=model, threads=torch.get_num_threads()).network(
            scale * image[..., 0].size
        )
        maps = network.unsharpened(image, mirrored)
        pooled += cv2.resize(maps, image.shape[1::-1], interpolation=cv2.INTER_CUBIC) * (ridge, owner, owner)
    return pooled
