"""The frame rate of a file run without the viewer, with its page closed, and with it open in Chromium.

Give it a video that takes several seconds to label, on an idle machine. Chromium draws without a GPU here.
"""

import re
from statistics import median

import click
from playwright.sync_api import Page

from viewer_driving import VIEW, address_of, open_page, started

_MODES = ("no viewer", "page closed", "page open")


@click.command(help=__doc__)
@click.argument("video")
@click.option("--preset", default="default")
@click.option("--rounds", default=3, help="The median of this many runs is given.")
def main(video: str, preset: str, rounds: int) -> None:
    with open_page() as page:
        runs = [[_rate(page, mode, video, "--preset", preset) for mode in _MODES] for _ in range(rounds)]
    rates = [median(column) for column in zip(*runs, strict=True)]
    for mode, rate in zip(_MODES, rates, strict=True):
        click.echo(f"{mode:12} {rate:7.1f} fps {rate / rates[0] - 1:+7.1%}")


def _rate(page: Page, mode: str, *arguments: str) -> float:
    with started(*arguments, *(() if mode == "no viewer" else VIEW)) as run:
        if mode == "page open":
            page.goto(address_of(run))
        said = run.communicate()[1]
    page.goto("about:blank")
    if run.returncode or not (found := re.search(r"at ([\d.]+) fps", said)):
        raise click.ClickException(said)
    return float(found[1])


if __name__ == "__main__":
    main()
