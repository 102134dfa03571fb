"""Train a shipped network: python -m sfg_stream.training default|base|open DATA OUT"""

from collections.abc import Callable
from pathlib import Path

import click
import torch

from sfg_stream.training import base_recipe, default_recipe, open_recipe
from sfg_stream.training.holdout import report
from sfg_stream.training.model_files import export
from sfg_stream.training.models import Student
from sfg_stream.training.pictures import Picture, split

_RECIPES: dict[str, Callable[..., tuple[Student, list[Picture]]]] = {
    "default": default_recipe.train,
    "base": base_recipe.train,
    "open": open_recipe.train,
}


@click.command()
@click.argument("model", type=click.Choice(list(_RECIPES)))
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=0)
@click.option("--scenes", type=int, help="How many scenes to render.")
@click.option("--teacher-steps", type=int)
@click.option("--student-steps", type=int)
def main(model: str, data: Path, out: Path, seed: int, **sizes: int | None) -> None:
    """Train a shipped network into OUT/network.onnx. A run that was stopped goes on from what it left in OUT.

    docs/model-card.md says what DATA must hold. The defaults are those of the shipped files.
    """
    out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    student, pictures = _RECIPES[model](data, out, **{name: size for name, size in sizes.items() if size is not None})
    training, held_out = split(pictures)
    report(student, held_out)
    (out / "network.onnx").write_bytes(export(student, training))


if __name__ == "__main__":
    main()
