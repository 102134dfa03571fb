"""A run's config as it is recorded: complete, in the form that users write, and without secrets."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from sfg_stream.config import Config, load_config, registry
from sfg_stream.config.parameters import check_parameters
from sfg_stream.config.plugins import with_shared_parameters
from sfg_stream.config.schema import PluginSection
from sfg_stream.text.redaction import HIDDEN, redact

LABEL_SECTIONS = ("contours", "sampler", "cues", "aggregator", "regions")
"""Given the same frames, these alone decide the labels."""

_SECRET_KEY = re.compile(r"(^|_)(pass(word|wd|phrase)|token|secret|(api|access)_?key)s?$", re.IGNORECASE)


def effective_config(config: Config, nodes: Mapping[str, Any]) -> dict[str, Any]:
    """With every plugin's defaults filled in. `nodes` has the settings of each node that runs."""
    sources = {
        name: _flat(source, "source", str(source.kind), f"sources.{name}") for name, source in config.sources.items()
    }
    return _plain(config) | {"sources": sources, "nodes": _plain(nodes)} | label_settings(config)


def label_settings(config: Config) -> dict[str, Any]:
    """The label sections of the effective config. The preset's cues that are switched off are there as `false`."""
    config = with_shared_parameters(config)
    off = dict.fromkeys(load_config(settings={"preset": config.preset}).cues, False)
    return {section: _plain(getattr(config, section)) for section in LABEL_SECTIONS} | {
        "contours": _flat(config.contours, "detector", config.contours.detector, "contours"),
        "cues": off | {name: _flat(cue, "cue", name, f"cues.{name}") for name, cue in config.cues.items()},
    }


def differences(first: Any, second: Any, key: str = "") -> Iterator[str]:
    """The dotted keys at which two configs differ."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        for name in {**first, **second}:
            yield from differences(first.get(name, False), second.get(name, False), f"{key}.{name}".lstrip("."))
    elif first != second:
        yield key


def _flat(section: PluginSection, kind: registry.Kind, name: str, where: str) -> dict[str, Any]:
    own = _plain(section)
    del own["parameters"]
    plugin = registry.load(kind, name)
    # A plugin may add what its parameters alone don't tell, such as the fingerprint of a file that one of them names.
    complete = getattr(plugin, "as_recorded", dict)
    return own | _plain(complete(check_parameters(plugin, section.parameters, where)))


def _plain(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(_redacted(msgspec.to_builtins(value, enc_hook=str, str_keys=True))))


def _redacted(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _redacted(inner, name) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(inner, key) for inner in value]
    if value and _SECRET_KEY.search(key):
        return HIDDEN
    # A path need not be valid UTF-8.
    return redact(os.fsencode(value).decode(errors="replace")) if isinstance(value, str) else value
