import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sfg_stream.cli.options import config_options
from sfg_stream.errors import InputError

if TYPE_CHECKING:
    from sfg_stream.scoring import Score
    from sfg_stream.scoring.evaluation import Evaluation

Scores = dict[str, dict[str, "Score"]]
"""By set, then by trial."""


@click.command("eval")
@click.argument("sets", metavar="SET...", nargs=-1, required=True, type=Path)
@config_options
@click.option("--supplied", is_flag=True, help="Label the contours in each set's edges/, and detect none.")
@click.option("--video", is_flag=True, help="The images are a clip's frames: keep memory, and measure flicker.")
@click.option("--labels", multiple=True, type=Path, metavar="FILE", help="Score these labels; give one for each SET.")
@click.option("--ablation", is_flag=True, help="Add rows without each cue, and with each cue alone.")
@click.option("--robustness", is_flag=True, help="Add rows for degraded, cropped, resized and turned images.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each row, and no tables.")
def command(
    sets: Sequence[Path],
    preset: str | None,
    config_file: Path | None,
    settings: Sequence[str],
    supplied: bool,
    video: bool,
    labels: Sequence[Path],
    ablation: bool,
    robustness: bool,
    as_json: bool,
) -> None:
    """Score a preset on labelled sets.

    A SET is a folder with images/ and truth/, or a folder of such folders, which are pooled.
    """
    if labels:
        if preset or config_file or settings or supplied or ablation or robustness:
            raise InputError("--labels scores labels that are already made, so it goes only with --video and --json")
        scores = _score_labels(sets, labels, video)
    else:
        from sfg_stream.config import parse_setting
        from sfg_stream.scoring.evaluation import Evaluation

        keys = dict(map(parse_setting, settings)) | ({"preset": preset} if preset else {})
        scores = _score_trials(sets, Evaluation(config_file, keys, supplied, video), ablation, robustness)
    click.echo(_json_lines(scores) if as_json else _tables(scores, video))


def _score_labels(sets: Sequence[Path], labels: Sequence[Path], video: bool) -> Scores:
    from sfg_stream.scoring.files import pair_with_labels, score_files

    if len(labels) != len(sets) or len(set(sets)) != len(sets):
        raise InputError("name each SET once, and give one --labels for each, in the same order")
    pairs = {folder: pair_with_labels(folder, path) for folder, path in zip(sets, labels, strict=True)}
    return {str(folder): {"labels": score_files(clips, video)} for folder, clips in pairs.items()}


def _score_trials(sets: Sequence[Path], evaluation: "Evaluation", ablation: bool, robustness: bool) -> Scores:
    from tqdm import tqdm

    from sfg_stream.config import load_config
    from sfg_stream.scoring.evaluation import Trial, ablations, variations
    from sfg_stream.scoring.files import sets_in

    config = load_config(evaluation.config_file, evaluation.settings)
    trials = [
        Trial(config.preset),
        *(ablations(config) if ablation else []),
        *(variations(config) if robustness else []),
    ]
    pooled = {str(folder): sets_in(folder) for folder in sets}
    every = [clip for clips in pooled.values() for clip in clips]
    for clip in every:
        if evaluation.supplied and clip.edges is None:
            raise InputError(f"{clip.folder} has no edges/ folder, which --supplied needs")
    total = len(trials) * sum(len(clip.images) for clip in every)
    with tqdm(total=total, unit=" images", leave=False, disable=None) as bar:
        return {
            name: {trial.name: evaluation.score(clips, trial, bar.update) for trial in trials}
            for name, clips in pooled.items()
        }


def _tables(scores: Scores, video: bool) -> str:
    """One table with a row for each set or, if there are several trials, a table for each set."""
    from sfg_stream.scoring.tables import score_table

    if all(len(trials) == 1 for trials in scores.values()):
        return score_table("set", {name: next(iter(trials.values())) for name, trials in scores.items()}, video)
    return "\n\n".join(score_table(name, trials, video) for name, trials in scores.items())


def _json_lines(scores: Scores) -> str:
    return "\n".join(
        json.dumps({"version": 1, "set": name, "trial": trial, **asdict(score)})
        for name, trials in scores.items()
        for trial, score in trials.items()
    )
