"""The files of an overlay: a video, an image with numbered siblings, or a folder. Each carries a mark of its maker."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from sfg_stream.errors import InputError
from sfg_stream.outputs.files import Output

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")
FOLDER_SUFFIXES = (".png", ".jpg", ".jpeg")
"""What the pictures in a folder can end in."""
IMAGE_SUFFIXES = (*FOLDER_SUFFIXES, ".bmp", ".tif", ".tiff", ".webp")

# Later releases must know these too. Neither is part of the other.
_MARK, _LIVE_MARK = "sfg-stream overlay of a file", "sfg-stream overlay of a live source"
# Every format keeps its metadata this near to one of its ends.
_END_BYTES = 16_384


class Overlay(Output):
    @property
    def mark(self) -> str:
        """What goes into the metadata of each file."""
        return _LIVE_MARK if self.live else _MARK

    @property
    def is_folder(self) -> bool:
        return self.path.is_dir() or not (self.path.suffix or self.path.exists())

    @property
    def is_video(self) -> bool:
        return not self.is_folder and self.path.suffix.lower() in VIDEO_SUFFIXES

    def is_of_this_kind(self, file: Path) -> bool:
        ends = _ends_of(file)
        return _MARK.encode() in ends or _LIVE_MARK.encode() in ends

    def can_be_made_again(self, file: Path) -> bool:
        return _MARK.encode() in _ends_of(file)

    def at_risk(self) -> Iterable[Path]:
        if self.is_folder:
            return (file for file in self.path.glob("[!.]*") if file.suffix.lower() in FOLDER_SUFFIXES)
        if self.is_video:
            return [self.path]
        family = re.compile(re.escape(self.path.stem) + r"(-\d{6,})*" + re.escape(self.path.suffix))
        return (file for file in self.path.parent.glob("*") if family.fullmatch(file.name))

    def of_source(self, source: str) -> Path:
        return super().of_source(source) if self.path.name.strip(".") else self.path / source

    def restarted(self, number: int) -> Path:
        # Inside the folder, because that may be all that is writable, or all that a container keeps.
        return self.path / f"restart{number}" if self.is_folder else super().restarted(number)

    def check_writable(self) -> None:
        if not (self.is_folder or self.path.suffix.lower() in VIDEO_SUFFIXES + IMAGE_SUFFIXES):
            raise InputError(
                f"{self} should be a video ({', '.join(VIDEO_SUFFIXES)}), an image (.png, .jpg) or a folder"
            )
        self.check_place()


def _ends_of(file: Path) -> bytes:
    with file.open("rb") as content:
        head = content.read(_END_BYTES)
        content.seek(max(len(head), content.seek(0, os.SEEK_END) - _END_BYTES))
        return head + content.read()
