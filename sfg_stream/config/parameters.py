"""Checking what users write against types: a config's sections, and the signatures of plugins."""

import inspect
import math
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeVar, get_type_hints

import msgspec

from sfg_stream.errors import InputError
from sfg_stream.text.wording import suggest

T = TypeVar("T")


def refuse_unknown(given: Iterable[object], known: Iterable[str], where: str) -> None:
    known = list(known)
    for key in given:
        if key not in known:
            raise InputError(f"unknown key '{_join(where, str(key))}'; {suggest(str(key), known)}")


def convert(value: Any, kind: type[T], where: str) -> T:
    """`value` as `kind`, or an InputError that gives the key's path below `where`."""
    if isinstance(value, Mapping) and issubclass(kind, msgspec.Struct):
        refuse_unknown(value, kind.__struct_fields__, where)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `")
        key = _join(where, re.sub(r"^(key` in `)?\$\.?|`$", "", path))
        raise InputError(f"bad value for '{key}': {cause[0].lower()}{cause[1:]}") from None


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
    fields: list[Any] = [
        (name, hints.get(name, Any))
        if argument.default is argument.empty
        else (name, hints.get(name, Any if argument.default is None else type(argument.default)), argument.default)
        for name, argument in inspect.signature(plugin).parameters.items()
        if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
    ]
    return msgspec.defstruct(plugin.__name__, fields, kw_only=True)


def _join(where: str, key: str) -> str:
    return ".".join(filter(None, (where, key)))
