"""A pinhole camera. The world has x right, y up and z away from the viewer; the floor is y = 0."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Camera:
    """`rays` (3, 3) takes a pixel (x, y, 1) to the world direction that advances one unit of depth."""

    eye: NDArray
    rays: NDArray
    focal: float
    width: int
    height: int

    @classmethod
    def looking_at(cls, eye: NDArray, target: NDArray, roll: float, zoom: float, width: int, height: int) -> "Camera":
        """`roll` is in radians and `zoom` is the focal length over the image's diagonal."""
        forward = (target - eye) / np.linalg.norm(target - eye)
        right = np.cross([np.sin(roll), np.cos(roll), 0.0], forward)
        right /= np.linalg.norm(right)
        down = np.cross(right, forward)
        focal = zoom * float(np.hypot(width, height))
        top_left = forward - (right * (width - 1) + down * (height - 1)) / (2 * focal)
        return cls(eye, np.column_stack([right / focal, down / focal, top_left]), focal, width, height)

    @property
    def projection(self) -> NDArray:
        """(3, 4), from a world point to (x, y, 1) times its depth."""
        inverse = np.linalg.inv(self.rays)
        return np.column_stack([inverse, -inverse @ self.eye])

    def pixels(self) -> tuple[NDArray, NDArray]:
        """The x and the y of every pixel centre, row by row."""
        x, y = np.arange(self.width, dtype=np.float32), np.arange(self.height, dtype=np.float32)
        return np.tile(x, self.height), np.repeat(y, self.width)
