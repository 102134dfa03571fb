"""Laying a preset, a file and single keys over each other, and checking the result."""

import os
import re
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from sfg_stream.config import registry, schema
from sfg_stream.config.parameters import convert, refuse_unknown
from sfg_stream.config.yaml_text import NUMBER, parse_yaml, read_yaml
from sfg_stream.errors import InputError
from sfg_stream.text.wording import suggest

PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = ("paper", "classic", "default", "accurate")
DEFAULT_SOURCE = "camera"
_PATH_KEYS = (
    "uri",
    "edges",
    "objects",
    "ignore_mask",
    "depth",
    "right",
    "calibration",
    "out",
    "overlay",
    "record",
    "keys",
)

S = TypeVar("S", bound=schema.Section)


def load_config(
    base: Path | str | Mapping[str, Any] | None = None, settings: Mapping[str, Any] | None = None
) -> schema.Config:
    """`base` is a YAML file or its content. `settings` has dotted keys, as in `{"sampler.spacing": 4}`."""
    given = _mapping(read_yaml(Path(base)), str(base)) if isinstance(base, Path | str) else dict(base or {})
    if "source" in given:
        given["source"] = _source_keys(given["source"], "source")
    keys: dict[str, Any] = reduce(_merge, (_nest(key, value) for key, value in (settings or {}).items()), {})
    for layer in (given, keys):
        if isinstance(layer.get("regions"), bool):
            layer["regions"] = {"enabled": layer["regions"]}
    preset = keys.get("preset") or given.get("preset") or "default"
    if preset not in PRESETS:
        raise InputError(f"unknown preset '{preset}'; {suggest(str(preset), PRESETS)}")
    tree: dict[str, Any] = reduce(_merge, (_beneath(_preset(preset), given, keys), given, keys, {"preset": preset}))
    refuse_unknown(tree, (*schema.Config.__struct_fields__, "source"), "")
    _refuse_misspelt_switches(tree, given)
    tree["sources"] = _sources(tree, keys)
    tree.pop("source", None)
    tree["contours"] = _section(tree.get("contours"), schema.ContoursConfig, "contours")
    tree["sampler"] = _section(tree.get("sampler"), schema.SamplerConfig, "sampler")
    tree["aggregator"] = _section(tree.get("aggregator"), schema.AggregatorConfig, "aggregator")
    tree["regions"] = _section(tree.get("regions"), schema.RegionsConfig, "regions")
    if any(source.objects for source in tree["sources"].values()):
        tree["regions"] = replace(tree["regions"], enabled=True)
    tree["cues"] = _named_sections(tree.get("cues"), schema.CueConfig, "cues")
    # A node that is switched off stays in the config, since a key such as `out` would otherwise start it.
    nodes = _mapping(tree.get("nodes"), "nodes")
    nodes |= {name: {"enabled": False} for name, entry in nodes.items() if entry is False}
    tree["nodes"] = _named_sections(nodes, schema.NodeConfig, "nodes")
    return convert(_with_plain_paths(tree), schema.Config, "")


def _preset(name: str) -> dict[str, Any]:
    """One that names another preset is laid over that one."""
    keys = _mapping(read_yaml(PRESET_FOLDER / f"{name}.yaml"), name)
    return _merge(_preset(keys["preset"]), keys) if "preset" in keys else keys


def _beneath(preset: dict[str, Any], *layers: dict[str, Any]) -> dict[str, Any]:
    """The preset, less its values for a cue's parameters that the user gives to the detector of the same name."""
    shared = preset["cues"].get(preset.get("contours", {}).get("detector"), {})
    for layer in layers:
        contours = _mapping(layer.get("contours"), "contours")
        for key in (*contours, *_mapping(contours.get("parameters"), "contours.parameters")):
            shared.pop(key, None)
    return preset


def parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes KEY=VALUE, not '{text}'")
    # Anything but a word, a number, a list or a mapping is plain text: in a path, # starts no comment.
    is_yaml = re.fullmatch(rf"\w*|{NUMBER}|[\[{{].*[\]}}]", value.strip())
    return key.strip(), parse_yaml(value, f"--set {key}") if is_yaml else value


def _refuse_misspelt_switches(tree: dict[str, Any], given: dict[str, Any]) -> None:
    """What is switched off is never looked up later, so a slip in its name would leave the real one on in silence."""
    nodes, stated = list(_mapping(given.get("nodes"), "nodes")), _mapping(given.get("sources"), "sources")
    sources = [name for name, entry in _mapping(tree.get("sources"), "sources").items() if entry or name in stated]
    for section in ("cues", "nodes", "sources"):
        if off := [name for name, entry in _mapping(tree.get(section), section).items() if entry is False]:
            known = sources if section == "sources" else list(registry.installed(section.removesuffix("s")))
            if section == "nodes":
                known += [*nodes, *(f"{source}_{name}" for source in sources for name in (*known, *nodes))]
            if known:
                refuse_unknown(off, map(str, known), section)


def _sources(tree: dict[str, Any], keys: dict[str, Any]) -> dict[str, schema.SourceConfig]:
    """`source` holds what all sources share. Given as a single key, it also overrides what the file says of each."""
    shared = _mapping(tree.get("source"), "source")
    named = _mapping(tree.get("sources"), "sources")
    if not named:
        return {DEFAULT_SOURCE: _section(shared, schema.SourceConfig, "source")}
    overrides = _mapping(keys.get("source"), "source")
    if len(named) > 1 and "uri" in overrides:
        raise InputError(f"the config names {len(named)} sources, so leave SOURCE out of the command")
    merged = {
        name: own if own is False else shared | _source_keys(own, f"sources.{name}") | overrides
        for name, own in named.items()
    }
    return _named_sections(merged, schema.SourceConfig, "sources")


def _source_keys(value: Any, where: str) -> dict[str, Any]:
    is_uri = isinstance(value, str | int | float) and not isinstance(value, bool)
    return {"uri": value} if is_uri else _mapping(value, where)


def _named_sections(value: Any, kind: type[S], where: str) -> dict[str, S]:
    """`false` switches an entry off, and `true` switches it on with its defaults."""
    return {
        name: _section(None if entry is True else entry, kind, f"{where}.{name}")
        for name, entry in _mapping(value, where).items()
        if entry is not False
    }


def _section(value: Any, kind: type[S], where: str) -> S:
    keys = _with_plain_paths(_mapping(value, where))
    if not issubclass(kind, schema.PluginSection):
        return convert(keys, kind, where)
    # The parameters stay as they were written, until the plugin is loaded and their types are known.
    parameters = _mapping(keys.pop("parameters", None), f"{where}.parameters")
    parameters |= {key: keys.pop(key) for key in list(keys) if key not in kind.__struct_fields__}
    return replace(convert(keys, kind, where), parameters=parameters)


def _with_plain_paths(keys: dict[str, Any]) -> dict[str, Any]:
    """Paths as text, with ~ expanded as a shell would."""
    paths = {key: keys[key] for key in _PATH_KEYS if isinstance(keys.get(key), str | Path)}
    return keys | {key: os.path.expanduser(path) for key, path in paths.items()}  # noqa: PTH111 (Path would mangle a URL)


def _mapping(value: Any, where: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"'{where}' should hold keys and values, not a {type(value).__name__}")
    return {str(key): inner for key, inner in (value or {}).items()}


def _nest(key: str, value: Any) -> dict[str, Any]:
    first, dot, rest = key.partition(".")
    return {first: _nest(rest, value) if dot else value}


def _merge(under: Any, over: Any) -> Any:
    """A section that is left empty, or is just `true`, keeps what lies under it."""
    if isinstance(under, dict) and (over is None or over is True):
        return under
    if not (isinstance(under, dict) and isinstance(over, Mapping)):
        return over
    # In a file, the source `2` is a number, and in a dotted key it is text.
    known = {str(key): key for key in under}
    over = {known.get(key, key): value for key, value in over.items()}
    return under | {key: _merge(under.get(key), value) for key, value in over.items()}
