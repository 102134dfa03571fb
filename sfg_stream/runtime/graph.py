"""From a config to nodes, their topics and their endpoints. Every process of a graph derives the same plan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from sfg_stream import topics
from sfg_stream.bus.endpoints import tcp_address, to_listen_on
from sfg_stream.config import Config, NodeConfig, SourceConfig, registry
from sfg_stream.config.parameters import parameter_names
from sfg_stream.config.plugins import prepare
from sfg_stream.errors import InputError
from sfg_stream.runtime.sources import kind_of
from sfg_stream.text.wording import suggest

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
    listen: str | None
    backlog: int
    read_only: bool
    build: Callable[..., Any]

    @property
    def settings(self) -> dict[str, Any]:
        """As a config would give them, with the defaults filled in."""
        own = {"kind": self.kind, "placement": self.placement, "endpoint": self.endpoint, "listen": self.listen}
        return own | cast(partial, self.build).keywords


class Graph:
    def __init__(self, config: Config, launched_whole: bool = False, socket_folder: str | None = None) -> None:
        """Unless one launcher starts them all, nodes meet at TCP ports counted from the config's `base_port`.

        Otherwise they meet inside the process, or in a private `socket_folder` if there are several processes.
        """
        sources = {name: _resolved(name, source, config) for name, source in config.sources.items()}
        self.config = replace(config, sources=sources)
        self.socket_folder = socket_folder
        self.live = {name: registry.load("source", str(source.kind)).live for name, source in sources.items()}
        self.nodes = {spec.name: spec for spec in self._plan()}
        self.placements = {node.placement for node in self.nodes.values()}
        self._private = launched_whole and "external" not in self.placements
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
        if not self._private:
            return f"tcp://127.0.0.1:{self.config.base_port + index}"
        return f"ipc://{self.socket_folder}/{index}" if "process" in self.placements else f"inproc://{node.name}"

    def listen_address(self, node: NodeSpec) -> str:
        return node.listen or to_listen_on(self.endpoint(node))

    def compression(self, node: NodeSpec) -> str:
        """Only nodes that the config gives an endpoint can have subscribers on other hosts."""
        return self.config.compression if node.endpoint and tcp_address(node.endpoint) else "none"

    def output_path(self, node: NodeSpec, path: str, restarts: int = 0) -> Path:
        """Each source's own node gets a file of its own, and so does a node that was restarted."""
        target = Path(path)
        own_source = node.sources if len(node.sources) < len(self.config.sources) else ()
        restart = (f"restart{restarts}",) if restarts else ()
        return target.with_stem("-".join((target.stem, *own_source, *restart))) if own_source or restart else target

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
            listen=section.listen,
            backlog=node.backlog,
            read_only=node.read_only,
            build=prepare("node", kind, section, f"nodes.{name}"),
        )

    def _check(self) -> None:
        if not self.config.sources:
            raise InputError("every source of the config is switched off")
        if self.config.wait_for and not self.config.publish:
            raise InputError("--wait-for needs --publish, or no subscriber could ever join")
        self._check_endpoints()
        published = {topic for node in self.nodes.values() for topic in node.outputs}
        for node in self.nodes.values():
            for topic in set(node.inputs) - published:
                raise InputError(f"the node '{node.name}' subscribes to {topic}, which no node publishes")

    def _check_endpoints(self) -> None:
        owners = {self.config.publish: "--publish"}
        for node in self.nodes.values():
            if node.listen and not node.endpoint:
                raise InputError(f"the node '{node.name}' has `listen` but no `endpoint` for the others to connect to")
            endpoint = self.endpoint(node)
            if (address := tcp_address(endpoint)) and address[0] in ("*", "0.0.0.0", "::"):
                raise InputError(
                    f"nothing can connect to {endpoint}: name {node.name}'s host, and put this in `listen`"
                )
            if (owner := owners.setdefault(endpoint, node.name)) != node.name:
                raise InputError(f"{owner} and {node.name} can't both have the endpoint {endpoint}")


def _resolved(name: str, source: SourceConfig, config: Config) -> SourceConfig:
    """With its plugin chosen. One that opens sockets of its own gets the graph's keys."""
    kind = kind_of(name, source)
    security = {"keys": config.keys, "plaintext": config.plaintext}
    if security.keys() & source.parameters.keys():
        security = {}
    wanted = parameter_names(registry.load("source", kind))
    offered = security | {"edges_kind": source.edges_kind}
    shared = {key: value for key, value in offered.items() if value and key in wanted}
    return replace(source, kind=kind, parameters=shared | source.parameters)
