"""Building the plugins that a config's sections name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from sfg_stream.config import registry
from sfg_stream.config.parameters import check_parameters, parameter_names, refuse_unknown
from sfg_stream.config.schema import Config, PluginSection


def prepare(kind: registry.Kind, name: str, section: PluginSection, where: str) -> Callable[..., Any]:
    """The plugin's constructor, with the section's parameters checked and bound."""
    plugin = registry.load(kind, name)
    own_keys = set(section.__struct_fields__) - {"parameters"}
    refuse_unknown(section.parameters, own_keys.union(parameter_names(plugin)), where)
    return partial(plugin, **check_parameters(plugin, section.parameters, where))


def prepare_detector(config: Config) -> Callable[..., Any]:
    return prepare("detector", config.contours.detector, with_shared_parameters(config).contours, "contours")


def prepare_cues(config: Config) -> dict[str, Callable[..., Any]]:
    cues = with_shared_parameters(config).cues
    return {name: prepare("cue", name, section, f"cues.{name}") for name, section in cues.items()}


def with_shared_parameters(config: Config) -> Config:
    """A detector and a cue of one name are two uses of one thing, so a parameter given to only one goes to both."""
    name, contours = config.contours.detector, config.contours
    if (cue := config.cues.get(name)) is None:
        return config
    common = set(parameter_names(registry.load("detector", name))) & set(parameter_names(registry.load("cue", name)))
    shared = {key: value for key, value in (contours.parameters | cue.parameters).items() if key in common}
    return replace(
        config,
        contours=replace(contours, parameters=shared | contours.parameters),
        cues=config.cues | {name: replace(cue, parameters=shared | cue.parameters)},
    )
