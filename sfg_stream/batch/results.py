"""The output folder. A hidden folder inside it holds the unfinished files, and a receipt for each result."""

import fcntl
import hashlib
import os
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from sfg_stream.errors import InputError

STATE = ".sfg-batch"
# Leaves room for our suffixes within the 255 bytes of a file name.
_MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class _Receipt:
    version: Literal[1]
    input: str
    fingerprint: str | None
    """None if the result is incomplete."""
    written: tuple[int, int]
    """The size and time of the labels file that this vouches for."""


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder, self._state = folder, folder.resolve() / STATE
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            self._lock = (self._state / "lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another sfg batch is writing to {folder}") from None
        except OSError as error:
            raise InputError(f"can't write to --out-dir {folder}: {error.strerror}") from None
        self._remove_unfinished()
        self._receipts: dict[str, _Receipt] = {}
        for path in self._state.glob("*.json"):
            with suppress(msgspec.DecodeError):
                self._receipts[path.stem] = msgspec.json.decode(path.read_bytes(), type=_Receipt)

    def names_for(self, inputs: Sequence[Path]) -> dict[Path, str]:
        """An input keeps the name that it had. A new one gets the shortest that no other input or file has."""
        known = {Path(receipt.input): name for name, receipt in self._receipts.items()}
        names = {path: known[path] for path in inputs if path in known}
        present = (
            path.name.removesuffix(".incomplete").removesuffix(".jsonl") for path in self.folder.glob("*.jsonl*")
        )
        # Case is folded because some file systems fold it.
        taken = {name.casefold() for name in (*self._receipts, *present)}
        for naming in (_by_stem, _by_folder, _by_suffix, _by_hash):
            wanted = {path: naming(path) for path in inputs if path not in names}
            claims = Counter(name.casefold() for name in wanted.values())
            for path, name in wanted.items():
                if naming is _by_hash or (claims[name.casefold()] == 1 and name.casefold() not in taken):
                    names[path] = name
                    taken.add(name.casefold())
        return names

    def path(self, name: str, complete: bool = True) -> Path:
        return self.folder / f"{name}.jsonl{'' if complete else '.incomplete'}"

    def is_current(self, name: str, fingerprint: str) -> bool:
        receipt = self._receipts.get(name)
        if receipt is None or receipt.fingerprint != fingerprint or not self.path(name).exists():
            return False
        return receipt.written == _size_and_time(self.path(name))

    def unfinished(self) -> Path:
        """A name that not even a stray worker of an earlier batch writes to."""
        return self._state / f"{secrets.token_hex(8)}.part"

    def keep(self, labels: Path, name: str, source: Path, fingerprint: str | None) -> None:
        """The receipt goes first: if we stop in between, it doesn't match the file, and the input is done again."""
        receipt = self.unfinished()
        receipt.write_bytes(msgspec.json.encode(_Receipt(1, str(source), fingerprint, _size_and_time(labels))))
        _move_durably(receipt, self._state / f"{name}.json")
        _move_durably(labels, self.path(name, complete=fingerprint is not None))
        if fingerprint is not None:
            self.path(name, complete=False).unlink(missing_ok=True)

    def close(self) -> None:
        self._remove_unfinished()
        self._lock.close()

    def _remove_unfinished(self) -> None:
        for path in self._state.glob("*.part"):
            path.unlink(missing_ok=True)


def _by_stem(path: Path) -> str:
    return _short(path.name if path.is_dir() else path.stem)


def _by_folder(path: Path) -> str:
    return _short(f"{path.parent.name}-{_by_stem(path)}")


def _by_suffix(path: Path) -> str:
    return _short(path.name)


def _by_hash(path: Path) -> str:
    return f"{_by_stem(path)}-{hashlib.sha256(bytes(path)).hexdigest()[:12]}"


def _short(name: str) -> str:
    return os.fsencode(name)[:_MAX_NAME_BYTES].decode(errors="ignore").lstrip(".") or "labels"


def _size_and_time(path: Path) -> tuple[int, int]:
    state = path.stat()
    return state.st_size, state.st_mtime_ns


def _move_durably(source: Path, target: Path) -> None:
    with source.open("rb") as file:
        os.fsync(file.fileno())
    source.replace(target)
