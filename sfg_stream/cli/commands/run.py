from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfg_stream.cli.options import (
    build_config,
    config_options,
    depth_options,
    listening_options,
    overwrite_option,
    regions_option,
)
from sfg_stream.recording.format import is_recording

if TYPE_CHECKING:
    from sfg_stream.config import Config


@click.command("run")
@click.argument("uri", metavar="[SOURCE]", required=False)
@config_options
@regions_option
@click.option("--objects", metavar="PATH", help="Put these objects in order: a file, or a folder as for --edges.")
@click.option("--edges", metavar="PATH", help="Label these contours: a file, or a folder matched to frames by stem.")
@depth_options
@click.option("--ignore-mask", metavar="IMAGE", help="Detect no contours where this image is bright.")
@click.option("--stills", is_flag=True, help="The images are unrelated: carry nothing over between them.")
@click.option("--fps", type=float, metavar="N", help="The rate of frames that bring no time.  [default: 30]")
@click.option("--out", metavar="LABELS.jsonl", help="Write the labels, one line per frame; - is standard output.")
@click.option("--overlay", metavar="PATH", help="Draw the labels into a video, an image or a folder.")
@click.option("--record", metavar="FILE.mcap", help="Record the frames, labels and config.")
@overwrite_option
@click.option("--publish", metavar="ENDPOINT", help="Publish the labels, as at tcp://127.0.0.1:5555.")
@click.option("--wait-for", type=int, metavar="N", help="Start once N subscribers have joined.")
@click.option("--view", is_flag=True, help="Serve a live view to the browser.")
@listening_options
def command(config_file: Path | None, **options: Any) -> int:
    """Label a camera, stream, video, image, folder, recording or ROS bag."""
    from sfg_stream.cli.progress import run_graph
    from sfg_stream.runtime.outputs import claim_outputs

    with _config(config_file, options) as config, claim_outputs(config, config_file) as written:
        return run_graph(config, written)


def _config(config_file: Path | None, options: dict[str, Any]) -> "AbstractContextManager[Config]":
    if not (options["uri"] and is_recording(options["uri"])):
        return nullcontext(build_config(config_file, **options))
    from sfg_stream.recording.rerun import rerun_config

    # A recording stands in for all of a config's sources.
    path = options.pop("uri")
    return rerun_config(build_config(config_file, **options), path)
