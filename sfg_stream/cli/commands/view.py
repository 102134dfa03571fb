import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import click

from sfg_stream.cli.options import keys_option
from sfg_stream.errors import InputError
from sfg_stream.runtime.process_setup import on_stop_signal
from sfg_stream.text.redaction import safe_line


@click.command("view")
@click.argument("target", metavar="ENDPOINT|FILE.mcap")
@click.option("--port", type=click.IntRange(0, 65535), help="The page's port.  [default: 8765, or else a free one]")
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, the page is open to anyone.")
@keys_option
def command(target: str, port: int | None, host: str, keys: str | None) -> int:
    """Show a running graph or a recording in the browser, until Ctrl-C."""
    from sfg_stream.bus.transport import Transport
    from sfg_stream.recording.format import is_recording
    from sfg_stream.recording.reader import RecordingReader
    from sfg_stream.viewer.live import LiveFeed
    from sfg_stream.viewer.recorded import RecordedFeed
    from sfg_stream.viewer.server import serving

    stops: list[int] = []
    with ExitStack() as stack:
        stack.enter_context(on_stop_signal(stops.append))
        feed: LiveFeed | RecordedFeed
        if "://" in target:
            feed = LiveFeed(stack.enter_context(closing(Transport(keys))), target, target)
            wait = stack.enter_context(closing(feed)).pump
        elif is_recording(path := Path(target)):
            recording = stack.enter_context(RecordingReader(path))
            for problem in recording.problems:
                click.echo(f"sfg: {safe_line(problem)}", err=True)
            feed = RecordedFeed(recording, click.format_filename(path, shorten=True))
            wait = partial(time.sleep, 0.1)
        elif path.exists():
            raise InputError(f"{target} is not a recording; to label it and watch, use `sfg run` with --view")
        else:
            raise InputError(f"{target} is neither a file nor an endpoint such as tcp://127.0.0.1:5555")
        stack.enter_context(serving(feed, host, port))
        while not stops:
            wait()
    return 0
