import click


@click.command("plugins")
def command() -> None:
    """List the installed sources, detectors, cues and nodes, with their parameters."""
    from sfg_stream.cli.plugin_list import describe_plugins

    for line in describe_plugins():
        click.echo(line)
