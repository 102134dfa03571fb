"""Scores as Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence

from sfg_stream.scoring.tally import Score
from sfg_stream.text.wording import printable


def score_table(heading: str, scores: Mapping[str, Score]) -> str:
    """A figure that no row has gets no column."""
    figures = {name: vars(score) for name, score in scores.items()}
    columns = [column for column in vars(Score()) if any(row[column] is not None for row in figures.values())]
    rows = ([name, *(_rounded(row[column]) for column in columns)] for name, row in figures.items())
    return markdown_table([heading, *columns], rows)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it reads well in a terminal too. Cells stay text, whatever they hold."""
    cells = [[re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", printable(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def _rounded(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
