"""From a config to nodes, their topics and their endpoints. Every process of a graph derives the same plan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from sfg_stream import registry, topics
from sfg_stream.config import Config, NodeConfig
from sfg_stream.config.plugins import prepare
from sfg_stream.errors import InputError
from sfg_stream.parameters import suggest
from sfg_stream.runtime.sources import kind_of

STAGES = ("ingest", "contours", "sampler", "cues", "aggregator")
# The nodes that run only when one of these keys is set.
_ON_REQUEST = {
    "writer": ("out",),
    "overlay": ("overlay",),
    "recorder": ("record",),
    "gateway": ("publish", "view"),
    "viewer": ("view",),
}


@dataclass(frozen=True)
class NodeSpec:
    name: str
    kind: str
    sources: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    placement: str
    endpoint: str | None
    backlog: int
    build: Callable[..., Any]


class Graph:
    def __init__(self, config: Config, socket_folder: str | None = None) -> None:
        """Without a private `socket_folder`, nodes meet at TCP ports counted from the config's `base_port`."""
        sources = {name: replace(source, kind=kind_of(name, source)) for name, source in config.sources.items()}
        self.config = replace(config, sources=sources)
        self.socket_folder = socket_folder
        self.live = {name: registry.load("source", str(source.kind)).live for name, source in sources.items()}
        self.nodes = {spec.name: spec for spec in self._plan()}
        self._check()

    def is_live(self, node: NodeSpec) -> bool:
        return any(self.live[source] for source in node.sources)

    def subscribers(self, topic: str) -> list[NodeSpec]:
        return [node for node in self.nodes.values() if topic in node.inputs]

    def endpoint(self, node: NodeSpec) -> str:
        """Where the node publishes. Frames pass without a copy when no other process could want them."""
        if node.endpoint is not None:
            return node.endpoint
        index = list(self.nodes).index(node.name)
        placements = {other.placement for other in self.nodes.values()}
        if self.socket_folder is None or "external" in placements:
            return f"tcp://127.0.0.1:{self.config.base_port + index}"
        return f"inproc://{node.name}" if placements == {"thread"} else f"ipc://{self.socket_folder}/{index}"

    def _plan(self) -> Iterator[NodeSpec]:
        config = self.config
        requested = [kind for kind, keys in _ON_REQUEST.items() if any(getattr(config, key) for key in keys)]
        taken = {*STAGES, *_ON_REQUEST}
        taken |= {f"{source}_{kind}" for source in config.sources for kind in taken}
        for name in (*STAGES, *requested, *(name for name in config.nodes if name not in taken)):
            section = config.nodes.get(name, NodeConfig())
            kind = section.kind or name
            if kind not in registry.installed("node"):
                raise InputError(f"unknown node '{kind}'; {suggest(kind, registry.installed('node'))}")
            if registry.load("node", kind).per_source and len(config.sources) > 1:
                for source in config.sources:
                    own_name = f"{source}_{name}"
                    yield self._spec(own_name, kind, (source,), config.nodes.get(own_name, section))
            else:
                yield self._spec(name, kind, tuple(config.sources), section)

    def _spec(self, name: str, kind: str, sources: tuple[str, ...], section: NodeConfig) -> NodeSpec:
        node = registry.load("node", kind)
        return NodeSpec(
            name=name,
            kind=kind,
            sources=sources,
            inputs=tuple(topics.topic(source, stream) for source in sources for stream in node.inputs),
            outputs=tuple(topics.topic(source, stream) for source in sources for stream in node.outputs),
            placement=section.placement or self.config.placement,
            endpoint=section.endpoint,
            backlog=node.backlog,
            build=prepare("node", kind, section, f"nodes.{name}"),
        )

    def _check(self) -> None:
        if self.config.wait_for and not self.config.publish:
            raise InputError("--wait-for needs --publish, or no subscriber could ever join")
        published = {topic for node in self.nodes.values() for topic in node.outputs}
        for node in self.nodes.values():
            for topic in set(node.inputs) - published:
                raise InputError(f"the node '{node.name}' subscribes to {topic}, which no node publishes")
