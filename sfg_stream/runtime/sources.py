"""Choosing the source plugin for a URI, and reading from it."""

from collections.abc import Iterator
from copy import deepcopy

from sfg_stream.config import SourceConfig, registry
from sfg_stream.errors import InputError
from sfg_stream.plugin import Capture, Source, Unreadable


def kind_of(name: str, source: SourceConfig) -> str:
    if source.uri is None:
        raise InputError(f"nothing to read for the source '{name}': give a SOURCE, or a uri in the config")
    kind = source.kind or registry.source_for(str(source.uri))
    if kind is None:
        raise InputError(f"no source plugin reads {str(source.uri).partition('://')[0]}:// addresses")
    return kind


def captures_of(source: Source) -> Iterator[Capture | Unreadable | None]:
    """The source's frames, safe to keep: several are under way at once, and it may read each into the same buffer."""
    return source.frames() if source.gives_away else map(deepcopy, source.frames())
