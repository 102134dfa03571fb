"""Watching a run from outside: its processes, and what it has written. The tests use these too."""

from contextlib import suppress
from pathlib import Path

import psutil


def node_processes(launcher: psutil.Process) -> dict[str, psutil.Process]:
    """The launcher's running children, by the name of their node."""
    found = {}
    for child in launcher.children():
        with suppress(psutil.NoSuchProcess):
            if not is_gone(child) and (title := child.name()).startswith("sfg:"):
                found[title.removeprefix("sfg:")] = child
    return found


def is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def line_count(path: Path) -> int:
    return path.read_bytes().count(b"\n") if path.exists() else 0
