import sys
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfg_stream.cli.options import build_config, config_options, depth_options, regions_option
from sfg_stream.errors import InputError
from sfg_stream.runtime.process_setup import on_stop_signal
from sfg_stream.text.redaction import redact, safe_line

if TYPE_CHECKING:
    from sfg_stream.batch.session import Verdict


@click.command("batch")
@click.argument("typed", metavar="INPUT...", nargs=-1, required=True)
@click.option("--out-dir", type=Path, required=True, metavar="DIR", help="Where each input's labels file goes.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Inputs to label at once.  [default: one per core]")
@click.option("--ray", "address", metavar="ADDRESS", help="Work on this running Ray cluster: HOST:PORT, or auto.")
@config_options
@regions_option
@click.option("--objects", metavar="PATH", help="Put these objects in order. {dir} and {stem} stand for each input's.")
@depth_options
@click.option("--ignore-mask", metavar="IMAGE", help="Detect no contours where this image is bright.")
@click.option("--stills", is_flag=True, help="The images are unrelated: carry nothing over between them.")
@click.option("--fps", type=float, metavar="N", help="The rate of frames that bring no time.  [default: 30]")
def command(typed: tuple[str, ...], out_dir: Path, jobs: int | None, address: str | None, **options: Any) -> int:
    """Label many videos, recordings, bags or folders of images.

    Run it again to resume: results that are up to date are kept.
    """
    if sys.platform == "win32":
        raise InputError("a batch needs file locks and inherited pipes that Windows lacks; use WSL, or `sfg run`")
    from tqdm import tqdm

    from sfg_stream.batch.cluster import connected, run_on_cluster
    from sfg_stream.batch.local import run_locally
    from sfg_stream.batch.results import Results
    from sfg_stream.batch.session import Batch, check_config, distinct_inputs

    config = build_config(**options)
    inputs = distinct_inputs(typed, out_dir)
    check_config(config)
    verdicts: list[Verdict] = []
    stops: list[int] = []
    with ExitStack() as stack:
        results = stack.enter_context(closing(Results(out_dir)))
        if address is not None:
            stack.enter_context(connected(address))
        # After joining Ray, which sets a handler of its own.
        stack.enter_context(on_stop_signal(stops.append))
        runner = partial(run_locally if address is None else run_on_cluster, limit=jobs, stopped=lambda: bool(stops))
        bar = stack.enter_context(tqdm(total=len(inputs), unit=" inputs", leave=False, disable=None))
        for verdict in stack.enter_context(closing(Batch(config, inputs, results).run(runner))):
            verdicts.append(verdict)
            bar.update()
            if verdict.state == "labelled":
                bar.write(_line(verdict), sys.stderr)
    sound = _summarise(verdicts, len(inputs))
    return 128 + stops[0] if stops else 0 if sound else 1


def _summarise(verdicts: list["Verdict"], total: int) -> bool:
    """Problems come last, where they can't scroll away. Returns whether there were none."""
    problems = [verdict for verdict in verdicts if verdict.state in ("incomplete", "failed")]
    for verdict in problems:
        click.echo(_line(verdict), err=True)
    parts = [f"{count:,} {state}" for state, count in sorted(Counter(verdict.state for verdict in verdicts).items())]
    if len(verdicts) < total:
        parts.append(f"stopped with {total - len(verdicts):,} to go; run the same command to resume")
    click.echo(f"sfg: {', '.join(parts) or 'nothing to do'}", err=True)
    return not problems


def _line(verdict: "Verdict") -> str:
    return safe_line(f"sfg: {verdict.state} {redact(verdict.input)}: {verdict.detail}")
