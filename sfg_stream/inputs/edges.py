"""Supplied edges, from files or from the caller's own objects."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError
from sfg_stream.header import Header
from sfg_stream.messages import SuppliedEdges
from sfg_stream.vision.polylines import Polylines


class EdgeFiles:
    """A source's `edges`: one file for every frame, or a folder matched to the frames by stem."""

    def __init__(self, source: SourceConfig) -> None:
        self._path = Path(str(source.edges))
        if not self._path.exists():
            raise InputError(f"the edges {self._path} don't exist")

    def __call__(self, header: Header) -> SuppliedEdges:
        path = self._path / f"{Path(header.name).stem}.json" if self._path.is_dir() else self._path
        return to_edges(path, header.size)


def to_edges(edges: Any, size: tuple[int, int]) -> SuppliedEdges:
    """From a JSON file, its content, or a list of polylines, for a frame of `size` (width, height)."""
    try:
        if isinstance(edges, str | Path):
            edges = orjson.loads(Path(edges).read_bytes())
        contours = edges["contours"] if isinstance(edges, Mapping) else edges
        contours = [entry if isinstance(entry, Mapping) else {"points": entry} for entry in contours]
        lines = Polylines.of(
            (np.reshape(contour["points"], (-1, 2)) for contour in contours),
            [contour.get("closed", False) for contour in contours],
        )
        return SuppliedEdges(lines, [contour.get("id", index) for index, contour in enumerate(contours)])
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"can't read the edges: {error}") from None
