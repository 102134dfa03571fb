"""The text of `sfg plugins`."""

import inspect
import json
from collections.abc import Iterator
from importlib.metadata import EntryPoint
from typing import Any, get_args, get_type_hints

from msgspec import inspect as types

from sfg_stream.config import registry
from sfg_stream.config.parameters import parameter_names
from sfg_stream.errors import InputError, describe

_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_TYPE_WORDS = {"Str": "text", "Bool": "true or false", "Int": "whole number", "Float": "number", "None": "null"}


def describe_plugins() -> Iterator[str]:
    for kind in get_args(registry.Kind):
        yield f"{kind}s"
        for name, claims in registry.installed(kind).items():
            for entry in claims:
                try:
                    summary, *parameters = _describe(kind, entry)
                except Exception as error:
                    summary, parameters = f"UNUSABLE: {describe(error)}", []
                yield f"  {name} ({registry.package_of(entry)}): {summary}"
                yield from (f"      {parameter}" for parameter in parameters)


def _describe(kind: registry.Kind, entry: EntryPoint) -> list[str]:
    """The plugin's one-line description, then a line for each parameter."""
    if registry.chosen(kind, entry.name) is not entry:
        raise InputError("a built-in plugin has this name")
    plugin = registry.load(kind, entry.name)
    if kind == "source":
        registry.accepts(entry.name, "example.mp4")
    docstring = inspect.cleandoc(plugin.__doc__ or inspect.getmodule(plugin).__doc__ or "")
    hints, arguments = get_type_hints(plugin.__init__, include_extras=True), inspect.signature(plugin).parameters
    lines = [docstring.partition("\n")[0]]
    for name in parameter_names(plugin):
        default = arguments[name].default
        setting = f"{name} (required)" if default is inspect.Parameter.empty else f"{name} = {_as_typed(default)}"
        lines.append(f"{setting:<32} {_describe_type(types.type_info(hints.get(name, Any)))}")
    return lines


def _describe_type(info: types.Type) -> str:
    if isinstance(info, types.Metadata):
        description = (info.extra_json_schema or {}).get("description")
        return _describe_type(info.type) + (f": {description}" if description else "")
    if isinstance(info, types.LiteralType):
        return " or ".join(map(str, info.values))
    if isinstance(info, types.UnionType):
        return " or ".join(map(_describe_type, info.types))
    if isinstance(info, types.TupleType):
        return f"[{', '.join(map(_describe_type, info.item_types))}]"
    name = type(info).__name__.removesuffix("Type")
    bounds = [f"{sign} {limit:g}" for key, sign in _BOUNDS.items() if (limit := getattr(info, key, None)) is not None]
    return f"{_TYPE_WORDS.get(name, name.lower())} {' and '.join(bounds)}".strip()


def _as_typed(value: Any) -> str:
    """As it would be written in a config."""
    return json.dumps(value, default=str, ensure_ascii=False)
