"""The study as one HTML file that needs nothing beside it, and its tables as Markdown."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from io import BytesIO

from sfg_stream.scoring.tables import markdown_table
from sfg_stream.study.findings import AGREES, NOT_TESTED, Finding, Section

_TITLE = "Spectral anisotropy: our figures beside the paper's"
_INTRODUCTION = (
    'The paper is Ramenahalli, Mihalas and Niebur, "Local spectral anisotropy is a valid cue for figure-ground'
    ' organization in natural scenes", Vision Research 103 (2014). Its figures are those for BSDS300 unless marked;'
    " its LabelMe results are not repeated. Brackets hold 95% intervals, from redrawing whole images. A figure"
    " agrees if the paper's lies within our interval, and a test agrees if it reaches the same conclusion."
)
_HEADER = ("measure", "ours", "paper", "verdict")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; font-size: 1.25rem; }
p { overflow-wrap: anywhere; }
img { max-width: 100%; margin-top: 1rem; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 0.3rem 0.6rem; border-bottom: 1px solid #ddd; }
th:first-child { width: 38%; }
.differs { background: #fff1d6; }
"""


def to_html(source: str, sections: Sequence[Section]) -> str:
    """`source` says what was studied."""
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(_TITLE)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(_TITLE)}</h1>",
        *(f"<p>{escape(text)}</p>" for text in (source, _INTRODUCTION, summary(sections))),
    ]
    for section in sections:
        parts.append(f"<h2>{escape(section.title)}</h2>\n<p>{escape(section.method)}</p>")
        if section.findings:
            header = "".join(f"<th>{name}</th>" for name in _HEADER)
            parts += [f"<table>\n<tr>{header}</tr>", *map(_row, section.findings), "</table>"]
        if section.plot:
            section.plot.savefig(png := BytesIO(), format="png", dpi=130)
            parts.append(f'<img alt="{escape(section.title)}" src="data:image/png;base64,{_base64(png)}">')
    return "\n".join([*parts, "</html>\n"])


def to_markdown(sections: Sequence[Section]) -> str:
    tables = (f"### {each.title}\n\n{markdown_table(_HEADER, each.findings)}\n" for each in sections if each.findings)
    return "\n".join(tables)


def summary(sections: Sequence[Section]) -> str:
    findings = [finding for section in sections for finding in section.findings]
    verdicts = [finding.verdict for finding in findings]
    return (
        f"Comparisons with the paper: {verdicts.count(AGREES)} agree, {sum(map(_differs, findings))} differ,"
        f" {verdicts.count(NOT_TESTED)} not tested."
    )


def _differs(finding: Finding) -> bool:
    return finding.verdict not in ("", AGREES, NOT_TESTED)


def _row(finding: Finding) -> str:
    cells = "".join(f"<td>{escape(cell)}</td>" for cell in finding)
    return f'<tr class="differs">{cells}</tr>' if _differs(finding) else f"<tr>{cells}</tr>"


def _base64(buffer: BytesIO) -> str:
    return b64encode(buffer.getvalue()).decode()
