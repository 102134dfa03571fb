import tempfile
from pathlib import Path
from typing import Any

import click

from sfg_stream.cli.options import build_config, config_options, overwrite_option
from sfg_stream.text.wording import printable

_WIDTH, _HEIGHT = 640, 360


@click.command("demo")
@config_options
@click.option("--overlay", default="sfg-demo.mp4", show_default=True, metavar="PATH", help="Where to draw the labels.")
@overwrite_option
@click.option("--frames", type=click.IntRange(1), default=60, show_default=True, help="The scene's length.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Which scene to render.")
def command(config_file: Path | None, frames: int, seed: int, **options: Any) -> int:
    """Label a rendered scene whose ownership is known, and score the result."""
    from sfg_stream.cli.progress import run_graph
    from sfg_stream.runtime.outputs import claim_outputs
    from sfg_stream.scenes import write_set
    from sfg_stream.scoring import score_files

    with tempfile.TemporaryDirectory(prefix="sfg-demo-") as folder:
        scene, labels = Path(folder, "scene"), Path(folder, "labels.jsonl")
        config = build_config(config_file, uri=str(scene / "images"), out=str(labels), regions=True, **options)
        with claim_outputs(config, config_file):
            click.echo(f"sfg: rendering {frames} frames", err=True)
            write_set(scene, seed, frames, _WIDTH, _HEIGHT)
            # This is often the first run, whose rate would be that of compiling the kernels.
            if status := run_graph(config, timed=False):
                return status
        score = score_files([(scene, labels)], video=True)
    if score.accuracy is None:
        click.echo("No published contour lies on a true boundary, so there is no accuracy to give.")
    else:
        click.echo(
            f"Preset {config.preset}: accuracy {score.accuracy:.1f}% on the {score.coverage:.1f}% of true boundaries"
            " that it found."
        )
        click.echo(
            "The default preset's network was trained, and classic's weights were fitted, on scenes like this one,"
            " so expect less on real footage: see docs/accuracy.md."
        )
    click.echo(f"Overlay: {printable(str(Path(str(config.overlay)).absolute()))}")
    return 0
