"""Fit the depth cue: python -m sfg_stream.training.depth_recipe PHOTOS OUT

It sees only rendered scenes, which PHOTOS are laid onto as textures, through simulated cameras.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from sfg_stream.inputs.image_files import images_in, read_image
from sfg_stream.scenes import Scene
from sfg_stream.scenes.cluttered import ClutteredScene
from sfg_stream.scoring.matching import Points, along, cosines, nearest_parallel
from sfg_stream.training import sensors
from sfg_stream.training.fitting import fit
from sfg_stream.training.free_data import stored
from sfg_stream.training.pictures import FIRST_SCENE
from sfg_stream.vision.arrays import left_of
from sfg_stream.vision.depth_edges import depth_edges
from sfg_stream.vision.depth_evidence import FEATURES, REVERSED, SIGNS, WEIGHTS, features
from sfg_stream.vision.depth_profiles import Surface, nearness_of
from sfg_stream.vision.edges import adaptive_canny
from sfg_stream.vision.images import to_bgr
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample
from sfg_stream.vision.snapping import snap
from sfg_stream.vision.tracing import smooth, trace

_SIZE = (448, 368)
_ON_IT, _BESIDE_IT = 2.0, 4.5  # pixels from a true boundary
_SPACING = 9.0
_BATCH = 1024
_TOUCHING_WEIGHT = 0.3
# The columns that follow the features.
_OWNER, _IS_BOUNDARY, _OWNER_WEIGHT, _BOUNDARY_WEIGHT = range(-4, 0)


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--scenes", default=300)
@click.option("--steps", default=20_000)
def main(photos: Path, out: Path, scenes: int, steps: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    textures = [to_bgr(read_image(path)) for path in images_in(photos)]
    tables = [
        torch.as_tensor(stored(out / "places" / f"{index}.npy", partial(_places, index, textures)))
        for index in tqdm(range(scenes), "rendering", mininterval=2)
    ]
    held_out, rows = torch.cat(tables[: scenes // 20 + 1]).float(), torch.cat(tables[scenes // 20 + 1 :])
    model = nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 2))

    def next_loss() -> Tensor:
        return _loss(model, rows[torch.randint(len(rows), (_BATCH,))].float())

    fit(model, next_loss, steps, 4e-3, 0, out / "depth.safetensors")
    owned = held_out[held_out[:, _OWNER] != 0]
    right = (_judged(model, owned)[0] * owned[:, _OWNER] > 0).float().mean()
    print(f"held out: loss {_loss(model, held_out):.3f}, owner {right:.1%}")
    layers = [each.detach().numpy().T.copy() for each in model.parameters()]
    # The cue is evidence to add to other cues', so how common boundaries were here is taken out of it.
    share = float(rows[rows[:, _BOUNDARY_WEIGHT] > 0, _IS_BOUNDARY].float().mean())
    layers[-1][1] -= math.log(share / (1 - share)) / 2
    np.savez(out / WEIGHTS.name, *(each.astype(np.float16) for each in layers))


def _judged(model: nn.Module, rows: Tensor) -> tuple[Tensor, Tensor]:
    values = rows[:, :FEATURES]
    forward, backward = model(values), model(values[:, REVERSED] * torch.as_tensor(SIGNS))
    return forward[:, 0] - backward[:, 0], forward[:, 1] + backward[:, 1]


def _loss(model: nn.Module, rows: Tensor) -> Tensor:
    left, boundary = _judged(model, rows)
    owner = F.binary_cross_entropy_with_logits(left, (1 + rows[:, _OWNER]) / 2, rows[:, _OWNER_WEIGHT])
    return 2 * owner + F.binary_cross_entropy_with_logits(boundary, rows[:, _IS_BOUNDARY], rows[:, _BOUNDARY_WEIGHT])


def _places(index: int, textures: Sequence[NDArray]) -> NDArray:
    """A row for each place on one scene's true and false contours, as each of four cameras has it."""
    rng, seed = np.random.default_rng(index), 2 * FIRST_SCENE + index
    scene = ClutteredScene(seed, textures) if index % 4 else Scene(seed)
    left = scene.render(0, *_SIZE)
    scale = rng.uniform(25, 85) * np.percentile(left.depth, 1)
    right = scene.render(0, *_SIZE, aside=scale / scene.focal(*_SIZE))
    truth = left.truth()
    boundaries = along(truth, [each["owner"] for each in truth])
    edges = smooth(trace(adaptive_canny(left.image, 1.3, 0.45)[0], 12, 1), 3)
    lines = edges.followed_by(smooth(Polylines.of([each["points"] for each in truth]), 3))
    rows = []
    for disparity in _sensed(left.image, right.image, (scale / left.depth).astype(np.float32), rng):
        # An offset makes the scene shallower for its distance, as a table top is.
        nearness = (disparity + rng.choice([0, 30, 100])) * (disparity > 0)
        surface = Surface(nearness_of(np.divide(1, nearness, np.zeros_like(disparity), where=nearness > 0)), _SIZE)
        missed = snap(depth_edges(surface, surface.noise(), edges), left.image, 3.5)
        places = sample(lines.followed_by(missed), _SPACING * rng.uniform(0.8, 1.2), 3)
        normals = left_of(places.tangents)
        positions = places.positions + normals * rng.normal(0, 0.5, (len(normals), 1)).astype(np.float32)
        values, is_known = features(surface, surface.noise(), positions, normals)
        rows.append(np.hstack((values, _answers(Points(positions, normals, is_known), boundaries)))[is_known])
    return np.concatenate(rows).astype(np.float16)


def _sensed(left: NDArray, right: NDArray, disparity: NDArray, rng: Generator) -> Iterator[NDArray]:
    yield sensors.matched(left, right, rng)
    yield sensors.matched(left, right, rng) if rng.random() < 0.7 else disparity
    yield sensors.projected(disparity, rng)
    yield sensors.projected(disparity, rng)


def _answers(places: Points, boundaries: Points) -> NDArray:
    answers = np.zeros((len(places), 4))
    near, true = nearest_parallel(places, boundaries, _BESIDE_IT)
    is_on_it = np.hypot(*(places.xy[near] - boundaries.xy[true]).T) < _ON_IT
    answers[:, _OWNER_WEIGHT], answers[:, _BOUNDARY_WEIGHT] = 0.1 * _TOUCHING_WEIGHT, 1
    answers[near, _OWNER] = boundaries.value[true] * np.sign(cosines(places.normal[near], boundaries.normal[true]))
    answers[near, _OWNER_WEIGHT] = np.where(boundaries.value[true], 1, _TOUCHING_WEIGHT)
    answers[near, _IS_BOUNDARY] = answers[near, _BOUNDARY_WEIGHT] = is_on_it
    return answers


if __name__ == "__main__":
    main()
