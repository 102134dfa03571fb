"""Rendered 3D scenes whose border ownership is known exactly."""

from sfg_stream.scenes.scene import Rendering, Scene
from sfg_stream.scenes.sets import write_set

__all__ = ["Rendering", "Scene", "write_set"]
