"""The options that several commands share, and the config that they add up to."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sfg_stream.errors import InputError

if TYPE_CHECKING:
    from sfg_stream.config import Config

Command = TypeVar("Command", bound=Callable[..., Any])

_SOURCE_OPTIONS = (
    "uri",
    "edges",
    "objects",
    "stills",
    "fps",
    "ignore_mask",
    "depth",
    "right",
    "side_by_side",
    "calibration",
)


def config_options(command: Command) -> Command:
    """Adds `preset`, `config_file` and `settings`. `--model` arrives among the settings."""
    options = (
        click.option(
            "--preset",
            is_eager=True,
            metavar="paper|classic|default|accurate",
            help="Which cues to use.  [default: default]",
        ),
        click.option("--config", "config_file", type=Path, metavar="GRAPH.yaml", help="Settings and placement."),
        click.option(
            "--model",
            is_eager=True,
            expose_value=False,
            callback=lambda context, _, model: context.meta.update(model=model),
            metavar="default|base|open|FILE.onnx",
            help="The default preset's network; open may be used commercially.",
        ),
        click.option(
            "--set", "settings", multiple=True, callback=_with_model, metavar="KEY=VALUE", help="One key of the config."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _with_model(context: click.Context, _option: click.Parameter, settings: tuple[str, ...]) -> tuple[str, ...]:
    if (model := context.meta.get("model")) is None:
        return settings
    if context.params["preset"] in ("paper", "classic"):
        raise InputError(f"the {context.params['preset']} preset uses no network, so --model doesn't go with it")
    return *settings, f"cues.learned.model={model}"


def regions_option(command: Command) -> Command:
    return click.option("--regions", is_flag=True, help="Also close the contours into regions, and order them.")(
        command
    )


def depth_options(command: Command) -> Command:
    """Adds `depth`, `right`, `side_by_side` and `calibration`."""
    options = (
        click.option("--depth", metavar="PATH|TOPIC", help="The frames' depth, as uint16 millimetres or float metres."),
        click.option("--right", metavar="PATH|TOPIC", help="The right view of a stereo pair."),
        click.option("--side-by-side", is_flag=True, help="Each frame holds the left view and then the right."),
        click.option("--calibration", metavar="FILE", help="The cameras' calibration, from ROS or OpenCV."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def overwrite_option(command: Command) -> Command:
    words = "Replace existing files, even those that no run can make again."
    return click.option("--overwrite", is_flag=True, help=words)(command)


def keys_option(command: Command) -> Command:
    return click.option("--keys", metavar="FILE.key", help="Encrypt TCP with this key from `sfg keygen`.")(command)


def listening_options(command: Command) -> Command:
    """Adds `keys` and `plaintext`."""
    plaintext = click.option("--plaintext", is_flag=True, help="Listen beyond loopback without keys, open to anyone.")
    return keys_option(plaintext(command))


def build_config(config_file: Path | None, settings: Sequence[str], **options: Any) -> "Config":
    """`options` are config keys, or the source's. Those not given on the command line leave the file's value."""
    from sfg_stream.config import load_config, parse_setting

    return load_config(config_file, dict(map(parse_setting, settings)) | given_keys(options))


def given_keys(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, under their dotted keys."""
    return {
        f"source.{key}" if key in _SOURCE_OPTIONS else key: value
        for key, value in options.items()
        if value is not None and value is not False
    }
