"""An image file, or a folder of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES, images_in, read_image
from sfg_stream.inputs.opening import begin_reading, existing_path
from sfg_stream.plugin import Capture, Source, Unreadable


class Images(Source):
    """An image, or a folder's images in natural order."""

    gives_away = True

    def __init__(self, uri: str, /) -> None:
        path = existing_path(uri)
        paths = images_in(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
        self.total = len(paths)
        self._frames = begin_reading(map(_read, paths))

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri and (Path(uri).is_dir() or Path(uri).suffix.lower() in IMAGE_SUFFIXES)

    def frames(self) -> Iterator[Capture | Unreadable]:
        return self._frames


def _read(path: Path) -> Capture | Unreadable:
    try:
        # A name that isn't UTF-8 couldn't be sent as it is.
        return Capture(read_image(path), name=os.fsencode(path.name).decode(errors="replace"))
    except InputError as error:
        return Unreadable(str(error))
