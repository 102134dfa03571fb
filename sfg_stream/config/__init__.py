"""A run's settings: a preset, then a YAML file, then single keys, each laid over the one before."""

from sfg_stream.config.loading import PRESETS, load_config, parse_setting
from sfg_stream.config.schema import (
    AggregatorConfig,
    Config,
    ContoursConfig,
    CueConfig,
    NodeConfig,
    RegionsConfig,
    SamplerConfig,
    SourceConfig,
)

__all__ = [
    "PRESETS",
    "AggregatorConfig",
    "Config",
    "ContoursConfig",
    "CueConfig",
    "NodeConfig",
    "RegionsConfig",
    "SamplerConfig",
    "SourceConfig",
    "load_config",
    "parse_setting",
]
