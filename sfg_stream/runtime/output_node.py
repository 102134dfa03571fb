"""A node that writes files. It declares them, so that they are checked before anything runs."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

from sfg_stream.config import Config
from sfg_stream.outputs.files import Output
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.graph import Graph, NodeSpec
from sfg_stream.runtime.node import Node

__all__ = ["Output", "OutputNode", "declared_files", "files_to_write"]

log = logging.getLogger(__name__)


class OutputNode(Node):
    """Subclasses override `declare`, and write to `self.files`, whose paths may differ from the declared ones."""

    @classmethod
    def declare(cls, config: Config, parameters: Mapping[str, Any]) -> list[Output]:
        """The files that a node with these parameters writes. It may raise InputError, and must create nothing."""
        raise NotImplementedError

    def __init__(self, context: Context, /) -> None:
        super().__init__(context)
        self.files = files_to_write(context.graph, context.spec, context.restarts > 0)
        for declared, file in zip(declared_files(context.graph, context.spec), self.files, strict=True):
            if file.path != declared.path:
                log.info("%s holds earlier results, so these go to %s", declared.path, file.path)


def declared_files(graph: Graph, node: NodeSpec) -> list[Output]:
    """Each source's own node gets files of its own."""
    build = cast(partial, node.build)
    if not issubclass(kind := cast(type, build.func), OutputNode):
        return []
    files = [replace(file, live=graph.is_live(node)) for file in kind.declare(graph.config, build.keywords)]
    if len(node.sources) == len(graph.config.sources):
        return files
    return [file if file.is_stream else replace(file, path=file.of_source(node.sources[0])) for file in files]


def files_to_write(graph: Graph, node: NodeSpec, restarted: bool = False) -> list[Output]:
    """A live run keeps what is there, by writing beside it."""
    keep = restarted or (graph.is_live(node) and not graph.config.overwrite)
    return [file.first_unused() if keep else file for file in declared_files(graph, node)]
