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
@click.option("--video", is_flag=True, help="The images are a clip's frames: keep memory, and measure steadiness.")
@click.option("--supplied", is_flag=True, help="Label the contours in each set's edges/, and detect none.")
@click.option("--regions", is_flag=True, help="Find regions, and score them against each set's objects/.")
@click.option("--objects", is_flag=True, help="Order each set's objects/, and score that against its order/.")
@click.option("--depth", is_flag=True, help="Use each set's depth/.")
@click.option("--right", is_flag=True, help="Use the right views in each set's right/.")
@click.option("--published", is_flag=True, help="Add the measure that papers report, from each set's annotators/.")
@click.option("--labels", multiple=True, type=Path, metavar="FILE", help="Score these labels; give one for each SET.")
@click.option("--ablation", is_flag=True, help="Add rows without each cue, and with each cue alone.")
@click.option("--robustness", is_flag=True, help="Add rows for degraded, cropped, resized and turned images.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each row, and no tables.")
def command(
    sets: Sequence[Path],
    preset: str | None,
    config_file: Path | None,
    settings: Sequence[str],
    video: bool,
    supplied: bool,
    regions: bool,
    published: bool,
    labels: Sequence[Path],
    ablation: bool,
    robustness: bool,
    as_json: bool,
    **folders: bool,
) -> None:
    """Score a preset on labelled sets.

    A SET is a folder with images/ and truth/, or a folder of such folders, which are pooled. It may hold
    other kinds of truth instead, and with --video it may be a video file.
    """
    inputs = [name for name, is_wanted in folders.items() if is_wanted]
    if published and robustness:
        raise InputError("--published compares single pixels, so it can't be used with --robustness")
    if labels:
        if preset or config_file or settings or supplied or regions or inputs or ablation or robustness:
            raise InputError("--labels scores finished labels, so it goes only with --video, --published and --json")
        scores = _score_labels(sets, labels, video, published)
    else:
        from sfg_stream.config import parse_setting
        from sfg_stream.scoring.evaluation import Evaluation

        options = {"preset": preset, "regions.enabled": regions}
        keys = dict(map(parse_setting, settings)) | {key: value for key, value in options.items() if value}
        evaluation = Evaluation(config_file, keys, supplied, video, inputs, published)
        scores = _score_trials(sets, evaluation, ablation, robustness)
    click.echo(_json_lines(scores) if as_json else _tables(scores))


def _score_labels(sets: Sequence[Path], labels: Sequence[Path], video: bool, published: bool) -> Scores:
    from sfg_stream.scoring.labels_files import pair_with_labels, score_files

    if len(labels) != len(sets) or len(set(sets)) != len(sets):
        raise InputError("name each SET once, and give one --labels for each, in the same order")
    pairs = {folder: pair_with_labels(folder, path) for folder, path in zip(sets, labels, strict=True)}
    return {str(folder): {"labels": score_files(clips, video, published)} for folder, clips in pairs.items()}


def _score_trials(sets: Sequence[Path], evaluation: "Evaluation", ablation: bool, robustness: bool) -> Scores:
    from tqdm import tqdm

    from sfg_stream.scoring.evaluation import Trial, ablations, variations
    from sfg_stream.scoring.files import sets_in

    pooled = {str(folder): sets_in(folder) for folder in sets}
    every = [clip for clips in pooled.values() for clip in clips]
    # Every set is checked before any is labelled.
    config, *_ = map(evaluation.config_for, every)
    trials = [
        Trial(config.preset),
        *(ablations(config) if ablation else []),
        *(variations(config) if robustness else []),
    ]
    total = len(trials) * sum(map(len, every))
    with tqdm(total=total, unit=" images", leave=False, disable=None) as bar:
        return {
            name: {trial.name: evaluation.score(clips, trial, bar.update) for trial in trials}
            for name, clips in pooled.items()
        }


def _tables(scores: Scores) -> str:
    """One table with a row for each set or, if there are several trials, a table for each set."""
    from sfg_stream.scoring.tables import score_table

    if all(len(trials) == 1 for trials in scores.values()):
        return score_table("set", {name: next(iter(trials.values())) for name, trials in scores.items()})
    return "\n\n".join(score_table(name, trials) for name, trials in scores.items())


def _json_lines(scores: Scores) -> str:
    return "\n".join(
        json.dumps({"version": 1, "set": name, "trial": trial, **asdict(score)})
        for name, trials in scores.items()
        for trial, score in trials.items()
    )
