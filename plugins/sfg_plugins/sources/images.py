"""An image file, or a folder of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES, images_in, read_pages
from sfg_stream.inputs.opening import begin_reading, existing_path
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Source, Unreadable


class Images(Source):
    """An image, or a folder's images in natural order. Each page of an image is a frame."""

    gives_away = True

    def __init__(self, uri: str, /) -> None:
        path = existing_path(uri)
        paths = images_in(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
        self.total: int = len(paths)
        # Among other files, an animation's own times would clash with theirs.
        self._frames = begin_reading(frame for file in paths for frame in self._read(file, timed=len(paths) == 1))

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri and (Path(uri).is_dir() or Path(uri).suffix.lower() in IMAGE_SUFFIXES)

    def frames(self) -> Iterator[Capture | Unreadable]:
        return self._frames

    def _read(self, path: Path, timed: bool) -> Iterator[Capture | Unreadable]:
        elapsed = period = 0.0
        try:
            for number, page in enumerate(read_pages(path)):
                self.total += 0 if number else page.total - 1
                name = f"{path.stem}#{number}{path.suffix}" if page.total > 1 else path.name
                period = page.milliseconds / 1000 or period
                timed = timed and period > 0
                stamp = Stamp.from_seconds(elapsed) if timed else None
                # A name that isn't UTF-8 couldn't be sent as it is.
                yield Capture(page.image, stamp, os.fsencode(name).decode(errors="replace"))
                elapsed += period
        except InputError as error:
            yield Unreadable(str(error))
