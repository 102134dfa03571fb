"""An image file, or a folder of them."""

import re
from collections.abc import Iterator
from pathlib import Path

from sfg_stream.errors import InputError
from sfg_stream.inputs.pixels import IMAGE_SUFFIXES, read_image
from sfg_stream.plugin import Capture, Source, Unreadable


class Images(Source):
    """An image, or a folder's images in natural order."""

    def __init__(self, uri: str, /) -> None:
        path = Path(uri)
        if not path.exists():
            raise InputError(f"{path} doesn't exist")
        self._paths = sorted(filter(_is_image, path.iterdir()), key=_natural) if path.is_dir() else [path]
        if not self._paths:
            raise InputError(f"{path} holds no images")
        self.total = len(self._paths)

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri and (Path(uri).is_dir() or Path(uri).suffix.lower() in IMAGE_SUFFIXES)

    def frames(self) -> Iterator[Capture | Unreadable]:
        for path in self._paths:
            try:
                yield Capture(read_image(path), name=path.name)
            except InputError as error:
                if self.total == 1:
                    raise
                yield Unreadable(str(error))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def _natural(path: Path) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.casefold()))]
