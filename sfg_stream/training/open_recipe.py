"""How the open network is trained: on a CPU, from rendered scenes, free photos and Apache-licensed models.

Nothing here may read the default network, or data for non-commercial use.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from sfg_stream.inputs.image_files import read_image
from sfg_stream.training import targets
from sfg_stream.training.batches import Variety, batches
from sfg_stream.training.fitting import fit, student_loss, teacher_loss
from sfg_stream.training.free_data import SIDE, cluttered_scene, free_photos, stored
from sfg_stream.training.labelling import label, thinned
from sfg_stream.training.models import FEATURE_STRIDE, LightTeacher, Student, Trunk, infer, laid_out, small_tokens
from sfg_stream.training.pictures import Picture, as_batch, split
from sfg_stream.training.segmenting import openness, owned_outlines, regions, segment
from sfg_stream.vision.images import to_bgr

_DINO = "facebook/dinov2-small"
_SEGMENTED = 0.3  # share of the Flickr photos that SAM sees
_LABELLED = 0.25  # share of all photos that the teacher labels besides those; the rest serve only as textures
_GROCERIES = 40  # labelled too
_TEACHER_SCENES, _TEACHER_COLLAGES = 0.35, 0.1  # for each scene that is rendered
_STORED_BATCH, _CROP_CELLS = 8, 14
_COLLAGE_VIEWS = Variety(batch=1, side=SIDE, zooms=(1, 1.4), upright=1, harshness=0, pasted=(1, 1, 1))
_STUDENT_VIEWS = Variety(8, 224, (0.68, 1.25), upright=0.85, harshness=0.12, stained=0.1, pasted=(0.4, 0.15))
_STUDENT_SHARES = {"photo by teacher": 0.68, "rendered": 0.32}


def train(
    data: Path, out: Path, scenes: int = 900, teacher_steps: int = 600, student_steps: int = 0
) -> tuple[Student, list[Picture]]:
    """`data` holds free/flickr and free/grocery. `student_steps` add slow training on varied views at the end."""
    photos, numbers = _segmented_photos(data / "free", out)
    textures = [photo.image for photo in split(photos)[0]]
    rendered = [cluttered_scene(index, textures, out) for index in tqdm(range(scenes), "rendering", mininterval=2)]
    teacher, reader = LightTeacher(), _Reader(out)

    # The teacher first learns where the owners are certain. That settles who owns SAM's outlines, which it then learns.
    certain = split(rendered[: round(_TEACHER_SCENES * scenes)])[0]
    certain += _collages(split(photos)[0], round(_TEACHER_COLLAGES * scenes))
    _fit_teacher(teacher, reader, certain, teacher_steps // 2, out / "teacher-1.safetensors")
    for index, regions_of in numbers.items():
        maps = reader.look(teacher, photos[index])[0].permute(1, 2, 0).contiguous().numpy()
        both = targets.laid_over(owned_outlines(regions_of, maps), thinned(photos[index], maps))
        photos[index] = replace(photos[index], targets=both, ridge_known=True, band_known=True)
    outlined = split([photos[index] for index in numbers])[0]
    _fit_teacher(teacher, reader, certain + 2 * outlined, teacher_steps // 2, out / "teacher-2.safetensors")
    chosen = sorted({*numbers, *range(round(_LABELLED * len(photos))), *range(len(photos))[-_GROCERIES:]})
    pictures = label(lambda photo: reader.look(teacher, photo), [photos[index] for index in chosen]) + rendered

    student = Student()
    student.trunk.load_imagenet()
    student.trunk.freeze_early()
    teacher.hand_down(student)
    taught = certain + split([photos[index] for index in chosen])[0]
    _imitate(student, teacher, reader, taught, teacher_steps, out / "imitation.safetensors")
    shown = batches(split(pictures)[0], _STUDENT_SHARES, _STUDENT_VIEWS)

    def next_loss() -> Tensor:
        views = next(shown)
        return student_loss(*infer(student, views.image), views)

    fit(student, next_loss, student_steps, 1e-3, 2e-4, out / "student.safetensors")
    return student, pictures


def _segmented_photos(free: Path, out: Path) -> tuple[list[Picture], dict[int, NDArray]]:
    """Photos without targets, and SAM's regions by the photo's index."""
    by_path = free_photos(free)
    flickr = sorted(path for path in by_path if path.parent.name == "flickr")
    photos, numbers = [], {}
    for index, (path, photo) in enumerate(tqdm(by_path.items(), "segmenting", mininterval=2)):
        if path in flickr[: round(_SEGMENTED * len(flickr))]:
            logits = stored(out / "masks" / f"{path.stem}.npy", partial(segment, to_bgr(read_image(path))))
            numbers[index] = found = regions(logits, photo.image.shape)
            masks = [found == number for number in np.flatnonzero(openness(found)[1:] < 0.1) + 1]
            photo = replace(photo, objects=[mask for mask in masks if mask.mean() > 0.035])
        photos.append(photo)
    return photos, numbers


def _collages(photos: Sequence[Picture], count: int) -> list[Picture]:
    """Cut-outs on photos. They teach only owners, since the photos' own boundaries are not known yet."""
    torch.manual_seed(torch.initial_seed())  # so that a resumed run makes the same ones
    shown, collages = batches(photos, {"photo": 1}, _COLLAGE_VIEWS), []
    for _ in range(count):
        views = next(shown)
        image, wanted = views.image[0].byte(), F.interpolate(views.targets, scale_factor=2)[0].half()
        planes = (each.permute(1, 2, 0).contiguous().numpy() for each in (image, wanted))
        collages.append(Picture("collage", next(planes), next(planes), False, ridge_known=False, band_known=False))
    return collages


class _Reader:
    """What the teacher reads of a picture. That takes most of the time, so it is worked out once and stored."""

    def __init__(self, out: Path) -> None:
        self._folder, self._trunk = out / "features", Trunk()
        self._trunk.load_imagenet()
        self._trunk.freeze_early()
        laid_out(self._trunk).eval()

    @torch.no_grad()
    def features(self, image: NDArray) -> list[Tensor]:
        """DINOv2's tokens, then the trunk's features at strides of 4, 8 and 16. Each is (1, C, h, w) float16."""
        name, batch = f"{zlib.crc32(image.tobytes()):08x}", as_batch(image)
        trunk = cache(lambda: self._trunk(batch))
        makers = {"": lambda: small_tokens(_dino(), batch)} | {f"-{k}": lambda k=k: trunk()[k] for k in range(3)}
        return [
            torch.as_tensor(stored(self._folder / f"{name}{suffix}.npy", lambda make=make: make().half().numpy()))  # type: ignore[misc]
            for suffix, make in makers.items()
        ]

    @torch.no_grad()
    def look(self, teacher: LightTeacher, photo: Picture) -> tuple[Tensor, Tensor]:
        """As `label` wants it."""
        tokens, fine, middle = (each.float() for each in self.features(photo.image)[:3])
        maps = F.interpolate(teacher(tokens, fine, middle), scale_factor=2, mode="bicubic")
        return maps[0], tokens[0].chunk(3)[-1].clone()


@cache
def _dino() -> torch.nn.Module:
    from transformers import Dinov2Model

    return Dinov2Model.from_pretrained(_DINO)


def _fit_teacher(
    teacher: LightTeacher, reader: _Reader, pictures: Sequence[Picture], steps: int, checkpoint: Path
) -> None:
    @cache
    def planes(index: int) -> list[Tensor]:
        return [*reader.features(pictures[index].image)[:3], F.avg_pool2d(as_batch(pictures[index].targets), 2).half()]

    def next_loss() -> Tensor:
        chosen = torch.randint(len(pictures), (_STORED_BATCH,)).tolist()
        *features, wanted = _crops([planes(index) for index in chosen])
        known = torch.tensor([(pictures[index].ridge_known, pictures[index].band_known) for index in chosen]).float()
        return teacher_loss(teacher(*features), wanted, known)

    fit(teacher, next_loss, steps, 3e-3, 0, checkpoint)


def _imitate(
    student: Student, teacher: LightTeacher, reader: _Reader, pictures: Sequence[Picture], steps: int, checkpoint: Path
) -> None:
    """Teach the student's middle to feed the last layers as the teacher's did: a cheap start on stored features."""

    @cache
    @torch.no_grad()
    def planes(index: int) -> list[Tensor]:
        tokens, _, _, coarse = reader.features(pictures[index].image)
        return [coarse, teacher.read(tokens.float())]

    def next_loss() -> Tensor:
        coarse, wanted = _crops([planes(index) for index in torch.randint(len(pictures), (_STORED_BATCH,)).tolist()])
        coarse = F.dropout2d(coarse, 0.1)
        return F.mse_loss(student.rise16(student.context(coarse), coarse), wanted)

    fit(student, next_loss, steps, 3e-3, 0, checkpoint)


def _crops(batch: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    """For each picture, the same random square of each of its planes, whatever their strides."""
    cells, cropped = SIDE // FEATURE_STRIDE, []
    for planes in batch:
        y, x = torch.randint(cells - _CROP_CELLS + 1, (2,)).tolist()
        scaled = [(plane, plane.shape[-1] // cells) for plane in planes]
        cropped.append(
            [plane.narrow(2, k * y, k * _CROP_CELLS).narrow(3, k * x, k * _CROP_CELLS) for plane, k in scaled]
        )
    return [
        torch.cat(each).contiguous(memory_format=torch.channels_last).float() for each in zip(*cropped, strict=True)
    ]
