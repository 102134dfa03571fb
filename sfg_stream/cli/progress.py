"""Running a graph for someone at a terminal: a progress bar or a status line, then a summary."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

import click
from tqdm import tqdm

from sfg_stream.config import Config
from sfg_stream.errors import InputError
from sfg_stream.messages import Diagnostics
from sfg_stream.runtime.launcher import Report, launch
from sfg_stream.text.redaction import safe_line
from sfg_stream.text.wording import counted

_LOGGED_STATUS_SECONDS = 10
# Several frames are under way at once and may finish together, so a short run's rate means nothing.
_RATE_NEEDS_FRAMES, _RATE_NEEDS_SECONDS = 30, 0.2


def run_graph(config: Config, written: Sequence[Path] = (), only: str | None = None, timed: bool = True) -> int:
    """Returns the exit status. The summary lists the files `written`, and if `timed`, the rate."""
    if config.wait_for and config.publish and not only:
        _say(f"waiting for {counted(config.wait_for, 'subscriber')} at {config.publish}")
    display = _Display()
    try:
        report = launch(config, display.update, only)
    finally:
        display.close()
    sources = report.of_kind("ingest")
    ran_to_the_end = len(sources) == len(config.sources) and not (report.stop_signal or any(report.graph.live.values()))
    if ran_to_the_end and not any(source.frames for source in sources):
        raise InputError("there is no frame to label in that input, or in that span of it")
    _say(_summary(report, written, only, timed))
    of_files = [node for node in report.nodes.values() if not _is_live(report, node)]
    if any(node.errors for node in of_files):
        _say("the run is incomplete: some of the input could not be read")
        return 1
    # A signal is how a live run normally ends, but it leaves a file unfinished.
    unfinished = any(node.frames != node.total for node in _first_nodes(report) if node in of_files)
    return 128 + report.stop_signal if report.stop_signal and unfinished else 0


def _say(message: str) -> None:
    click.echo(f"sfg: {safe_line(message)}", err=True)


def _first_nodes(report: Report) -> list[Diagnostics]:
    """The nodes whose frames are the run's: of those launched, the first that each source reaches."""
    firsts = {source: name for name in reversed(report.nodes) for source in report.graph.nodes[name].sources}
    return [node for name, node in report.nodes.items() if name in firsts.values()]


def _is_live(report: Report, node: Diagnostics) -> bool:
    return report.graph.is_live(report.graph.nodes[node.node])


class _Display:
    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._logged_at = time.monotonic()

    def update(self, report: Report) -> None:
        sources, live = report.of_kind("ingest"), any(report.graph.live.values())
        if not sys.stderr.isatty():
            if live and time.monotonic() - self._logged_at > _LOGGED_STATUS_SECONDS:
                self._logged_at = time.monotonic()
                _say(_status(report))
            return
        if self._bar is None:
            self._bar = tqdm(unit=" frames", leave=False, bar_format="{desc}" if live else None, dynamic_ncols=True)
        if live:
            self._bar.set_description_str(_status(report))
        else:
            self._bar.total = sum(source.total or 0 for source in sources) or None
            self._bar.update(sum(source.frames for source in sources) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _status(report: Report) -> str:
    return " | ".join(
        f"{report.graph.nodes[source.node].sources[0]}: {counted(source.frames, 'frame')}, {source.rate:.0f} fps,"
        f" {1000 * source.latency:.0f} ms, {source.drops} dropped" + (f", {source.shed} shed" if source.shed else "")
        for source in report.of_kind("ingest")
    )


def _summary(report: Report, written: Sequence[Path], only: str | None, timed: bool) -> str:
    own = _first_nodes(report)
    frames, rate = sum(node.frames for node in own), sum(node.rate for node in own)
    timed = timed and all(node.frames >= max(_RATE_NEEDS_FRAMES, _RATE_NEEDS_SECONDS * node.rate) for node in own)
    verb = f"{only} handled" if only else "labelled"
    parts = [f"{verb} {counted(frames, 'frame')}" + (f" at {rate:.1f} fps" if timed and rate else "")]
    parts += [f"{node.node} dropped {node.drops}" for node in report.nodes.values() if node.drops]
    if shed := sum(node.shed for node in own):
        parts.append(f"shed work on {shed} to keep up")
    parts += [f"{node.node} had {counted(node.errors, 'error')}" for node in report.nodes.values() if node.errors]
    if frames and (files := [str(path) for path in written if path.exists()]):
        parts.append(f"wrote {', '.join(files)}")
    return f"{'stopped; ' if report.stop_signal else ''}{'; '.join(parts)}"
