"""Building the plugins that a config's sections name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sfg_stream import registry
from sfg_stream.config.schema import Config, PluginSection
from sfg_stream.parameters import check_parameters, parameter_names, refuse_unknown


def prepare(kind: registry.Kind, name: str, section: PluginSection, where: str) -> Callable[..., Any]:
    """The plugin's constructor, with the section's parameters checked and bound."""
    plugin = registry.load(kind, name)
    own_keys = set(section.__struct_fields__) - {"parameters"}
    refuse_unknown(section.parameters, own_keys.union(parameter_names(plugin)), where)
    return partial(plugin, **check_parameters(plugin, section.parameters, where))


def prepare_detector(config: Config) -> Callable[..., Any]:
    return prepare("detector", config.contours.detector, config.contours, "contours")


def prepare_cues(config: Config) -> dict[str, Callable[..., Any]]:
    return {name: prepare("cue", name, section, f"cues.{name}") for name, section in config.cues.items()}
