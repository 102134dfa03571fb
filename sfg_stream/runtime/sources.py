"""Choosing the source plugin for a URI."""

import logging

from sfg_stream import registry
from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError

log = logging.getLogger(__name__)


def kind_of(name: str, source: SourceConfig) -> str:
    if source.uri is None:
        raise InputError(f"nothing to read for the source '{name}': give a SOURCE, or a uri in the config")
    if source.kind is not None:
        return source.kind
    candidates = []
    for kind in registry.installed("source"):
        try:
            plugin = registry.load("source", kind)
        except InputError as error:
            log.warning("%s", error)
            continue
        if plugin.accepts(str(source.uri)):
            candidates.append((plugin.priority, kind))
    if not candidates:
        raise InputError(f"no source plugin reads {str(source.uri).partition('://')[0]}:// addresses")
    return max(candidates)[1]
