import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import click

from sfg_stream.errors import InputError


@click.command("study")
@click.argument("sets", metavar="SET...", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, default="sfg-study", show_default=True, metavar="DIR", help="Where to write.")
@click.option("--export", type=Path, metavar="PAIRS.npz", help="Also save the labelled patch pairs.")
@click.option("--per-image", type=click.IntRange(1, 200), default=5, show_default=True, help="Patch pairs to draw.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Which random sample to draw.")
def command(sets: Sequence[Path], out: Path, export: Path | None, per_image: int, seed: int) -> None:
    """Repeat the spectral anisotropy paper's analyses on labelled sets.

    Each SET is a folder with images/ and truth/. The images are pooled, and should be of unrelated scenes.
    DIR gets report.html, its tables as tables.md, and svm.json for the svm cue.
    """
    if not (find_spec("matplotlib") and find_spec("sklearn")):
        raise InputError("the study needs matplotlib and scikit-learn: pip install 'sfg-stream[study]'")

    from tqdm import tqdm

    from sfg_stream.scoring import LabelledSet
    from sfg_stream.study.sampling import draw_sample

    if len({folder.resolve() for folder in sets}) < len(sets):
        raise InputError("a SET is named twice, so its images would be counted twice")
    images = [(labelled, path) for labelled in map(LabelledSet, sets) for path in labelled.images]
    _check_outputs(out, export)
    with tqdm(images, unit=" images", leave=False, disable=None) as progress:
        sample = draw_sample(progress, per_image, seed)
    out.mkdir(parents=True, exist_ok=True)
    if export:
        sample.export(export)

    from sfg_stream.study import analyses, report, svm_training

    click.echo(f"sfg: analysing {len(sample.pairs):,} patch pairs from {len(sample.paths):,} images", err=True)
    svm = svm_training.train(sample.pairs, seed)
    sections = analyses.analyse(sample, svm)
    source = f"Studied {', '.join(map(click.format_filename, sets))}: {per_image} pairs an image, seed {seed}."
    svm.weights.save(out / "svm.json")
    (out / "tables.md").write_text(report.to_markdown(sections), "utf-8")
    (out / "report.html").write_text(report.to_html(source, sections), "utf-8")
    click.echo(f"{report.summary(sections)}\nReport: {click.format_filename((out / 'report.html').absolute())}")


def _check_outputs(out: Path, export: Path | None) -> None:
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"--out {out}: {nearest} is not a folder that can be written to")
    if export and (export.suffix.lower() != ".npz" or export.is_dir()):
        raise InputError(f"--export {export} should be a file whose name ends in .npz")
    if export and not (export.parent.is_dir() or export.parent.resolve() == out.resolve()):
        raise InputError(f"--export {export}: the folder {export.parent} doesn't exist")
