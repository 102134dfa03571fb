"""Fit the `classic` preset's weights on rendered scenes, and print them.

    python tools/fit_classic.py

Nothing but our own renderer goes in, so the preset owes nothing to anyone else's data.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sfg_plugins.cues.anisotropy import Anisotropy
from sfg_plugins.cues.motion import Motion
from sfg_plugins.cues.shape import features_of
from sfg_stream.config import load_config
from sfg_stream.messages import Evidence
from sfg_stream.plugin import Capture
from sfg_stream.scenes import Scene
from sfg_stream.scoring.matching import along, cosines, nearest_parallel
from sfg_stream.stages.aggregator import Aggregator
from sfg_stream.stages.contours import ContourFinder
from sfg_stream.stages.ingest import Ingest
from sfg_stream.stages.sampler import Sampler
from sfg_stream.vision.shape import FEATURES

SEEDS, FRAMES, SIZE, REACH = range(1000, 1080), 3, (480, 320), 4.0
NAMES = ("anisotropy", *FEATURES, "carries", "stands_out")
# Rendered shapes are far more convex than real ones, so a free fit would trust little else. Pulling the cues hard
# toward equal say, and each cue's features toward equal shares of it, carries over to photos better.
CUES = (NAMES[:1], FEATURES, NAMES[-2:])
PULL = 1.0
# Treating some of the truth as wrong stops any feature from being believed outright.
DOUBT = 0.1


def examples(seed: int, supplied: bool) -> Iterator[np.ndarray]:
    """For each frame, a row per true point: its contour's pooled features, signed so that positive is right."""
    config = load_config(None, {"preset": "classic", "aggregator": {"switch_cost": 1e6, "switch_cost_supplied": 1e6}})
    ingest, find, sample = Ingest("camera", config.sources["camera"]), ContourFinder(config), Sampler(config)
    scene, aggregate = Scene(seed), Aggregator(config)
    anisotropy, motions = Anisotropy(), (Motion(carries=1, stands_out=0), Motion(carries=0, stands_out=1))
    for index in range(FRAMES):
        rendering = scene.render(index / 30, *SIZE)
        truth = rendering.truth()
        edges = [contour["points"] for contour in truth] if supplied else None
        samples = sample(find(ingest(Capture(rendering.image, edges=edges))))
        columns = anisotropy(samples), *features_of(samples).T, *(motion(samples).left for motion in motions)
        labels = aggregate(Evidence(samples, dict(zip(NAMES, columns, strict=True)))).labels
        pooled = np.column_stack(list(labels.contours.cues.values()))
        known = along(truth, [contour["owner"] for contour in truth])
        known = replace(known, normal=known.normal * known.value[:, None]).where(known.value != 0)
        labelled = along(labels.to_record()["contours"], range(len(pooled)))
        found, partner = nearest_parallel(known, labelled, REACH)
        signs = np.sign(cosines(known.normal[found], labelled.normal[partner]))
        yield (pooled[labelled.value[partner]] * signs[:, None])[::4]


def fit(rows: np.ndarray) -> np.ndarray:
    """Logistic regression with no negative weight."""
    spread = np.sqrt(np.square(rows).mean(axis=0))
    rows = rows / spread
    even = np.concatenate([np.full(len(cue), len(cue) ** -0.5) for cue in CUES]) / np.sqrt(len(CUES))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = rows @ weights
        uneven = weights - even * (even @ weights)
        value = (np.logaddexp(0, -margins) + DOUBT * margins).mean() + PULL * uneven @ uneven
        return value, (DOUBT - expit(-margins)) @ rows / len(rows) + 2 * PULL * uneven

    return minimize(loss, np.zeros(len(NAMES)), jac=True, bounds=[(0, None)] * len(NAMES)).x / spread


def main() -> None:
    rows = np.concatenate([frame for seed in SEEDS for frame in examples(seed, supplied=seed % 2 == 0)])
    for name, weight in zip(NAMES, fit(rows.astype(np.float64)), strict=True):
        print(f"{name}: {weight:.2f}")


if __name__ == "__main__":
    main()
