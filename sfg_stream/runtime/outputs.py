"""Making sure, before anything runs, that the outputs can be written and that writing them loses nothing."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path

from sfg_stream.config import Config
from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.reader import SUFFIXES
from sfg_stream.inputs.bag_files import bag_members
from sfg_stream.inputs.depth.calibration_files import calibration_files
from sfg_stream.outputs.files import Output
from sfg_stream.runtime.graph import Graph
from sfg_stream.runtime.output_node import declared_files, files_to_write

STANDARD_OUTPUT = "-"

_Identity = tuple[int, int]


@contextmanager
def claim_outputs(config: Config, config_file: Path | None = None, only: str | None = None) -> Iterator[list[Path]]:
    """Check the files of the nodes that this command starts, and keep other runs off them. Gives their paths.

    With `only`, that is the one node. The others may write on other hosts.
    """
    graph = Graph(config, launched_whole=only is None)
    nodes = [node for node in graph.nodes.values() if (node.name == only if only else node.placement != "external")]
    declared = [output for node in nodes for output in declared_files(graph, node)]
    for output, other in combinations((output for output in declared if output.path != Path(os.devnull)), 2):
        if _place(output.path) == _place(other.path):
            raise InputError(f"{output} and {other} are the same file")
    with claim_files(declared, _inputs(graph, config_file) if declared else (), config.overwrite):
        written = [output for node in nodes for output in files_to_write(graph, node)]
        with claim_files([output for output in written if output not in declared], (), overwrite=True):
            yield [output.path for output in written]


@contextmanager
def claim_files(outputs: Iterable[Output], inputs: Iterable[Path], overwrite: bool) -> Iterator[None]:
    """Refuse unless these can be written and nothing is lost by it, and keep other runs off them."""
    read = {identity: path for path in inputs if (identity := _identity(path))}
    with ExitStack() as locks:
        try:
            for output in outputs:
                _check_inputs_are_safe(output, read)
                output.check_writable()
                locks.enter_context(output.locked())
                if not overwrite:
                    output.check_nothing_is_lost()
        except OSError as error:
            raise InputError(f"can't use {error.filename} as an output: {error.strerror}") from None
        yield


def reserve_standard_output(config: Config) -> None:
    """If the labels go there, what plugins print goes to standard error."""
    if config.out == STANDARD_OUTPUT:
        sys.stdout = sys.stderr


def _inputs(graph: Graph, config_file: Path | None) -> Iterator[Path]:
    """Every path that the run may read. Any parameter of a plugin could be one, as a model's file is."""
    config, sources = graph.config, graph.config.sources.values()
    read = [name for s in sources for name in (s.uri, s.edges, s.objects, s.ignore_mask, s.depth, s.right)]
    calibrations = [file for s in sources if s.calibration for file in calibration_files(Path(s.calibration))]
    for name in (config_file, config.keys, *read, *calibrations):
        if isinstance(name, str | Path):
            yield (path := Path(name))
            if os.path.isdir(path):  # noqa: PTH112 (Path raises on a long URL)
                yield from (member for member in path.glob("*") if member.suffix.lower() in SUFFIXES)
                yield from bag_members(path)
    for section in (*sources, config.contours, *config.cues.values()):
        names = (value for value in section.parameters.values() if isinstance(value, str))
        yield from map(Path, filter(os.path.isfile, names))


def _check_inputs_are_safe(output: Output, inputs: dict[_Identity, Path]) -> None:
    for file in (output.path, *output.at_risk()):
        if source := inputs.get(_identity(file) or (0, 0)):
            raise InputError(f"{output} would write over the input {source}")
    # A new file in an input folder would be taken for input, in this run or the next.
    target = Path(os.path.realpath(output.path))
    folder = inputs.get(_identity(target.parent) or (0, 0))
    if folder and target.suffix.lower() in SUFFIXES:
        raise InputError(f"{output} would write into the input {folder}")


def _place(path: Path) -> _Identity | str:
    return _identity(path) or os.path.realpath(path)


def _identity(path: Path) -> _Identity | None:
    """The same for every name and link of a file. None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
