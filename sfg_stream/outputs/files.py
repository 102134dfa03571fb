"""A file that a run writes: how it is recognised later, and when it may be replaced."""

import hashlib
import os
import re
import stat
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import BinaryIO

from sfg_stream.errors import InputError, SfgError

_HEAD_BYTES = 4096
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
# Linux's struct flock: type, whence, start, length and process.
_LOCK = struct.Struct("hhqqi4x")


@dataclass(frozen=True)
class Output:
    path: Path
    signature: bytes | re.Pattern[bytes] = b""
    """How such a file starts. Without it, nothing that exists is taken for an earlier run's and replaced unasked."""
    option: str = ""
    """How messages name the setting that gave the path."""
    live: bool = False
    """It holds what a live source gave, which can't be made again."""

    def __str__(self) -> str:
        return f"{self.option} {self.path}".lstrip()

    @property
    def is_stream(self) -> bool:
        """A device or a pipe, which has nothing to lose and may be shared."""
        is_descriptor = str(self.path).startswith(("/dev/std", "/dev/fd/"))
        return is_descriptor or (self.path.exists() and not (self.path.is_file() or self.path.is_dir()))

    def is_of_this_kind(self, file: Path) -> bool:
        with file.open("rb") as content:
            head = content.read(_HEAD_BYTES)
        signature = self.signature
        return head.startswith(signature) if isinstance(signature, bytes) else bool(signature.match(head))

    def can_be_made_again(self, file: Path) -> bool:
        return bool(self.signature) and self.is_of_this_kind(file)

    def at_risk(self) -> Iterable[Path]:
        """The files that writing this could replace."""
        return [self.path]

    def existing(self) -> Iterator[Path]:
        """Those at risk that hold something. An empty file, as `mktemp` leaves one, has nothing to lose."""
        return (file for file in self.at_risk() if not self.is_stream and file.is_file() and file.stat().st_size)

    def of_source(self, source: str) -> Path:
        return self.path.with_stem(f"{self.path.stem}-{source}")

    def restarted(self, number: int) -> Path:
        return self.path.with_stem(f"{self.path.stem}-restart{number}")

    def first_unused(self) -> "Output":
        """This, or if that holds something, the same under a name that doesn't."""
        restarts = (replace(self, path=self.restarted(number)) for number in count(1))
        return next(output for output in restarts if not any(output.existing())) if any(self.existing()) else self

    def check_writable(self) -> None:
        if self.path.is_dir():
            raise InputError(f"{self} is a folder; name a file")
        self.check_place()

    def check_place(self) -> None:
        # This raises for a name that is too long or a loop of links, which `exists` takes for a missing file.
        with suppress(FileNotFoundError, NotADirectoryError):
            self.path.stat()
        folder = Path(os.path.realpath(self.path)).parent if self.path.is_symlink() else self.path.parent
        if not (self.path.exists() or folder.is_dir()):
            raise InputError(f"{self}: the folder {folder} doesn't exist")
        if not os.access(self.path if self.path.exists() else folder, os.W_OK) and not self._is_kept_by_us():
            raise InputError(f"{self}: no permission to write there")

    def check_nothing_is_lost(self) -> None:
        """A live run replaces nothing, so it need only be sure that its path is no mistake."""
        for file in self.existing():
            if not (self.is_of_this_kind(file) if self.live else self.can_be_made_again(file) and _is_writable(file)):
                named = self if file == self.path else f"{self}: {file}"
                raise InputError(
                    f"{named} already exists, and is not known to be an output that can be made again;"
                    " give --overwrite to replace it"
                )

    def create(self) -> BinaryIO:
        """Open it empty. A live run's file is made read-only, which is how later runs know to keep it."""
        if self.is_stream:
            return self.path.open("ab")
        if self._is_kept_by_us():
            self.path.chmod(self.path.stat().st_mode | stat.S_IWUSR)
        file = self.path.open("wb")
        if self.live:
            # Some file systems have no permissions.
            with suppress(OSError):
                self.path.chmod(self.path.stat().st_mode & ~_WRITE_BITS)
        return file

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turns a failure, such as a full disk, into one line that names the file."""
        try:
            yield
        except OSError as error:
            raise SfgError(f"can't write {self.path}: {error.strerror or error}") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse if another run holds this path, and else hold it.

        The lock is on one byte of the folder, chosen by the name. So it needs no file, not even the output, and the
        system releases it however the process ends.
        """
        path = Path(os.path.realpath(self.path))
        if sys.platform != "linux" or self.is_stream or not os.access(path.parent, os.R_OK):
            yield
            return
        import fcntl  # Windows has none.

        byte = int.from_bytes(hashlib.sha256(os.fsencode(path.name)).digest()[:7], "big")
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            # A folder takes only shared locks, so take one and then ask whether anyone else has.
            with suppress(OSError):
                fcntl.fcntl(folder, fcntl.F_OFD_SETLK, _LOCK.pack(fcntl.F_RDLCK, 0, byte, 1, 0))
                other = fcntl.fcntl(folder, fcntl.F_OFD_GETLK, _LOCK.pack(fcntl.F_WRLCK, 0, byte, 1, 0))
                if _LOCK.unpack(other)[0] != fcntl.F_UNLCK:
                    raise InputError(f"{self}: another run is writing there; stop it, or name another path")
            yield
        finally:
            os.close(folder)

    def _is_kept_by_us(self) -> bool:
        """Whether it is read-only as `create` leaves a live run's."""
        read_only = self.path.is_file() and not _is_writable(self.path)
        return read_only and (not self.path.stat().st_size or self.is_of_this_kind(self.path))


def _is_writable(file: Path) -> bool:
    """By its mode, which holds back root too."""
    return bool(file.stat().st_mode & _WRITE_BITS)
