"""Finding sources, detectors, cues and nodes by entry point. The built-in ones have no other way in."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from sfg_stream.errors import InputError, describe
from sfg_stream.parameters import suggest

Kind = Literal["source", "detector", "cue", "node"]


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"sfg_stream.{kind}s")}


def load(kind: Kind, name: str) -> Any:
    if name not in installed(kind):
        raise InputError(f"unknown {kind} '{name}'; {suggest(name, installed(kind))}")
    try:
        return installed(kind)[name].load()
    except Exception as error:
        raise InputError(f"the {kind} plugin '{name}' is broken: {describe(error)}") from error
