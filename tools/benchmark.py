"""Speed and memory, as Markdown tables. Run it on an idle machine, and compare figures only within one run.

    python tools/benchmark.py targets DATA
    python tools/benchmark.py interfaces DATA [--preset paper]
    python tools/benchmark.py recording|ros VIDEO_OR_FOLDER

DATA holds davis, middlebury and videos: see docs/performance.md.
"""

import tempfile
from pathlib import Path

import click

from sfg_stream.runtime.process_setup import configure_libraries

_EXISTING = click.Path(exists=True, path_type=Path, resolve_path=True)


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    configure_libraries()
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory(prefix="sfg-benchmark-")))


@main.command()
@click.argument("data", type=_EXISTING)
@click.option("--only", default="", help="Just the measurements whose names hold this.")
@click.pass_obj
def targets(scratch: Path, data: Path, only: str) -> None:
    """The headline figures."""
    from benchmarks import features, fixed_cameras
    from benchmarks.targets import MEASUREMENTS, Bench

    click.echo("| figure | measured |\n| --- | --- |")
    for measure in MEASUREMENTS + fixed_cameras.MEASUREMENTS + features.MEASUREMENTS:
        if only in measure.__name__:
            for figure, value in measure(Bench(data, scratch)):
                click.echo(f"| {figure} | {value} |")


@main.command()
@click.argument("data", type=_EXISTING)
@click.option("--preset", default="default")
@click.option("--size", "sizes", multiple=True, default=("320x240", "4K"), help="Also 854x480 or 1080p.")
@click.option("--only", default="", help="Just the interfaces whose names hold this.")
@click.pass_obj
def interfaces(scratch: Path, data: Path, preset: str, sizes: tuple[str, ...], only: str) -> None:
    """Frames per second through each interface, by size."""
    from benchmarks.footage import SIZES, Clip
    from benchmarks.interfaces import INTERFACES

    footage = data / "davis" / "soapbox" / "images"
    clips = {name: Clip.make(scratch, footage, SIZES[name]) for name in sizes}
    click.echo(f"| | {' | '.join(clips)} |\n|{' --- |' * (len(clips) + 1)}")
    for name, rate in INTERFACES.items():
        if only in name:
            click.echo(f"| {name} | {' | '.join(f'{rate(clip, preset):.0f}' for clip in clips.values())} |")


@main.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1)
def recording(words: tuple[str, ...]) -> None:
    """What writing and reading a recording cost."""
    from benchmarks import recording

    recording.main(words)


@main.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1)
def ros(words: tuple[str, ...]) -> None:
    """The ROS node's rate, and one hop by rclpy and by our bus."""
    from benchmarks import ros

    ros.main(words)


if __name__ == "__main__":
    main()
