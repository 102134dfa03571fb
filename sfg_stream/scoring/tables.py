"""Scores as Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence

from sfg_stream.scoring.tally import Score
from sfg_stream.text.wording import printable

_COLUMNS = ("accuracy", "coverage", "precision", "decided", "calibration")


def score_table(heading: str, scores: Mapping[str, Score], video: bool) -> str:
    columns = (*_COLUMNS, "flicker") if video else _COLUMNS
    rows = ([name, *(_percent(getattr(score, column)) for column in columns)] for name, score in scores.items())
    return markdown_table([heading, *columns], rows)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it reads well in a terminal too. Cells stay text, whatever they hold."""
    cells = [[re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", printable(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
