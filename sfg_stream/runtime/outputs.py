"""Checking, before anything runs, that the outputs can be written and would destroy no input and no recording."""

import mimetypes
import os
import re
import sys
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from sfg_stream.config import Config
from sfg_stream.errors import InputError
from sfg_stream.inputs.bag_files import bag_members, is_bag
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES
from sfg_stream.inputs.mcap_files import profile_of
from sfg_stream.recording.format import is_expendable

WRITERS = {"out": "writer", "overlay": "overlay", "record": "recorder"}
"""For each key of the config that names an output, the node that writes it."""
STANDARD_OUTPUT = "-"
_READ_FROM_FOLDERS = IMAGE_SUFFIXES | {".json", ".npy"}

_Identity = tuple[int, int]


def check_outputs(config: Config, config_file: Path | None = None, only: str | None = None) -> None:
    """With `only`, just that node's output: the others may be written on other hosts."""
    outputs = {
        f"--{key}": Path(getattr(config, key))
        for key, node in WRITERS.items()
        if getattr(config, key) and (only is None or only.endswith(node))
    }
    for key in ("overlay", "record"):
        if getattr(config, key) == STANDARD_OUTPUT:
            raise InputError(f"--{key} can't go to standard output; name a file")
    if config.out == STANDARD_OUTPUT and "--out" in outputs:
        del outputs["--out"]
        if sys.stdout is None:
            raise InputError("--out -: standard output is closed")
    if not outputs:
        return
    inputs = {identity: path for path in _inputs(config, config_file) if (identity := _identity(path))}
    for option, output in outputs.items():
        _check_writable(option, output)
        _check_read_back(option, output, inputs)
        for target in _at_risk(option, output, config):
            if source := inputs.get(_identity(target) or (0, 0)):
                raise InputError(f"{option} {output} would write over the input {source}")
            if not config.overwrite and _is_precious(option, target):
                raise InputError(f"{option} {output}: {target} already exists; give --overwrite to replace it")
    if "--out" in outputs and str(mimetypes.guess_type(outputs["--out"])[0]).startswith(("image/", "video/")):
        raise InputError(f"--out {config.out}: --out writes labels as JSON lines; for pictures, use --overlay")
    for (option, output), (other_option, other) in combinations(outputs.items(), 2):
        if (_identity(output) or os.path.realpath(output)) == (_identity(other) or os.path.realpath(other)):
            raise InputError(f"{option} and {other_option} are the same file")


def reserve_standard_output(config: Config) -> None:
    """If the labels go there, what plugins print goes to standard error."""
    if config.out == STANDARD_OUTPUT:
        sys.stdout = sys.stderr


def _inputs(config: Config, config_file: Path | None) -> Iterator[Path]:
    """Every path that the run may read. Any parameter of a plugin could be one, as a model's file is."""
    sources = config.sources.values()
    for name in (config_file, config.keys, *(name for s in sources for name in (s.uri, s.edges, s.ignore_mask))):
        if isinstance(name, str | Path):
            yield (path := Path(name))
            yield from (member for member in _listing(path) if member.suffix.lower() in _READ_FROM_FOLDERS)
            yield from bag_members(path) if os.path.isdir(path) else ()  # noqa: PTH112 (Path raises on a long URL)
    for section in (*sources, config.contours, *config.cues.values()):
        names = (value for value in section.parameters.values() if isinstance(value, str))
        yield from map(Path, filter(os.path.isfile, names))


def _check_writable(option: str, output: Path) -> None:
    folder = Path(os.path.realpath(output)).parent if output.is_symlink() else output.parent
    if not (output.exists() or folder.is_dir()):
        raise InputError(f"{option} {output}: the folder {folder} doesn't exist")
    if output.is_dir() and option != "--overlay":
        raise InputError(f"{option} {output} is a folder; name a file")
    if output.exists() and not output.is_file() and option == "--record":
        raise InputError(f"{option} {output} is a device or a pipe; name a file")
    if not os.access(output if output.exists() else folder, os.W_OK):
        raise InputError(f"{option} {output}: no permission to write there")


def _check_read_back(option: str, output: Path, inputs: dict[_Identity, Path]) -> None:
    """A new file in an input folder would be taken for input, in this run or the next."""
    target = Path(os.path.realpath(output))
    folder = inputs.get(_identity(target.parent) or (0, 0))
    if folder and target.suffix.lower() in _READ_FROM_FOLDERS:
        raise InputError(f"{option} {output} would write into the input {folder}")


def _at_risk(option: str, output: Path, config: Config) -> Iterator[Path]:
    """The output, and what exists under the names that `Graph.output_path` and the overlay derive from it."""
    endings = ""
    if option == "--overlay" and len(config.sources) > 1:
        endings += f"(-({'|'.join(config.sources)}))?"
    if "process" in (config.placement, *(node.placement for node in config.nodes.values())):
        endings += r"(-restart\d+)?"
    if output.suffix.lower() in IMAGE_SUFFIXES:
        endings += r"(-\d{6,})?"
    derived = re.compile(re.escape(output.stem) + endings + re.escape(output.suffix))
    siblings = [path for path in _listing(output.parent) if derived.fullmatch(path.name)] if endings else []
    for target in (output, *siblings):
        yield target
        yield from (member for member in _listing(target) if member.suffix.lower() in IMAGE_SUFFIXES)


def _is_precious(option: str, target: Path) -> bool:
    """Labels and overlays can be made again, so they are replaced without asking. Recordings and bags can't."""
    if not target.is_file() or is_expendable(target):
        return False
    return option == "--record" or profile_of(target) is not None or is_bag(target)


def _identity(path: Path) -> _Identity | None:
    """The same for every name and link of a file. None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _listing(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (OSError, ValueError):
        return []
