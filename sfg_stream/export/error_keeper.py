"""A file that keeps its first error until asked. On a full disk, Foxglove's library only logs, and Rerun's hangs."""

from typing import BinaryIO


class ErrorKeeper:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0
        self.error: OSError | None = None

    def write(self, data: bytes | bytearray) -> int:
        try:
            self._file.write(data)
        except OSError as error:
            self.error = self.error or error
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._position

    def flush(self) -> None:
        pass

    def check(self) -> None:
        if self.error:
            raise self.error
