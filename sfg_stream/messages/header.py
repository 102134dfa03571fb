"""What identifies a frame. It travels with everything computed from that frame."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

NANOSECONDS = 10**9


@dataclass(frozen=True, order=True)
class Stamp:
    """A time, split in two as in ROS because JavaScript can't hold nanoseconds in one number."""

    sec: int
    nanosec: Annotated[int, Meta(ge=0, lt=NANOSECONDS)]

    @staticmethod
    def from_nanoseconds(nanoseconds: int) -> "Stamp":
        return Stamp(*divmod(int(nanoseconds), NANOSECONDS))

    @staticmethod
    def from_seconds(seconds: float) -> "Stamp":
        return Stamp.from_nanoseconds(round(float(seconds) * NANOSECONDS))

    @property
    def nanoseconds(self) -> int:
        return self.sec * NANOSECONDS + self.nanosec

    @property
    def seconds(self) -> float:
        return self.nanoseconds / NANOSECONDS


@dataclass(frozen=True, eq=False, kw_only=True)
class Header:
    source: str
    frame_id: str = ""
    seq: int
    name: str = ""
    stamp: Stamp
    width: Annotated[int, Meta(ge=1)]
    height: Annotated[int, Meta(ge=1)]
    reset: bool = False
    """Nothing from earlier frames bears on this one."""
    shed: Annotated[int, Meta(ge=0, le=2)] = 0
    """How much work was left out to keep up with a live source; 0 is none."""

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height
