"""Finding sources, detectors, cues and nodes by entry point. The built-in ones have no other way in."""

import logging
from collections import defaultdict
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from sfg_stream.config.parameters import parameter_names
from sfg_stream.errors import InputError, describe
from sfg_stream.text.wording import suggest

log = logging.getLogger(__name__)

Kind = Literal["source", "detector", "cue", "node"]

_OWN_PACKAGE = "sfg-stream"
_REQUIRED: dict[Kind, tuple[str, ...]] = {
    "source": ("accepts", "frames", "close", "live", "priority"),
    "detector": ("__call__",),
    "cue": ("__call__",),
    "node": ("run", "inputs", "outputs", "per_source"),
}


@cache
def installed(kind: Kind) -> dict[str, list[EntryPoint]]:
    """By name, every package's claim to it."""
    claims = defaultdict(list)
    for entry in sorted(entry_points(group=f"sfg_stream.{kind}s"), key=lambda entry: (entry.name, package_of(entry))):
        claims[entry.name].append(entry)
    return dict(claims)


def package_of(entry: EntryPoint) -> str:
    return _package_name(entry.dist)


def chosen(kind: Kind, name: str) -> EntryPoint:
    """A built-in plugin keeps its name. Between other packages there is no telling which was meant."""
    if name not in installed(kind):
        raise InputError(f"unknown {kind} '{name}'; {suggest(name, installed(kind))}")
    claims = installed(kind)[name]
    first, *rivals = [entry for entry in claims if package_of(entry) == _OWN_PACKAGE] or claims
    if rivals:
        raise InputError(f"the {kind} '{name}' is claimed by {' and '.join(map(package_of, claims))}; uninstall one")
    return first


def load(kind: Kind, name: str) -> Any:
    entry = chosen(kind, name)
    try:
        plugin = entry.load()
        _check_form(kind, plugin)
    except (Exception, SystemExit) as error:
        raise _broken(kind, name, describe(error)) from error
    return plugin


def accepts(name: str, uri: str) -> bool:
    """Whether that source plugin reads `uri`. Raises InputError if the plugin is broken."""
    plugin = load("source", name)
    try:
        return bool(plugin.accepts(uri))
    except (Exception, SystemExit) as error:
        raise _broken("source", name, f"its accepts() raised {describe(error)}") from error


def source_for(uri: str) -> str | None:
    """The name of the source plugin with the best claim to `uri`. Broken ones are reported and passed over."""
    candidates = []
    for name in installed("source"):
        try:
            if accepts(name, uri):
                candidates.append((load("source", name).priority, name))
        except InputError as error:
            _warn_once(str(error))
    return max(candidates)[1] if candidates else None


@cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)


@cache
def _package_name(distribution: Any) -> str:
    # Each look at the name would read and parse the package's metadata again.
    return str(distribution.name)


def _check_form(kind: Kind, plugin: Any) -> None:
    if not isinstance(plugin, type):
        raise InputError("its entry point should name a class")
    if missing := set(_REQUIRED[kind]) - set(dir(plugin)):
        raise InputError(f"a {kind} needs {', '.join(sorted(missing))}")
    if kind == "source" and not isinstance(getattr(plugin, "priority", None), int | float):
        raise InputError("its priority should be a number")
    parameter_names(plugin)


def _broken(kind: Kind, name: str, cause: str) -> InputError:
    return InputError(f"the {kind} plugin '{name}' of {package_of(chosen(kind, name))} is broken: {cause}")
