"""Telling ROS bags from other files and folders, without opening them as bags."""

from pathlib import Path

from sfg_stream.recording.format import profile_of

_ROS2_STORAGE = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_METADATA = "metadata.yaml"


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(bag_members(path))
    return path.name.lower().endswith((".bag", ".bag.active", ".db3")) or profile_of(path) == "ros2"


def bag_members(folder: Path) -> list[Path]:
    """The files of a rosbag2 folder; none for any other folder."""
    storage = [path for suffix in _ROS2_STORAGE for path in folder.glob(f"*{suffix}")]
    # A recorder that was killed leaves no metadata.
    if storage and ((folder / _METADATA).exists() or any(path.stem == f"{folder.name}_0" for path in storage)):
        return [*storage, folder / _METADATA]
    return []
