"""Scenes to train on, which are harder than those to test on."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from sfg_stream.scenes.bodies import ROOM_BODIES, Sway
from sfg_stream.scenes.camera import Camera
from sfg_stream.scenes.furniture import random_clutter
from sfg_stream.scenes.prints import PRINT_SIDE, random_print
from sfg_stream.scenes.raycast import BOX, Solids
from sfg_stream.scenes.scene import Scene


class ClutteredScene(Scene):
    """A still room full of things, seen from anywhere between floor level and steeply above.

    Scraps of the BGR `photos`, lettering and tape lie on most surfaces, in perspective. They are no boundaries.
    """

    def __init__(self, seed: int, photos: Sequence[NDArray]) -> None:
        super().__init__(seed)
        rng = np.random.default_rng([seed, 1])
        self._bodies = random_clutter(rng)
        pitch, distance = rng.uniform(0, 1) ** 1.5, rng.uniform(8, 12)
        self._eye = Sway((rng.uniform(-3, 3), 1.3 + distance * np.sin(pitch), -distance * np.cos(pitch)))
        self._zoom = rng.uniform(0.75, 1.5)
        self._sheets = np.array([random_print(rng, photos) for _ in self._bodies], np.float32) / 190
        # Some surfaces keep their own material, and the others lose up to all of it under the print.
        self._sheets[rng.random(len(self._bodies)) < 0.2] = 1
        self._sheets = self._sheets ** rng.uniform(0.4, 1, (len(self._bodies), 1, 1, 1)).astype(np.float32)
        self._sheet_widths = np.exp(rng.uniform(0.5, 1.8, len(self._bodies)))
        self._sheet_widths[:ROOM_BODIES] *= 2.2

    def _decorate(self, colours: NDArray, solids: Solids, camera: Camera, hits: tuple[NDArray, ...]) -> NDArray:
        """A box has its print on each face. Anything round has it projected from the front."""
        x, y, depth, parts = hits
        body, points = solids.body[parts], camera.eye + np.column_stack([x * depth, y * depth, depth]) @ camera.rays.T
        unit = np.einsum("nij,nj->ni", solids.to_unit[parts, :3, :3], points) + solids.to_unit[parts, :3, 3]
        local = unit * np.linalg.norm(solids.to_world[:, :3, :3], axis=1)[parts]
        face = np.where(solids.shape[parts] == BOX, abs(unit).argmax(axis=1), 2)[:, None]
        on_sheet = np.take_along_axis(local, np.array([[2, 1], [0, 2], [0, 1]])[face[:, 0]], axis=1) * (1, -1)
        on_sheet = on_sheet / self._sheet_widths[body, None] + 0.5 + 0.3 * (face - 2)
        x, y = ((PRINT_SIDE - 1) * (1 - abs(on_sheet % 2 - 1))).T  # repeated as its mirror image
        at = np.column_stack([x, y + PRINT_SIDE * body]).astype(np.float32)
        rows = np.resize(at, (len(at) // PRINT_SIDE + 1, PRINT_SIDE, 2))  # remap takes at most 32,767 a side
        printed = cv2.remap(self._sheets.reshape(-1, PRINT_SIDE, 3), rows, None, cv2.INTER_LINEAR)
        return colours * printed.reshape(-1, 3)[: len(at)]
