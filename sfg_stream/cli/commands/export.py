import logging
from pathlib import Path

import click

from sfg_stream.cli.options import overwrite_option
from sfg_stream.runtime.process_setup import on_stop_signal
from sfg_stream.text.wording import counted

log = logging.getLogger(__name__)


@click.command("export")
@click.argument("source", metavar="RECORDING|LABELS", type=Path)
@click.argument("target", metavar="OUT", type=Path)
@overwrite_option
def command(source: Path, target: Path, overwrite: bool) -> int:
    """Convert a recording or a labels file for other tools.

    OUT's suffix picks the format: .parquet for analysis, .mcap for Foxglove, .rrd for Rerun, or .json for the
    regions as COCO.
    """
    from tqdm import tqdm

    from sfg_stream.export.conversion import Conversion
    from sfg_stream.runtime.outputs import claim_files

    conversion, frames = Conversion(source, target), 0
    stops: list[int] = []
    with claim_files([conversion.output], [source], overwrite), on_stop_signal(stops.append):
        for _ in tqdm(conversion.run(lambda: bool(stops)), unit=" frames", leave=False, disable=None):
            frames += 1
    for problem in conversion.problems:
        log.warning("%s", problem)
    log.info("%swrote %s to %s", "stopped; " if stops else "", counted(frames, "frame"), target)
    return 128 + stops[0] if stops else 1 if conversion.problems else 0
