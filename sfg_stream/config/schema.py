"""Every key of a config, with its type and default. docs/configuration.md says what they mean."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Name = Annotated[str, Meta(pattern=r"^[\w-]+\Z")]
Share = Annotated[float, Meta(ge=0, le=1)]
# The stages reckon in float32, so every number is bounded well inside its range, also on the side of zero.
Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]
Weight = Annotated[float, Meta(ge=-1e6, le=1e6)]
NotNegative = Annotated[float, Meta(ge=0, le=1e6)]
Count = Annotated[int, Meta(ge=0, le=10**18)]
Pixels = Annotated[int, Meta(ge=4096, le=10**18)]
Placement = Literal["thread", "process", "external"]
Compression = Literal["none", "lossless", "jpeg"]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class PluginSection(Section, frozen=True, kw_only=True):
    """Users write a plugin's parameters beside the section's own keys; loading gathers them here."""

    parameters: dict[str, Any] = {}


class SourceConfig(PluginSection, frozen=True, kw_only=True):
    uri: str | None = None
    kind: str | None = None
    fps: Annotated[float, Meta(ge=1e-3, le=1e6)] = 30.0
    stills: bool = False
    bits: Annotated[int, Meta(ge=8, le=16)] | None = None
    edges: str | None = None
    edges_kind: Literal["edge-map", "mask", "labels"] | None = None
    missing_edges: Literal["stop", "empty", "detect"] = "stop"
    edges_start: Count = 0
    objects: str | None = None
    ignore_mask: str | None = None
    depth: str | None = None
    depth_scale: Positive | None = None
    right: str | None = None
    side_by_side: bool = False
    calibration: str | None = None
    rectified: bool = False
    pair_within: NotNegative | None = None
    check_stereo: bool = True


class ContoursConfig(PluginSection, frozen=True, kw_only=True):
    detector: str = "canny"
    max_pixels: Pixels = 180_000
    snap: Annotated[float, Meta(ge=0, le=0.02)] = 0.0
    max_pixels_supplied: Pixels = 600_000


class SamplerConfig(Section, frozen=True):
    spacing: Annotated[float, Meta(ge=1, le=1000)] = 8.0
    smoothing: Annotated[float, Meta(ge=0.5, le=100)] = 5.0
    flow_pixels: Annotated[int, Meta(ge=1024, le=10**18)] = 26_000


class CueConfig(PluginSection, frozen=True, kw_only=True):
    weight: Weight = 1.0


class AggregatorConfig(Section, frozen=True):
    span: Positive = 32.0
    correlation: Annotated[float, Meta(ge=1e-6, le=1)] = 0.25
    correlation_supplied: Annotated[float, Meta(ge=1e-6, le=1)] = 0.1
    memory: NotNegative = 1.0
    consensus: Share = 0.25
    continuation: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    drift: Annotated[float, Meta(ge=1, le=1000)] = 7.0
    caution: NotNegative = 0.1
    hold: NotNegative = 0.2
    switch_cost: Positive = 0.8
    switch_cost_supplied: Positive = 6.0
    min_confidence: Annotated[float, Meta(gt=0.5, le=1)] = 0.55


class RegionsConfig(Section, frozen=True):
    enabled: bool = False
    threshold: Weight = 1.0
    most: Annotated[int, Meta(ge=1, le=1000)] = 40
    pixels: Pixels = 60_000


class NodeConfig(PluginSection, frozen=True, kw_only=True):
    enabled: bool = True
    kind: str | None = None
    placement: Placement | None = None
    endpoint: str | None = None
    listen: str | None = None


class Config(Section, frozen=True):
    preset: str
    sources: dict[Name, SourceConfig]
    contours: ContoursConfig
    sampler: SamplerConfig
    cues: dict[Name, CueConfig]
    aggregator: AggregatorConfig
    regions: RegionsConfig
    nodes: dict[Name, NodeConfig]
    placement: Placement = "thread"
    base_port: Annotated[int, Meta(ge=1024, le=65000)] = 5600
    keys: str | None = None
    plaintext: bool = False
    compression: Compression = "none"
    out: str | None = None
    overlay: str | None = None
    record: str | None = None
    overwrite: bool = False
    publish: str | None = None
    wait_for: Count = 0
    view: bool = False
