"""A seeded scene, and the picture of it at a given time."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sfg_stream.scenes.bodies import ROOM_BODIES, Sway, random_bodies
from sfg_stream.scenes.camera import Camera
from sfg_stream.scenes.raycast import Solids, cast
from sfg_stream.scenes.shading import NOISE_PERIOD, Light, Surfaces, shade
from sfg_stream.scenes.truth import true_contours

_SUN_VIEW_SIZE = 320
_SUBPIXELS = ((-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125))


@dataclass(frozen=True)
class Rendering:
    """`image` is (H, W, 3) uint8 BGR. The rest are (H, W), taken at pixel centres.

    `depth` runs along the camera's axis. `objects` is 0 on the floor, 1 on the backdrop and
    counts up from there, the same in every frame. `parts` tells an object's limbs apart.
    """

    image: NDArray
    depth: NDArray
    objects: NDArray
    parts: NDArray

    def truth(self) -> list[dict[str, Any]]:
        """Contours as in a truth file: `{"points": [[x, y], ...], "owner": [...]}`, with one owner per point.

        An owner is +1 where the nearer surface is on the left of travel, -1 on the right, 0 where the two touch.
        """
        return true_contours(self.depth, self.objects, self.parts)


class Scene:
    """Textured objects moving in a room before a drifting camera. The same seed and time give the same picture."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._seed = seed
        self._bodies = random_bodies(rng)
        self._lattice = np.pad(rng.uniform(-1, 1, (NOISE_PERIOD,) * 3).astype(np.float32), (0, 1), mode="wrap")
        self._eye = Sway.random(rng, (rng.uniform(-1.5, 1.5), rng.uniform(1.8, 4.8), -9.0), (0.6, 0.15, 0.3))
        self._target = Sway.random(rng, (0, rng.uniform(1.2, 1.6), 0), (0.2, 0.08, 0))
        self._roll, self._zoom = rng.normal(0, 0.02), rng.uniform(0.74, 0.95)
        sun = np.array([rng.uniform(-1.2, 1.2), rng.uniform(0.9, 1.5), rng.uniform(-0.9, -0.4)])
        self._sun = sun / np.linalg.norm(sun)
        warmth, daylight = np.array([-1, 0, 1]) * rng.uniform(0, 0.15), rng.uniform(0.35, 0.6)
        self._sun_colour, self._sky_colour = (1.5 - daylight) * (1 + warmth), daylight * (1 - warmth)
        self._sensor_noise = rng.uniform(0.6, 2.0)

    def render(self, time: float, width: int, height: int, aside: float = 0.0) -> Rendering:
        """`time` is in seconds; the motion is bounded, so any time gives a full scene.

        `aside` moves the camera that far to its right, in the units of depth, for the right view of a rectified pair.
        """
        camera = Camera.looking_at(self._eye.at(time), self._target.at(time), self._roll, self._zoom, width, height)
        camera = replace(camera, eye=camera.eye + aside * camera.focal * camera.rays[:, 0])
        poses = np.array([body.pose(time) for body in self._bodies])
        solids = self._solids(poses)
        surfaces = Surfaces(np.array([body.material for body in self._bodies]), np.linalg.inv(poses), self._lattice)
        light = self._light(solids, poses)

        def trace(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray, NDArray]:
            depth, parts = cast(solids, camera, x, y)
            colours = np.empty((len(x), 3), np.float32)
            shade(solids, surfaces, light, tuple(camera.eye), camera.rays, camera.focal, (x, y, depth, parts), colours)
            return self._decorate(colours, solids, camera, (x, y, depth, parts)), depth, parts

        x, y = camera.pixels()
        colours, depth, parts = trace(x, y)
        parts = parts.reshape(height, width)
        outline = np.flatnonzero(
            cv2.morphologyEx(parts.astype(np.uint16), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        )
        colours[outline] = np.mean([trace(x[outline] + dx, y[outline] + dy)[0] for dx, dy in _SUBPIXELS], axis=0)
        image = self._expose(colours.reshape(height, width, 3), time)
        return Rendering(image, depth.reshape(height, width), solids.body[parts], parts)

    def focal(self, width: int, height: int) -> float:
        """In pixels."""
        return self._zoom * float(np.hypot(width, height))

    def _decorate(self, colours: NDArray, solids: Solids, camera: Camera, hits: tuple[NDArray, ...]) -> NDArray:
        """The (N, 3) shaded colours with whatever lies on the surfaces. `hits` is x, y, depth and solid index."""
        return colours

    def _solids(self, poses: NDArray) -> Solids:
        parts = [(index, part) for index, body in enumerate(self._bodies) for part in body.parts]
        body = np.array([index for index, _ in parts], np.int32)
        to_world = poses[body] @ np.array([part.to_body for _, part in parts])
        return Solids(np.array([part.shape for _, part in parts]), to_world, np.linalg.inv(to_world), body)

    def _light(self, solids: Solids, poses: NDArray) -> Light:
        stage = np.array([0.0, 1.5, 1.5])
        view = Camera.looking_at(stage + 60 * self._sun, stage, 0.0, 2.2, _SUN_VIEW_SIZE, _SUN_VIEW_SIZE)
        depth, _ = cast(Solids(*(column[ROOM_BODIES:] for column in solids)), view, *view.pixels())
        blockers = [
            (*poses[index, :3, 3], body.radius, index) for index, body in enumerate(self._bodies) if body.radius
        ]
        return Light(
            tuple(self._sun),
            tuple(self._sun_colour),
            tuple(self._sky_colour),
            depth.reshape(view.height, view.width),
            view.projection,
            np.array(blockers),
        )

    def _expose(self, colours: NDArray, time: float) -> NDArray:
        """A lens's slight blur and a sensor's noise."""
        rng = np.random.default_rng([self._seed, int(np.float64(time).view(np.uint64))])
        noise = rng.standard_normal(colours.shape[:2], np.float32) * np.float32(self._sensor_noise)
        blurred = cv2.GaussianBlur(colours, (3, 3), 0.45)
        return cv2.add(blurred, cv2.cvtColor(noise, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)
