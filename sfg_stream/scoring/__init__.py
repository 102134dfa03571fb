"""How well labels agree with a set's truth."""

from sfg_stream.scoring.files import LabelledSet
from sfg_stream.scoring.labels_files import score_files
from sfg_stream.scoring.tally import Score, Tally, Truth

__all__ = ["LabelledSet", "Score", "Tally", "Truth", "score_files"]
