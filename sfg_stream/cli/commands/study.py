import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import click

from sfg_stream.cli.options import overwrite_option
from sfg_stream.errors import InputError
from sfg_stream.outputs.files import Output
from sfg_stream.text.wording import printable

_SIGNATURES: dict[str, bytes | re.Pattern[bytes]] = {
    "svm.json": b'{"version":1,"metric":[[',
    "tables.md": re.compile(rb"### .*\s+\| *measure *\| *ours *\| *paper *\| *verdict *\|"),
    "report.html": re.compile(rb"<!doctype html>.*<title>Spectral anisotropy: our figures beside", re.DOTALL),
}
_EXPORT_SIGNATURE = re.compile(rb"PK.{28}version\.npy.{0,300}PK.{28}figure\.npy", re.DOTALL)


@click.command("study")
@click.argument("sets", metavar="SET...", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, default="sfg-study", show_default=True, metavar="DIR", help="Where to write.")
@click.option("--export", type=Path, metavar="PAIRS.npz", help="Also save the labelled patch pairs.")
@overwrite_option
@click.option("--per-image", type=click.IntRange(1, 200), default=5, show_default=True, help="Patch pairs to draw.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Which random sample to draw.")
def command(sets: Sequence[Path], out: Path, export: Path | None, overwrite: bool, per_image: int, seed: int) -> None:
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
    _claim_outputs(out, export, overwrite)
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
    click.echo(f"{report.summary(sections)}\nReport: {printable(str((out / 'report.html').absolute()))}")


def _claim_outputs(out: Path, export: Path | None, overwrite: bool) -> None:
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"--out {out}: {nearest} is not a folder that can be written to")
    if export and (export.suffix.lower() != ".npz" or export.is_dir()):
        raise InputError(f"--export {export} should be a file whose name ends in .npz")
    if export and not (export.parent.is_dir() or export.parent.resolve() == out.resolve()):
        raise InputError(f"--export {export}: the folder {export.parent} doesn't exist")
    outputs = [Output(out / name, signature, "--out") for name, signature in _SIGNATURES.items()]
    outputs += [Output(export, _EXPORT_SIGNATURE, "--export")] if export else []
    # The folder may not exist yet, and only a path in one that does can be locked.
    for output in (Output(out, option="--out"), *outputs):
        click.get_current_context().with_resource(output.locked())
    for output in outputs:
        if output.path.parent.is_dir():
            output.check_writable()
        if not overwrite:
            output.check_nothing_is_lost()
