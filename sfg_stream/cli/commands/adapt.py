import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import click

from sfg_stream.cli.options import depth_options, given_keys
from sfg_stream.errors import InputError

_MOST_FRAMES = 600
_ROWS = {"found": "boundaries found", "right": "owners right", "on_flat": "false, on flat", "overall": "overall"}


@click.command("adapt")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", required=True, type=Path, metavar="FILE.onnx", help="The new model. It must not exist yet.")
@click.option("--model", default="default", metavar="default|base|open|FILE.onnx", help="The model to start from.")
@depth_options
@click.option("--steps", type=click.IntRange(1, 10**7), metavar="N", help="[default: 30 a frame, at most 1,800]")
def command(sources: Sequence[str], out: Path, model: str, steps: int | None, **beside: object) -> None:
    """Teach the network your own site, for use with --model.

    A SOURCE is a recording whose frames carry depth or a right view, or a folder with images/ and one of truth/,
    depth/ and right/. A run that was stopped goes on where it was if you give the same command again.
    """
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out {out} should be a file whose name ends in .onnx")
    if os.path.lexists(out):
        raise InputError(f"--out {out} exists already; choose another name, or remove it")
    if not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise InputError(f"--out {out}: {out.parent} is not a folder that can be written to")
    if len({os.path.realpath(source) for source in sources}) < len(sources):
        raise InputError("a SOURCE is named twice, so the frames that are held back would be trained on")
    if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
        raise InputError("adapting needs PyTorch and ONNX: pip install 'sfg-stream[adapt]'")

    from sfg_stream.training.adapting import Adaptation
    from sfg_stream.training.site_frames import read_frames

    adaptation = Adaptation(model, out)
    frames = [read_frames(source, given_keys(beside), max(_MOST_FRAMES // len(sources), 2)) for source in sources]
    outcome = adaptation.run(frames, steps)

    click.echo(f"Trained on {outcome.trained_on} frames. On the {outcome.held_back} held back, in percent:")
    click.echo(f"{'':18}{'before':>8}{'after':>8}")
    for key, title in _ROWS.items():
        click.echo(f"{title:18}{getattr(outcome.before, key):8.1f}{getattr(outcome.after, key):8.1f}")
    name = click.format_filename(out)
    if outcome.helped:
        click.echo(f"It helped. Use it with --model {name}")
    else:
        click.echo(f"It didn't help, so keep using --model {model}. {name} was written all the same.")
