"""How the base network is trained. It is meant for a GPU."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sfg_stream.inputs.image_files import read_image
from sfg_stream.scenes import Scene
from sfg_stream.scoring import LabelledSet
from sfg_stream.training import targets
from sfg_stream.training.batches import Variety, batches
from sfg_stream.training.cutouts import find_objects
from sfg_stream.training.fitting import fit, student_loss, teacher_loss
from sfg_stream.training.labelling import label
from sfg_stream.training.models import FEATURE_STRIDE, Student, Teacher, infer
from sfg_stream.training.pictures import FIRST_SCENE, Picture, as_batch, split

_DINO = "facebook/dinov2-large"
_TEACHER_SHARES = {"berkeley": 0.28, "boundaries": 0.25, "nyu": 0.35, "rendered": 0.12}
_STUDENT_SHARES = {
    "berkeley": 0.05,
    "berkeley by teacher": 0.08,
    "boundaries by teacher": 0.42,
    "nyu by teacher": 0.37,
    "rendered": 0.08,
}
# The teacher only ever labels clean, upright photos, so it trains on little else.
_TEACHER_VIEWS = Variety(batch=32, side=320, zooms=(0.85, 1.6), upright=1, harshness=0.06)
_STUDENT_VIEWS = Variety(128, 256, (0.6, 1.6), upright=0.4, harshness=0.25, stained=0.3, pasted=(0.7, 0.5, 0.3))
_ZOOMS = (1.05, 1.45)
_NYU_SCENE = np.s_[10:-10, 12:-12]  # inside the white border
_NYU_SIZE = (544, 406)
_RENDER_SIZE = (480, 352)


def train(
    data: Path, out: Path, scenes: int = 600, teacher_steps: int = 1200, student_steps: int = 30_000
) -> tuple[Student, list[Picture]]:
    """`data` holds berkeley/train, boundaries and nyu."""
    pictures = _load_pictures(data, scenes)
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    photos = _teach(pictures, teacher_steps, out)
    pictures = [picture for picture in pictures if picture.kind in ("berkeley", "rendered")] + photos
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda picture: [] if picture.kind == "rendered" else find_objects(picture), pictures)
    pictures = [replace(picture, objects=objects) for picture, objects in zip(pictures, found, strict=True)]

    student = Student(dropout=0.08)
    student.trunk.load_imagenet()
    shown = batches(split(pictures)[0], _STUDENT_SHARES, _STUDENT_VIEWS)
    compiled = torch.compile(infer, disable=not torch.cuda.is_available())

    def next_loss() -> Tensor:
        views = next(shown)
        maps, features = compiled(student, views.image.contiguous())
        return student_loss(maps, features, views)

    fit(student, next_loss, student_steps, 3e-3, 3e-4, out / "student.safetensors")
    return student, pictures


def _teach(pictures: list[Picture], steps: int, out: Path) -> list[Picture]:
    """Every photo, as the teacher labels it."""
    teacher = Teacher(_DINO)
    teacher.trunk.load_imagenet()
    shown = batches(split(pictures)[0], _TEACHER_SHARES, _TEACHER_VIEWS)

    def next_loss() -> Tensor:
        views = next(shown)
        return teacher_loss(infer(teacher, views.image)[0], views.targets, views.known)

    fit(teacher, next_loss, steps, 1.5e-3, 3e-4, out / "teacher.safetensors")
    return label(partial(_look, teacher), [picture for picture in pictures if picture.kind != "rendered"])


def _look(teacher: Teacher, photo: Picture) -> tuple[Tensor, Tensor]:
    """Maps at the image's size and features at a sixteenth of it, averaged over zooms and mirroring."""
    image = as_batch(photo.image)[0]
    size = image.shape[1:]
    cells = [round(length / FEATURE_STRIDE) for length in size]
    maps: list[Tensor] = []
    features: list[Tensor] = []
    for zoom in _ZOOMS:
        pair = torch.stack([image, image.flip(2)])
        both, tokens = infer(teacher, F.interpolate(pair, [32 * round(zoom * n / 32) for n in size], mode="bicubic"))
        both[1, 1] *= -1
        for results, (plain, mirrored), wanted in ((maps, both, size), (features, tokens, cells)):
            results.append(F.interpolate((plain + mirrored.flip(2))[None] / 2, wanted, mode="bicubic", antialias=True))
    return torch.cat(maps).mean(0), torch.cat(features).mean(0)


def _load_pictures(data: Path, scenes: int) -> list[Picture]:
    """Held out, from the first on: every 5th Berkeley photo by number, and every 20th of each other kind by name."""
    owners = LabelledSet(data / "berkeley" / "train")
    by_number = sorted(owners.images, key=lambda path: int(path.stem))
    with ProcessPoolExecutor(
        mp_context=multiprocessing.get_context("fork"), initializer=cv2.setNumThreads, initargs=(0,)
    ) as pool:
        jobs = [pool.submit(_berkeley, owners, path, i % 5 == 0) for i, path in enumerate(by_number)]
        for folder, read in (("boundaries", _drawn), ("nyu", _nyu)):
            jobs += [
                pool.submit(read, path, i % 20 == 0) for i, path in enumerate(sorted(data.glob(f"{folder}/*.jpg")))
            ]
        jobs += [pool.submit(_rendered, FIRST_SCENE + i, i % 20 == 0) for i in range(scenes)]
        return [job.result() for job in jobs]


def _berkeley(owners: LabelledSet, path: Path, held_out: bool) -> Picture:
    image = read_image(path)
    return Picture("berkeley", image, targets.from_contours(owners.truth(path), image.shape), held_out)


def _drawn(path: Path, held_out: bool) -> Picture:
    share = read_image(path.with_suffix(".png"))
    return Picture("boundaries", read_image(path), targets.from_drawings(share), held_out, band_known=False)


def read_nyu(path: Path, size: tuple[int, int]) -> list[np.ndarray]:
    """The photo and its depth."""
    both = read_image(path), read_image(path.with_suffix(".png")).astype(np.float32)
    return [cv2.resize(pixels[_NYU_SCENE], size, interpolation=cv2.INTER_AREA) for pixels in both]


def _nyu(path: Path, held_out: bool) -> Picture:
    image, depth = read_nyu(path, _NYU_SIZE)
    return Picture("nyu", image, targets.from_depth(depth), held_out, ridge_known=False)


def _rendered(seed: int, held_out: bool) -> Picture:
    rendering = Scene(seed).render(0, *_RENDER_SIZE)
    return Picture("rendered", rendering.image, targets.from_contours(rendering.truth(), _RENDER_SIZE[::-1]), held_out)
