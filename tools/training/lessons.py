"""What each model is shown while it trains, and how fast it learns."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .camera import photograph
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
_PASTED_SHARES = (0.5, 0.3, 0.15)  # of the views that get a first, a second and a third cut-out


def train_teacher(teacher: Teacher, pictures: Sequence[Picture], steps: int, batch: int) -> None:
    """The teacher only ever labels clean, upright photos, so it trains on little else."""
    bank = Bank(pictures, _TEACHER_SHARES)

    def draw() -> Views:
        views = bank.draw(320, random_angles(batch, upright=1), log_uniform(0.85, 1.6, batch))
        views.image = photograph(views.image, harshness=0.06)
        return views

    fit(teacher, draw, teacher_loss, steps, rate=1.5e-3, trunk_rate=3e-4)


def train_student(student: Student, pictures: Sequence[Picture], steps: int, batch: int, seed: int) -> None:
    bank = Bank(pictures, _STUDENT_SHARES)
    collage = Collage(bank, pictures, np.random.default_rng(seed))
    draw = partial(student_views, bank, collage, batch)
    fit(student, draw, partial(student_loss, mimicry=1.0), steps, rate=3e-3, trunk_rate=1e-3)


def student_views(bank: Bank, collage: Collage, batch: int) -> Views:
    angle = random_angles(batch, upright=0.4)
    views = bank.draw(256, angle, log_uniform(0.6, 1.6, batch))
    for share in _PASTED_SHARES:
        collage.paste(views, angle, round(share * batch))
    views.image = photograph(views.image, harshness=0.25)
    return views
