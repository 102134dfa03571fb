"""How well labels agree with a set's ownership truth."""

from sfg_stream.scoring.files import LabelledSet, score_files
from sfg_stream.scoring.tally import Score, Tally

__all__ = ["LabelledSet", "Score", "Tally", "score_files"]
