"""From a config to nodes, their topics and their endpoints. Every process of a graph derives the same plan."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from msgspec.structs import asdict, replace

from sfg_stream import topics
from sfg_stream.bus.endpoints import tcp_address, to_listen_on
from sfg_stream.config import Config, NodeConfig, SourceConfig, registry
from sfg_stream.config.parameters import parameter_names
from sfg_stream.config.plugins import prepare
from sfg_stream.errors import InputError
from sfg_stream.runtime.sources import kind_of

STAGES = ("ingest", "contours", "sampler", "cues", "aggregator")
# Stages that follow the aggregator, in this order, if their section of the config is enabled.
_LATER_STAGES = ("regions",)
# The nodes that run only when one of these keys is set.
_ON_REQUEST = {
    "writer": ("out",),
    "overlay": ("overlay",),
    "recorder": ("record",),
    "gateway": ("publish",),
    "viewer": ("view",),
    "previews": ("publish", "view"),
}
_OFFERED_TO_SOURCES = ("edges_kind", "depth_scale", "calibration", "rectified", "pair_within")


@dataclass(frozen=True)
class NodeSpec:
    name: str
    kind: str
    sources: tuple[str, ...]
    streams: tuple[str, ...]
    """What the node's class names as its inputs."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    placement: str
    started_with: str | None
    """The external node whose command starts this one too."""
    endpoint: str | None
    listen: str | None
    backlog: int
    read_only: bool
    expendable: bool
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
        self.stages = (*STAGES, *(name for name in _LATER_STAGES if getattr(config, name).enabled))
        self.nodes = {spec.name: spec for spec in self._plan()}
        self.placements = {node.placement for node in self.nodes.values()}
        self._private = launched_whole and "external" not in self.placements
        if launched_whole and "process" in self.placements and sys.platform == "win32":
            raise InputError(
                "`placement: process` needs Unix sockets and inherited pipes, which Windows lacks;"
                " use threads, or start each node with `sfg node`"
            )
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

    @property
    def previews_endpoint(self) -> str:
        """Where the previews node offers pictures: a socket named like its own, or the port after the last node's."""
        beside = self.endpoint(self.nodes["previews"])
        if tcp_address(beside):
            return f"{beside.rpartition(':')[0]}:{self.config.base_port + len(self.nodes)}"
        return f"{beside}-view"

    def listen_address(self, node: NodeSpec) -> str:
        return node.listen or to_listen_on(self.endpoint(node))

    def compression(self, node: NodeSpec) -> str:
        """Only nodes that the config gives an endpoint can have subscribers on other hosts."""
        return self.config.compression if node.endpoint and tcp_address(node.endpoint) else "none"

    def _plan(self) -> Iterator[NodeSpec]:
        config, sections = self.config, _node_sections(self.config)
        shared_names = dict.fromkeys((*STAGES, *_LATER_STAGES, *_ON_REQUEST, *sections))
        own_names = {f"{source}_{name}" for source in config.sources for name in shared_names}
        for name in (name for name in shared_names if name not in own_names):
            wanted = name not in _ON_REQUEST or any(getattr(config, key) for key in _ON_REQUEST[name])
            wanted = name in self.stages if name in _LATER_STAGES else wanted
            # A section is checked even if its node is not wanted in this run.
            if wanted or name in sections or any(f"{source}_{name}" in sections for source in config.sources):
                specs = list(self._specs(name, sections))
                yield from specs if wanted else ()

    def _specs(self, name: str, sections: dict[str, NodeConfig]) -> Iterator[NodeSpec]:
        """One node for all sources, or one for each, whose section `SOURCE_NAME` is laid over the shared one."""
        sources, shared = tuple(self.config.sources), sections.get(name, NodeConfig())
        own_keys = [key for source in sources if (key := f"{source}_{name}") in sections]
        if not (shared.enabled or own_keys or name in self.stages):
            return
        if registry.load("node", shared.kind or name).per_source:
            for source in sources:
                key = f"{source}_{name}"
                section, where = (_laid_over(shared, sections[key]), key) if key in sections else (shared, name)
                if section.enabled:
                    yield self._spec(key if len(sources) > 1 else name, section.kind or name, (source,), section, where)
                elif name in self.stages:
                    raise InputError(f"nodes.{where} can't be switched off: no frame is labelled without that node")
        elif own_keys:
            raise InputError(f"one '{name}' node serves all sources, so write nodes.{name} for nodes.{own_keys[0]}")
        else:
            yield self._spec(name, shared.kind or name, sources, shared, name)

    def _spec(self, name: str, kind: str, sources: tuple[str, ...], section: NodeConfig, where: str) -> NodeSpec:
        node = registry.load("node", kind)
        # A node that takes only diagnostics still has to hear when the sources end.
        streams = [topics.FIGURE_GROUND] if tuple(node.inputs) == (topics.DIAGNOSTICS,) else node.inputs
        streams = [stream for stream in streams if stream != topics.DIAGNOSTICS]
        is_last = name in (self.stages[-1], f"{sources[0]}_{self.stages[-1]}")
        outputs = (topics.FIGURE_GROUND,) if is_last else node.outputs
        placement, started_with = section.placement or self.config.placement, None
        if name == "previews" and self.config.publish and not section.placement:
            # Whoever starts the gateway by hand should not have to start the maker of one of its topics too.
            gateway = self.config.nodes.get("gateway", NodeConfig()).placement or self.config.placement
            if "external" in (gateway, placement):
                placement, started_with = gateway, "gateway"
        return NodeSpec(
            name=name,
            kind=kind,
            sources=sources,
            streams=tuple(node.inputs),
            inputs=tuple(topics.topic(source, stream) for source in sources for stream in streams),
            outputs=tuple(topics.topic(source, stream) for source in sources for stream in outputs),
            placement=placement,
            started_with=started_with,
            endpoint=section.endpoint,
            listen=section.listen,
            backlog=node.backlog,
            read_only=node.read_only,
            expendable=node.expendable,
            build=prepare("node", kind, section, f"nodes.{where}"),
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
                raise InputError(f"the node '{node.name}' subscribes to {topic}, which no node in this run publishes")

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


def _node_sections(config: Config) -> dict[str, NodeConfig]:
    """Configs and recordings of version 0.1 have `playback` under the gateway."""
    gateway = config.nodes.get("gateway", NodeConfig())
    if "playback" not in gateway.parameters:
        return config.nodes
    rest = dict(gateway.parameters)
    moved = NodeConfig(parameters={"playback": rest.pop("playback")})
    previews = _laid_over(moved, config.nodes.get("previews", NodeConfig()))
    return config.nodes | {"gateway": replace(gateway, parameters=rest), "previews": previews}


def _laid_over(shared: NodeConfig, own: NodeConfig) -> NodeConfig:
    given = {key: value for key, value in asdict(own).items() if value is not None}
    return replace(shared, **given | {"parameters": shared.parameters | own.parameters})


def _resolved(name: str, source: SourceConfig, config: Config) -> SourceConfig:
    """With its plugin chosen. One that opens sockets of its own gets the graph's keys."""
    kind = kind_of(name, source)
    security = {"keys": config.keys, "plaintext": config.plaintext}
    if security.keys() & source.parameters.keys():
        security = {}
    wanted = parameter_names(registry.load("source", kind))
    offered = (
        security | {key: getattr(source, key) for key in _OFFERED_TO_SOURCES} | {"regions": config.regions.enabled}
    )
    for role in ("depth", "right"):
        # To a source that has topics, whatever isn't a file is one of them.
        if f"{role}_topic" in wanted and (topic := getattr(source, role)) and not os.path.exists(topic):  # noqa: PTH110
            offered[f"{role}_topic"], source = topic, replace(source, **{role: None})
    shared = {key: value for key, value in offered.items() if value and key in wanted}
    return replace(source, kind=kind, parameters=shared | source.parameters)
