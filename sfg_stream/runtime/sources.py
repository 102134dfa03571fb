"""Choosing the source plugin for a URI."""

from sfg_stream import registry
from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError


def kind_of(name: str, source: SourceConfig) -> str:
    if source.uri is None:
        raise InputError(f"nothing to read for the source '{name}': give a SOURCE, or a uri in the config")
    kind = source.kind or registry.source_for(str(source.uri))
    if kind is None:
        raise InputError(f"no source plugin reads {str(source.uri).partition('://')[0]}:// addresses")
    return kind
