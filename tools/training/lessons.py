"""What each model is shown while it trains, and how fast it learns."""

from collections.abc import Iterator, Sequence

import numpy as np

from .camera import photograph, stain
from .collage import Collage
from .fitting import fit, student_loss, teacher_loss
from .models import Student, Teacher
from .pictures import Picture
from .views import Bank, Views, log_uniform, random_angles

_TEACHER_SHARES = {"berkeley": 0.28, "boundaries": 0.25, "nyu": 0.35, "rendered": 0.12}
_STUDENT_SHARES = {
    "berkeley": 0.05,
    "berkeley by teacher": 0.08,
    "boundaries by teacher": 0.42,
    "nyu by teacher": 0.37,
    "rendered": 0.08,
}
_PASTED_SHARES = (0.7, 0.5, 0.3)  # of the views that get a first, a second and a third cut-out
_BATCHES_AT_ONCE = 8  # making views takes many small steps, whose overhead is shared this way


def train_teacher(teacher: Teacher, pictures: Sequence[Picture], steps: int, batch: int) -> None:
    batches = _teacher_views(Bank(pictures, _TEACHER_SHARES), batch)
    fit(teacher, batches, teacher_loss, steps, rate=1.5e-3, trunk_rate=3e-4)


def train_student(student: Student, pictures: Sequence[Picture], steps: int, batch: int, seed: int) -> None:
    bank = Bank(pictures, _STUDENT_SHARES)
    batches = _student_views(bank, Collage(bank, pictures, np.random.default_rng(seed)), batch)
    fit(student, batches, student_loss, steps, rate=3e-3, trunk_rate=3e-4, fuse=True)


def _teacher_views(bank: Bank, batch: int) -> Iterator[Views]:
    """The teacher only ever labels clean, upright photos, so it trains on little else."""
    while True:
        views = bank.draw(320, random_angles(batch, upright=1), log_uniform(0.85, 1.6, batch))
        views.image = photograph(views.image, harshness=0.06)
        yield views


def _student_views(bank: Bank, collage: Collage, batch: int) -> Iterator[Views]:
    count = batch * _BATCHES_AT_ONCE
    while True:
        angle = random_angles(count, upright=0.4)
        views = bank.draw(256, angle, log_uniform(0.6, 1.6, count))
        for share in _PASTED_SHARES:
            collage.paste(views, angle, round(share * count))
        views.image = photograph(stain(views.image, share=0.3), harshness=0.25)
        yield from views.deal(_BATCHES_AT_ONCE)
