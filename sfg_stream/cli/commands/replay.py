import logging
import math
from contextlib import closing
from pathlib import Path

import click

from sfg_stream.cli.options import listening_options
from sfg_stream.text.wording import counted

log = logging.getLogger(__name__)

_ENDPOINT = "tcp://127.0.0.1:5555"


def _not_negative(_context: click.Context, _option: click.Parameter, value: float) -> float:
    if not value >= 0:
        raise click.BadParameter(f"{value:g} should be 0 or more")
    return value


@click.command("replay")
@click.argument("path", metavar="REC.mcap", type=Path)
@click.option("--publish", metavar="ENDPOINT", default=_ENDPOINT, show_default=True, help="Where to listen.")
@click.option("--wait-for", type=click.IntRange(0), default=0, metavar="N", help="Wait for N subscribers to join.")
@click.option("--rate", default=1.0, callback=_not_negative, metavar="R", help="2 is twice as fast; 0 has no pauses.")
@click.option("--start", default=0.0, callback=_not_negative, metavar="S", help="Start this many seconds in.")
@click.option("--end", default=math.inf, callback=_not_negative, metavar="S", help="End this many seconds in.")
@click.option("--loop", is_flag=True, help="Go round until stopped.")
@listening_options
def command(
    path: Path,
    publish: str,
    wait_for: int,
    rate: float,
    start: float,
    end: float,
    loop: bool,
    keys: str | None,
    plaintext: bool,
) -> int:
    """Publish a recording's labels again, as a running graph would."""
    from sfg_stream.bus.outlet import Outlet
    from sfg_stream.bus.transport import Transport
    from sfg_stream.errors import InputError
    from sfg_stream.recording.reader import RecordingReader
    from sfg_stream.runtime.process_setup import on_stop_signal
    from sfg_stream.runtime.replay import Player
    from sfg_stream.runtime.signals import Signals

    signals, received = Signals(), []

    def stop(number: int) -> None:
        received.append(number)
        signals.abort = True

    with RecordingReader(path) as recording, closing(Transport(keys, plaintext)) as transport, on_stop_signal(stop):
        if next(recording.entries(start, end), None) is None:
            raise InputError(f"{path} has no frame that can be read from {start:g} s to {end:g} s")
        with closing(Outlet(transport, publish, recording.sources, wait_for, (), signals.check)) as outlet:
            log.info("%s at %s", "waiting for subscribers" if wait_for else "publishing", publish)
            player = Player(recording, outlet, signals, rate)
            player.run(start, end, loop)
    log.info("%sreplayed %s", "stopped; " if received else "", counted(player.frames, "frame"))
    if player.problems:
        return 1
    # A signal is how a loop normally ends.
    return 128 + received[0] if received and not loop else 0
