"""Fine-tuning a network on a user's own frames, and telling whether that helped."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from sfg_stream.config import registry
from sfg_stream.errors import InputError
from sfg_stream.labeler import Labeler
from sfg_stream.scoring.matching import along, cosines, nearest_parallel
from sfg_stream.training import targets
from sfg_stream.training.batches import Variety, batches
from sfg_stream.training.cutouts import find_objects
from sfg_stream.training.fitting import fit, map_loss
from sfg_stream.training.model_files import export, restore
from sfg_stream.training.models import Student, infer
from sfg_stream.training.pictures import Picture, as_batch
from sfg_stream.training.site_frames import SiteFrame

# Few frames show one thing before another, so the site's things are cut out and piled up.
_VIEWS = Variety(batch=8, side=224, zooms=(0.75, 1.3), upright=0.9, harshness=0.12, pasted=(0.9, 0.7, 0.5))
_RATE, _TRUNK_RATE = 3e-4, 1e-4
_STEPS_A_FRAME, _MOST_STEPS = 30, 1800
_FEWEST_FRAMES = 5
_REACH = 3.5  # pixels
_LEAST_GAIN = 0.5  # points of `overall`


@dataclass(frozen=True)
class SiteScore:
    """Percentages: of true boundaries found, of those with the right owner, and of labelled length on flat surfaces."""

    found: float
    right: float
    on_flat: float

    @property
    def overall(self) -> float:
        """The harmonic mean of the share found with the right owner, and the share not on flat surfaces."""
        recall, precision = self.found * self.right / 100, 100 - self.on_flat
        return 2 * recall * precision / max(recall + precision, 1e-9)


@dataclass(frozen=True)
class Outcome:
    trained_on: int
    held_back: int
    before: SiteScore
    after: SiteScore

    @property
    def helped(self) -> bool:
        return self.after.overall >= self.before.overall + _LEAST_GAIN


class Adaptation:
    """From `model`, which is a shipped one's name or a file, to the new file `out`."""

    def __init__(self, model: str, out: Path) -> None:
        self._model, self._out = model, out
        self._content = registry.load("cue", "learned").read_model(model)
        self._student = restore(self._content, model)

    def run(self, sources: Sequence[Sequence[SiteFrame]], steps: int | None = None) -> Outcome:
        """Goes on from the checkpoint beside `out`, if a run with the same model, frames and steps has left one."""
        training, held_back = _hold_back([frame for source in sources for frame in source])
        steps = steps or min(_STEPS_A_FRAME * len(training), _MOST_STEPS)
        torch.manual_seed(0)
        pictures = [_picture(self._student, frame) for frame in tqdm(training, "labelling", leave=False, disable=None)]
        shown = batches(pictures, {"site": 1}, _VIEWS)

        def next_loss() -> Tensor:
            views = next(shown)
            return map_loss(infer(self._student, views.image)[0], views.targets, views.known)

        checkpoint = self._checkpoint(training, steps)
        self._student.trunk.freeze_early()
        fit(self._student, next_loss, steps, _RATE, _TRUNK_RATE, checkpoint, folded=True)
        content = export(self._student, pictures)
        with self._out.open("xb") as file:
            file.write(content)
        checkpoint.unlink()
        return Outcome(len(training), len(held_back), score(self._model, held_back), score(str(self._out), held_back))

    def _checkpoint(self, training: Sequence[SiteFrame], steps: int) -> Path:
        digest = hashlib.sha256(self._content + str(steps).encode())
        for frame in training:
            digest.update(frame.image.tobytes() + frame.truth.points.normal.tobytes())
        return self._out.with_name(f"{self._out.stem}.{digest.hexdigest()[:8]}.checkpoint")


def score(model: str, frames: Sequence[SiteFrame]) -> SiteScore:
    """The default preset's labels, from the images alone, against the frames' truth."""
    label = Labeler(stills=True, model=model)
    counts = np.zeros(5)
    for frame in frames:
        contours = [each for each in label(frame.image).to_record()["contours"] if each["p_occlusion"] >= 0.5]
        stated = along(contours, [1 if each["p_left"] >= 0.5 else -1 for each in contours])
        owned = frame.truth.points.where(frame.truth.points.value > 0)
        found, partner = nearest_parallel(owned, stated, _REACH)
        right = cosines(owned.normal[found], stated.normal[partner]) * stated.value[partner] > 0
        x, y = stated.xy.round().astype(int).clip(0, np.subtract(frame.image.shape[1::-1], 1)).T
        counts += len(owned), len(found), right.sum(), len(stated), frame.truth.flat[y, x].sum()
    return SiteScore(*(100 * counts[[1, 2, 4]] / counts[[0, 1, 3]].clip(min=1)).tolist())


def _hold_back(frames: Sequence[SiteFrame]) -> tuple[list[SiteFrame], list[SiteFrame]]:
    """A fifth, in two stretches: a video's neighbouring frames are so alike that single ones would flatter."""
    if len(frames) < _FEWEST_FRAMES:
        raise InputError(f"adapting needs at least {_FEWEST_FRAMES} frames with depth or truth, not {len(frames)}")
    is_held = [(10 * (index + 1) - 1) // len(frames) % 5 == 4 for index in range(len(frames))]
    training, held_back = (
        [each for each, held in zip(frames, is_held, strict=True) if held == side] for side in (0, 1)
    )
    return training, held_back


def _picture(student: Student, frame: SiteFrame) -> Picture:
    """Where the truth says nothing, the network is asked to go on saying what it does now."""
    points = frame.truth.points
    values = np.column_stack([np.ones(len(points)), points.value, points.normal * points.value[:, None]])
    known = targets.from_points(points.xy, values, frame.image.shape)
    unknown = 1 - cv2.GaussianBlur(frame.truth.flat.astype(np.float32), (0, 0), 1.5)
    both = targets.laid_over(known, _own_targets(student, frame.image) * unknown[..., None])
    picture = Picture("site", frame.image, both.astype(np.float16), held_out=False)
    return replace(picture, objects=find_objects(picture))


@torch.no_grad()
def _own_targets(student: Student, image: NDArray) -> NDArray:
    maps = cv2.resize(infer(student, as_batch(image))[0][0].permute(1, 2, 0).numpy(), image.shape[1::-1])
    return targets.from_maps(maps)
