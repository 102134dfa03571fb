from pathlib import Path
from typing import Any

import click

from sfg_stream.cli.options import build_config, config_options, listening_options, overwrite_option


@click.command("node")
@click.argument("name")
@config_options
@overwrite_option
@listening_options
def command(name: str, config_file: Path | None, **options: Any) -> int:
    """Start one node of a graph alone.

    Give every node of the graph the same config. They find each other in any order.
    """
    from sfg_stream.cli.progress import run_graph
    from sfg_stream.runtime.outputs import claim_outputs

    config = build_config(config_file, **options)
    with claim_outputs(config, config_file, only=name) as written:
        return run_graph(config, written, only=name)
