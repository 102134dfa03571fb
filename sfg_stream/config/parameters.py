"""Checking what users write against types: a config's sections, and the signatures of plugins."""

import dataclasses
import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, get_type_hints

import msgspec

from sfg_stream.config.yaml_text import SpeltNumber
from sfg_stream.errors import InputError
from sfg_stream.text.wording import suggest

T = TypeVar("T", bound=msgspec.Struct)


def refuse_unknown(given: Iterable[object], known: Iterable[str], where: str) -> None:
    known = list(known)
    for key in given:
        if key not in known:
            raise InputError(f"unknown key '{_join(where, str(key))}'; {suggest(str(key), known)}")


def convert(keys: Mapping[str, Any], kind: type[T], where: str) -> T:
    """`keys` as `kind`, or an InputError that gives the key's path below `where`."""
    refuse_unknown(keys, kind.__struct_fields__, where)
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    try:
        return msgspec.convert({key: _fitted(value, types[key]) for key, value in keys.items()}, kind, strict=False)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `")
        key = _join(where, re.sub(r"^(key` in `)?\$\.?|`$", "", path))
        raise InputError(f"bad value for '{key}': {cause[0].lower()}{cause[1:]}") from None


def _fitted(value: Any, kind: Any) -> Any:
    """A number stays a number, unless only text will do, as for a folder named 2024."""
    numbers = _with_numbers(value, lambda number: float(number) if isinstance(number, SpeltNumber) else number)
    for reading in (numbers, _with_numbers(value, str)):
        with suppress(msgspec.ValidationError):
            msgspec.convert(reading, kind, strict=False)
            return reading
    return numbers


def _with_numbers(value: Any, change: Callable[[float], Any]) -> Any:
    if isinstance(value, dict):
        return {_with_numbers(key, change): _with_numbers(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_numbers(inner, change) for inner in value]
    return change(value) if type(value) in (int, float, SpeltNumber) else value


def check_parameters(plugin: type, given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The keyword arguments for `plugin`, validated against its annotations and with its defaults filled in."""
    checked = msgspec.structs.asdict(convert(given, _parameters_of(plugin), where))
    for key in given:
        if isinstance(checked[key], float) and not math.isfinite(checked[key]):
            raise InputError(f"bad value for '{_join(where, key)}': expected a finite number")
    return checked


def parameter_names(plugin: type) -> tuple[str, ...]:
    return _parameters_of(plugin).__struct_fields__


@cache
def _parameters_of(plugin: type) -> type[msgspec.Struct]:
    """A plugin's parameters are those arguments of its constructor that can be given by name.

    One without an annotation has its default's type.
    """
    hints = get_type_hints(plugin.__init__, include_extras=True)  # type: ignore[misc]
    factories = {field.name: field.default_factory for field in getattr(plugin, "__dataclass_fields__", {}).values()}
    fields: list[Any] = []
    for name, argument in inspect.signature(plugin).parameters.items():
        if argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
            continue
        if argument.default is argument.empty:
            fields.append((name, hints.get(name, Any)))
            continue
        # msgspec takes a list or a dict as a default only from a factory.
        factory = factories.get(name, dataclasses.MISSING)
        default: Any = (lambda value=argument.default: value) if factory is dataclasses.MISSING else factory
        kind = hints[name] if name in hints else Any if default() is None else type(default())
        fields.append((name, kind, msgspec.field(default_factory=default)))
    return msgspec.defstruct(plugin.__name__, fields, kw_only=True)


def _join(where: str, key: str) -> str:
    return ".".join(filter(None, (where, key)))
