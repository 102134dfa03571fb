from pathlib import Path

import click


@click.command("info")
@click.argument("path", metavar="REC.mcap", type=Path)
@click.option("--config", "as_config", is_flag=True, help="Print only the settings behind the labels, for --config.")
def command(path: Path, as_config: bool) -> int:
    """Describe a recording."""
    from sfg_stream.recording.description import describe_recording, label_config
    from sfg_stream.recording.reader import RecordingReader

    with RecordingReader(path) as recording:
        click.echo(label_config(recording) if as_config else describe_recording(recording))
    return 0
