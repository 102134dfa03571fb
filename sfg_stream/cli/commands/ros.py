import sys
from pathlib import Path
from typing import Any

import click

from sfg_stream.cli.options import config_options, depth_options, given_keys, regions_option
from sfg_stream.errors import InputError, describe
from sfg_stream.ros import FILES


class _WithRosArguments(click.Command):
    """Leaves everything from --ros-args on to ROS, whose options would otherwise be read as ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        start = args.index("--ros-args") if "--ros-args" in args else len(args)
        rest = super().parse_args(ctx, args[:start])
        ctx.params["ros_arguments"] = args[start:]
        return rest


@click.command("ros", cls=_WithRosArguments, options_metavar="[OPTIONS] [--ros-args ...]")
@config_options
@regions_option
@depth_options
@click.option("--path", type=click.Choice(list(FILES)), help="Print where the launch file or Fast DDS profile is.")
def command(
    preset: str | None,
    config_file: Path | None,
    settings: tuple[str, ...],
    path: str | None,
    ros_arguments: list[str],
    **options: Any,
) -> None:
    """Label a ROS 2 image topic.

    \b
    sfg ros --ros-args -r image:=/camera/image_raw
    """
    if path:
        click.echo(FILES[path])
        return
    _require_ros()
    from sfg_stream.config import parse_setting
    from sfg_stream.ros.node import run

    run(ros_arguments, preset or "", str(config_file or ""), dict(map(parse_setting, settings)) | given_keys(options))


def _require_ros() -> None:
    try:
        import rclpy.node  # noqa: F401
        import sensor_msgs.msg  # noqa: F401
        import visualization_msgs.msg  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"ROS 2 can't be loaded ({describe(error)[:80]}): run 'source /opt/ros/DISTRO/setup.bash' first, and"
            f" install sfg-stream with the Python that ROS uses (this is {sys.version_info[0]}.{sys.version_info[1]})"
        ) from None
