"""Train the default preset's network: python -m tools.training.train DATA OUT

DATA holds berkeley/train, boundaries and nyu. OUT gets both models' weights and network.onnx. A model whose weights
are already in OUT is not trained again.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from .export import export
from .holdout import report
from .labelling import label
from .lessons import train_student, train_teacher
from .models import Student, Teacher
from .pictures import Picture, load_pictures


def main() -> None:
    options = _parse()
    options.out.mkdir(parents=True, exist_ok=True)
    pictures = load_pictures(options.data, options.scenes)
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    pictures = [picture for picture in pictures if picture.kind in ("berkeley", "rendered")] + _teach(pictures, options)
    training, held_out = _split(pictures)

    torch.manual_seed(options.seed)
    student = Student()
    student.trunk.load_imagenet(options.resnet)
    _train_once(
        student,
        options.out / "student.safetensors",
        lambda: train_student(student, training, options.student_steps, 4 * options.batch, options.seed),
    )
    report(student, held_out, zoom=0.8, batches=math.ceil(options.batch / 2))
    export(student, training, options.out / "network.onnx")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--resnet", type=Path, required=True, help="model.safetensors of timm/resnet18.a1_in1k")
    parser.add_argument("--dinov2", default="facebook/dinov2-large", help="a Hugging Face name or a folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scenes", type=int, default=600, help="how many scenes to render")
    parser.add_argument("--teacher-steps", type=int, default=1200)
    parser.add_argument("--student-steps", type=int, default=30_000)
    parser.add_argument("--batch", type=int, default=32, help="the teacher's; the student's is four times this")
    return parser.parse_args()


def _teach(pictures: list[Picture], options: argparse.Namespace) -> list[Picture]:
    """Every photo, as the teacher labels it."""
    training, held_out = _split(pictures)
    torch.manual_seed(options.seed)
    teacher = Teacher(options.dinov2)
    teacher.trunk.load_imagenet(options.resnet)
    _train_once(
        teacher,
        options.out / "teacher.safetensors",
        lambda: train_teacher(teacher, training, options.teacher_steps, options.batch),
    )
    report(teacher, held_out, zoom=1.05, batches=math.ceil(options.batch / 8))
    return label(teacher, [picture for picture in pictures if picture.kind != "rendered"])


def _split(pictures: list[Picture]) -> tuple[list[Picture], list[Picture]]:
    return [each for each in pictures if not each.held_out], [each for each in pictures if each.held_out]


def _train_once(model: nn.Module, path: Path, train: Callable[[], None]) -> None:
    """Leave the model with the weights at `path`, training it first if there are none. DINOv2's are not stored."""
    if not path.exists():
        train()
        own = {name: value for name, value in model.state_dict().items() if not name.startswith("dino.")}
        save_file({name: value.half().contiguous() for name, value in own.items()}, path)
    model.load_state_dict(load_file(path), strict=False)
    model.to(memory_format=torch.channels_last).eval()


if __name__ == "__main__":
    main()
