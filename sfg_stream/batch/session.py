"""One run of a batch: which inputs are left to do, and what becomes of each outcome."""

import os
import re
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from sfg_stream.batch import fingerprint
from sfg_stream.batch.results import STATE, Results
from sfg_stream.batch.worker import Job, Outcome, Outcomes
from sfg_stream.config import Config, SourceConfig
from sfg_stream.config.plugins import prepare_cues, prepare_detector
from sfg_stream.errors import InputError
from sfg_stream.text.wording import counted

Runner = Callable[[Mapping[str, Job]], Outcomes]

_OTHER_OUTPUTS = ("out", "overlay", "record", "publish", "view")
_PLACEHOLDER = re.compile(r"\{(input|dir|stem)\}")


@dataclass(frozen=True)
class Verdict:
    input: str
    state: Literal["labelled", "up to date", "incomplete", "failed"]
    detail: str


def check_config(config: Config) -> None:
    """Refuse once what would otherwise fail every input."""
    if len(config.sources) > 1:
        raise InputError(f"the config names {len(config.sources)} sources, but a batch reads one at a time")
    for key in _OTHER_OUTPUTS:
        if getattr(config, key):
            raise InputError(f"a batch writes only labels, into --out-dir: leave '{key}' out of the config")
    if "writer" in config.nodes and not config.nodes["writer"].enabled:
        raise InputError("a batch writes its labels with the node 'writer', which the config switches off")
    prepare_detector(config)
    prepare_cues(config)


def distinct_inputs(typed: Sequence[str], out_dir: Path) -> dict[Path, str]:
    """Each input's real path, and how it was typed."""
    inputs = {Path(os.path.realpath(text)): text for text in typed}
    folder = Path(os.path.realpath(out_dir))
    if folder in inputs:
        # On a second run, a wildcard often takes in the results of the first.
        if not (folder / STATE).is_dir():
            raise InputError(f"--out-dir {out_dir} is one of the inputs")
        del inputs[folder]
    return inputs


class Batch:
    def __init__(self, config: Config, inputs: Mapping[Path, str], results: Results) -> None:
        self._config, self._inputs, self._results = config, inputs, results
        self._settings, self._version = fingerprint.of_settings(config), version("sfg-stream")

    def run(self, runner: Runner) -> Generator[Verdict, None, None]:
        fingerprints: dict[Path, str] = {}
        for path, typed in self._inputs.items():
            try:
                fingerprints[path] = self._fingerprint(path)
            except InputError as error:
                yield Verdict(typed, "failed", str(error))
        paths: dict[str, Path] = {}
        for path, name in self._results.names_for(list(fingerprints)).items():
            if self._results.is_current(name, fingerprints[path]):
                yield Verdict(self._inputs[path], "up to date", str(self._results.path(name)))
            else:
                paths[name] = path
        jobs = {name: self._job(path) for name, path in paths.items()}
        with closing(runner(jobs)) as outcomes:
            for name, outcome in outcomes:
                path, labels = paths[name], Path(str(jobs[name].config.out))
                try:
                    yield self._settle(name, path, fingerprints[path], labels, outcome)
                except InputError as error:
                    labels.unlink(missing_ok=True)
                    yield Verdict(self._inputs[path], "failed", f"{error}{self._left_over(name)}")

    def _fingerprint(self, path: Path) -> str:
        try:
            str(path).encode()
            current = self._settings + fingerprint.of_input(path) + fingerprint.of_companions(self._source(path))
        except UnicodeEncodeError:
            raise InputError("its path is not UTF-8 text") from None
        except OSError as error:
            raise InputError(str(error.strerror).lower()) from None
        if not (path.is_file() or path.is_dir()):
            raise InputError("it is not a file or a folder")
        return current

    def _source(self, path: Path) -> SourceConfig:
        """The source for one input, with the patterns that name its own objects, depth and calibration filled in."""
        (source,) = self._config.sources.values()
        # The typed name is kept, because a link's suffix may be all that tells its format.
        typed = Path(self._inputs[path]).absolute()
        parts = {"input": typed, "dir": typed.parent, "stem": typed.name if typed.is_dir() else typed.stem}
        keys = "objects", "depth", "right", "calibration"
        patterns = {key: pattern for key in keys if (pattern := getattr(source, key))}
        filled = {key: _PLACEHOLDER.sub(lambda found: str(parts[found[1]]), text) for key, text in patterns.items()}
        return replace(source, uri=str(typed), **filled)

    def _job(self, path: Path) -> Job:
        """Each graph runs as threads of its worker: several at once would fight over any fixed endpoint."""
        unplaced = dict.fromkeys(("placement", "endpoint", "listen"))
        config = replace(
            self._config,
            sources=dict.fromkeys(self._config.sources, self._source(path)),
            nodes={name: replace(node, **unplaced) for name, node in self._config.nodes.items()},
            placement="thread",
            out=str(self._results.unfinished()),
        )
        return Job(config, str(Path.cwd()), self._version)

    def _settle(self, name: str, path: Path, expected: str, labels: Path, outcome: Outcome) -> Verdict:
        if outcome.problem and not outcome.incomplete:
            raise InputError(outcome.problem)
        if self._fingerprint(path) != expected:
            raise InputError("it changed while the batch was running")
        if not labels.exists():
            raise InputError("its labels were written on a host that doesn't share --out-dir")
        self._results.keep(labels, name, path, None if outcome.incomplete else expected)
        written = f"{counted(outcome.frames, 'frame')} in {self._results.path(name, complete=not outcome.incomplete)}"
        if outcome.incomplete:
            return Verdict(self._inputs[path], "incomplete", f"{outcome.problem}; {written}{self._left_over(name)}")
        return Verdict(self._inputs[path], "labelled", written)

    def _left_over(self, name: str) -> str:
        return f"; {self._results.path(name)} is from an earlier run" if self._results.path(name).exists() else ""
