"""Fitting a config to a recording, so that the same config gives the same labels as when it was recorded."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sfg_stream.config import Config, SourceConfig
from sfg_stream.config.effective import LABEL_SECTIONS, differences, label_settings
from sfg_stream.config.loading import DEFAULT_SOURCE
from sfg_stream.errors import MessageError
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.text.redaction import redact

log = logging.getLogger(__name__)

_OWN_PARAMETERS = ("only", "start", "end")
_KEYS_SHOWN = 4


@contextmanager
def rerun_config(config: Config, path: str) -> Iterator[Config]:
    """`config` with the recorded sources in place of its own, under their recorded names and ignore masks."""
    with RecordingReader(path) as recording, tempfile.TemporaryDirectory(prefix="sfg-") as folder:
        sources = {
            name: _source(section, recording, recorded, Path(folder))
            for name, (recorded, section) in _match(config.sources, recording.sources).items()
        }
        # Objects imply regions, also when they come from the recording.
        if any(_has_objects(recording, name) for name in recording.sources):
            config = replace(config, regions=replace(config.regions, enabled=True))
        yield replace(config, sources=sources)
        for caveat in _caveats(config, recording):
            log.info("%s", caveat)


def _has_objects(recording: RecordingReader, source: str) -> bool:
    with suppress(MessageError):
        return any(entry.frame().objects is not None for entry in islice(recording.entries(source=source), 1))
    return False


def _match(given: dict[str, SourceConfig], recorded: list[str]) -> dict[str, tuple[str, SourceConfig]]:
    """For each source to run, which recorded one it reads, and the user's section for it."""
    if list(given) == [DEFAULT_SOURCE]:
        section = given[DEFAULT_SOURCE]
        names = [str(section.parameters["only"])] if "only" in section.parameters else recorded
        return {name: (name, section) for name in names}
    # With one source on each side, the config may rename it.
    sole = recorded[0] if len(given) == len(recorded) == 1 else None
    wanted = {name: (str(section.parameters.get("only", sole or name)), section) for name, section in given.items()}
    # Left out are the sources that gave no frames, and the others when `only` names one of the config's.
    kept = [name for name, (read, _) in wanted.items() if read in recorded and (read == name or read not in given)]
    return {name: wanted[name] for name in kept} or wanted


def _source(section: SourceConfig, recording: RecordingReader, name: str, folder: Path) -> SourceConfig:
    original: dict[str, Any] = recording.config["sources"].get(name, {})
    # The settings of the camera or bag that was recorded have had their effect.
    parameters = {
        key: value for key, value in section.parameters.items() if key in _OWN_PARAMETERS or key not in original
    }
    mask = section.ignore_mask
    if mask is None and name in recording.sources and name in recording.ignore_masks:
        mask = str(folder / name)
        Path(mask).write_bytes(recording.ignore_masks[name])
    # So have its second camera and calibration. Others take the place of the recorded ones.
    read = {original.get(key) for key in ("depth", "right", "calibration", "depth_topic", "right_topic")}
    spent = [key for key in ("depth", "right", "calibration") if redact(getattr(section, key) or "") in read]
    return replace(
        section,
        **dict.fromkeys(spent),
        uri=str(recording.path),
        kind="recording",
        ignore_mask=mask,
        parameters=parameters | {"only": name},
    )


def _caveats(config: Config, recording: RecordingReader) -> Iterator[str]:
    """Why this run's labels may not be the recorded ones."""
    recorded = {section: recording.config[section] for section in LABEL_SECTIONS if section in recording.config}
    settings = label_settings(config)
    if keys := list(differences(recorded, {section: settings[section] for section in recorded})):
        shown = ", ".join(keys[:_KEYS_SHOWN]) + (" and more" if len(keys) > _KEYS_SHOWN else "")
        yield f"the config differs from the recorded one in {shown}; `sfg info --config` prints that one"
    yield from recording.inexactness
