"""Finding what belongs to a frame by the frame's name or number."""

import re
import unicodedata
from collections import defaultdict
from pathlib import PurePath
from typing import Generic, TypeVar

from sfg_stream.inputs.annotations.shapes import valid_text

_Item = TypeVar("_Item")


class FrameIndex(Generic[_Item]):
    def __init__(self, names_are_ids: bool = False) -> None:
        """With `names_are_ids`, a frame is also found by the number in its name: 42 for 000042.jpg."""
        self._names_are_ids = names_are_ids
        self._items: dict[str | int, list[_Item]] = defaultdict(list)

    def add(self, item: _Item, stem: str, name: str = "") -> None:
        keys: set[str | int] = {_normal(stem), _normal(name or stem), *_last_number(stem)}
        for key in keys:
            self._items[key].append(item)

    def find(self, name: str, number: int | None = None) -> list[_Item]:
        """By `name`, or by `number` for a frame that has none."""
        name = _normal(name)
        stem = PurePath(name).stem
        keys = [name, stem, *(_last_number(stem) if self._names_are_ids else [])] if name else [number]
        return next((self._items[key] for key in keys if key in self._items), [])

    @property
    def is_numbered(self) -> bool:
        return any(isinstance(key, int) for key in self._items)


def _normal(name: str) -> str:
    """macOS and Linux spell the same accents differently."""
    return unicodedata.normalize("NFC", valid_text(name))


def _last_number(stem: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", stem)[-1:]]
