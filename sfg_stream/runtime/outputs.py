"""Checking, before anything runs, that the outputs can be written and would destroy no input."""

import os
from itertools import combinations
from pathlib import Path

from sfg_stream.config import Config
from sfg_stream.errors import InputError
from sfg_stream.inputs.pixels import IMAGE_SUFFIXES

_WRITERS = {"out": "writer", "overlay": "overlay", "record": "recorder"}


def check_outputs(config: Config, config_file: Path | None = None, only: str | None = None) -> None:
    """With `only`, just that node's output: the others may be written on other hosts."""
    outputs = {
        f"--{key}": Path(getattr(config, key))
        for key, node in _WRITERS.items()
        if getattr(config, key) and (only is None or only.endswith(node))
    }
    paths = [path for source in config.sources.values() for path in (source.uri, source.edges, source.ignore_mask)]
    inputs = [Path(str(path)) for path in (*paths, config_file) if path is not None]
    for option, output in outputs.items():
        for source in inputs:
            if _same(output, source) or (_same(output.parent, source) and _is_read_from_folders(output)):
                raise InputError(f"{option} {output} would write over the input {source}")
        if not output.parent.is_dir():
            raise InputError(f"{option} {output}: the folder {output.parent} doesn't exist")
        if output.is_dir() and option != "--overlay":
            raise InputError(f"{option} {output} is a folder; name a file")
        if not os.access(output if output.exists() else output.parent, os.W_OK):
            raise InputError(f"{option} {output}: no permission to write there")
    for (option, output), (other_option, other) in combinations(outputs.items(), 2):
        if _same(output, other):
            raise InputError(f"{option} and {other_option} are the same file")


def _same(first: Path, second: Path) -> bool:
    if os.path.exists(first) and os.path.exists(second):  # noqa: PTH110 (Path.exists raises on a long URL)
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_read_from_folders(path: Path) -> bool:
    return path.suffix.lower() in {*IMAGE_SUFFIXES, ".json"}
