"""The formats by their suffix, and how a file that we wrote in each one starts. None of their libraries loads here."""

import re
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import BinaryIO, Protocol

from sfg_stream.errors import InputError, describe
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels

# Later releases must know this too.
MARK = "sfg-stream-export"


class Writer(Protocol):
    def add(self, labels: Labels, frame: Frame | None = None) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Format:
    name: str
    magic: bytes

    @property
    def signature(self) -> re.Pattern[bytes]:
        return re.compile(re.escape(self.magic) + b".{0,256}" + MARK.encode(), re.DOTALL)

    def load(self) -> ModuleType:
        try:
            return import_module(f"{__package__}.{self.name.lower()}")
        except ImportError as error:
            raise InputError(
                f"{self.name} needs the extra 'export' ({describe(error)}): in a clone, pip install '.[export]'"
            ) from None

    def writer(self, file: BinaryIO) -> Writer:
        return self.load().FileWriter(file)


PARQUET = Format("Parquet", b"PAR1")
FOXGLOVE = Format("Foxglove", b"\x89MCAP0\r\n")
RERUN = Format("Rerun", b"RRF")
COCO = Format("COCO", b'{"info":')
BY_SUFFIX = {".parquet": PARQUET, ".mcap": FOXGLOVE, ".rrd": RERUN, ".json": COCO}
