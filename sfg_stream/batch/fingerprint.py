"""Telling whether an earlier result would come out the same today."""

import hashlib
import os
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

import msgspec

from sfg_stream.config import Config, SourceConfig, registry
from sfg_stream.config.effective import LABEL_SECTIONS
from sfg_stream.inputs.depth.calibration_files import calibration_files


def of_settings(config: Config) -> str:
    """Covers the keys that shape labels, any file that one of them names, and the versions of the plugins."""
    sections = {section: getattr(config, section) for section in ("sources", *LABEL_SECTIONS)}
    tree = msgspec.to_builtins(sections, enc_hook=str, str_keys=True)
    files = {text: of_input(Path(text)) for text in _texts(tree) if os.path.exists(text)}  # noqa: PTH110 (any text)
    claims = (entries for kind in get_args(registry.Kind) for entries in registry.installed(kind).values())
    packages = {registry.package_of(entry) for entries in claims for entry in entries}
    return _digest([tree, files, {name: version(name) for name in packages}])


def of_companions(source: SourceConfig) -> str:
    """Covers one input's objects, depth, right view and calibration. Topics are part of the input itself."""
    paths = [Path(name) for name in (source.objects, source.depth, source.right) if name]
    paths += calibration_files(Path(source.calibration)) if source.calibration else []
    return "".join(of_input(path) for path in paths if os.path.exists(path))  # noqa: PTH110 (any text)


def of_input(path: Path) -> str:
    """From sizes and times, since reading an archive again could take hours. A copy over a file moves its ctime."""
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    states = ((os.fsencode(file.name), file.stat()) for file in files)
    return _digest([(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()
