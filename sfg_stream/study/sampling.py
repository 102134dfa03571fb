"""Drawing figure and ground patch pairs from labelled sets, as in the paper's sections 4 and 5.4."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import read_image
from sfg_stream.scoring.files import LabelledSet
from sfg_stream.study.junctions import Boundary, has_junction
from sfg_stream.vision.anisotropy import LEFT, RIGHT, Analysis, band_powers, fits, patch_pairs
from sfg_stream.vision.images import size_of, to_gray
from sfg_stream.vision.pixels import PixelConverter

FIGURE, GROUND = LEFT, RIGHT
PATCH_SIZE = 16
PATCH_SIZES = (14, 15, 16, 17, 18)
# Ten folds, once a third is held out.
MIN_IMAGES = 15
_FARTHEST_PARTNER = 50  # pixels


@dataclass(frozen=True, eq=False)
class Pairs:
    """One row for each place on a boundary."""

    image: np.ndarray
    positions: np.ndarray
    tangents: np.ndarray
    """With the figure on the left."""
    turned: np.ndarray
    """A coin toss: whether to analyse the pair half a turn round, so that its direction gives nothing away."""
    by_size: np.ndarray
    """(n, PATCH_SIZES, 2, 16, 16) uint8: the FIGURE and GROUND patches, cut at each size and rescaled."""
    cue_powers: np.ndarray
    """(n, 2, 2): what the cues measure there."""

    def __len__(self) -> int:
        return len(self.image)

    @property
    def patches(self) -> np.ndarray:
        return self.by_size[:, PATCH_SIZES.index(PATCH_SIZE)]

    def where(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(*(column[chosen] for column in vars(self).values()))

    @staticmethod
    def join(parts: "list[Pairs]") -> "Pairs":
        return Pairs(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Pairs)))


@dataclass(frozen=True, eq=False)
class Sample:
    paths: list[Path]
    """The images that gave pairs. `Pairs.image` counts along these, and so do the next two."""
    megapixels: np.ndarray
    junction_share: np.ndarray
    """Of an image's usable places, those left out for a junction."""
    pairs: Pairs
    partners: Pairs
    """The paper's Dataset 2: a second place 1 to 50 pixels from each of `pairs`, where there is one."""
    anywhere: Pairs
    """Drawn like `pairs`, but with junctions left in."""

    def export(self, path: Path) -> None:
        pairs = self.pairs
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                version=1,
                figure=pairs.patches[:, FIGURE],
                ground=pairs.patches[:, GROUND],
                image=np.array([image.as_posix() for image in self.paths])[pairs.image],
                position=pairs.positions,
                tangent=pairs.tangents,
            )


def draw_sample(images: Iterable[tuple[LabelledSet, Path]], per_image: int, seed: int) -> Sample:
    """Up to `per_image` places in each image, without replacement, from the boundary points with a known owner."""
    paths: list[Path] = []
    megapixels, junction_share, pairs, partners, anywhere = [], [], [], [], []
    for index, (labelled, path) in enumerate(images):
        gray, boundary = to_gray(PixelConverter()(read_image(path))), Boundary.of(labelled.truth(path))
        usable = boundary.owned & fits(size_of(gray), boundary.xy, boundary.tangents, max(PATCH_SIZES))
        clear = np.flatnonzero(usable & ~has_junction(boundary, PATCH_SIZE))
        if not len(clear):
            continue
        rng = np.random.default_rng([seed, index])
        chosen = rng.permutation(clear)[:per_image]
        pairs.append(_cut(gray, boundary, chosen, len(paths), rng))
        partners.append(_cut(gray, boundary, _partners(boundary.xy, chosen, clear, rng), len(paths), rng))
        anywhere.append(_cut(gray, boundary, rng.permutation(np.flatnonzero(usable))[:per_image], len(paths), rng))
        megapixels.append(gray.size / 1e6)
        junction_share.append(1 - len(clear) / usable.sum())
        paths.append(path)
    if len(paths) < MIN_IMAGES:
        raise InputError(
            f"the study needs {MIN_IMAGES} images that have an owned boundary with room for patches; found {len(paths)}"
        )
    if not any(each.cue_powers.any() for each in pairs):
        raise InputError("every patch is flat, so there are no spectra to study")
    return Sample(paths, np.array(megapixels), np.array(junction_share), *map(Pairs.join, (pairs, partners, anywhere)))


def _partners(xy: np.ndarray, chosen: np.ndarray, clear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each chosen point, one of the clear points on a circle of random radius about it."""
    partners = []
    for centre in xy[chosen]:
        radius = np.rint(np.hypot(*(xy[clear] - centre).T))
        if len(radii := np.unique(radius[(radius >= 1) & (radius <= _FARTHEST_PARTNER)])):
            partners.append(rng.choice(clear[radius == rng.choice(radii)]))
    return np.array(partners, int)


def _cut(gray: np.ndarray, boundary: Boundary, chosen: np.ndarray, image: int, rng: np.random.Generator) -> Pairs:
    positions, tangents = boundary.xy[chosen].astype(np.float32), boundary.tangents[chosen].astype(np.float32)
    by_size = np.stack([_rescaled(patch_pairs(gray, positions, tangents, size)) for size in PATCH_SIZES], axis=1)
    powers = band_powers(gray, positions, tangents, Analysis())
    return Pairs(np.full(len(chosen), image), positions, tangents, rng.random(len(chosen)) < 0.5, by_size, powers)


def _rescaled(pairs: np.ndarray) -> np.ndarray:
    patches = [cv2.resize(patch, (PATCH_SIZE, PATCH_SIZE)) for pair in pairs for patch in pair]
    return np.reshape(patches, (-1, 2, PATCH_SIZE, PATCH_SIZE)).round().astype(np.uint8)
