"""Telling ROS bags from other files and folders, without opening them as bags."""

from pathlib import Path

from sfg_stream.inputs.mcap_files import profile_of

_ROS1_ENDINGS = (".bag", ".bag.active")
PACKED_ENDINGS = (".mcap.zstd", ".db3.zstd")
# Tools that merge or convert MCAP files leave the profile empty.
_MCAP_PROFILES = ("ros1", "ros2", "")


def is_bag(path: Path) -> bool:
    return bool(bag_members(path)) if path.is_dir() else is_ros1_bag(path) or _is_storage(path)


def is_ros1_bag(path: Path) -> bool:
    return path.name.lower().endswith(_ROS1_ENDINGS) and not path.is_dir()


def bag_members(folder: Path) -> list[Path]:
    """The files of a rosbag2 folder; none for any other folder."""
    candidates = (path for pattern in ("*.db3", "*.mcap", "*.zstd") for path in folder.glob(pattern))
    storage = [path for path in candidates if _is_storage(path)]
    metadata = folder / "metadata.yaml"
    # A recorder that was killed leaves no metadata, but its files are still numbered.
    return [*storage, metadata] if any(metadata.exists() or path.stem.endswith("_0") for path in storage) else []


def _is_storage(path: Path) -> bool:
    return path.name.lower().endswith((".db3", *PACKED_ENDINGS)) or profile_of(path) in _MCAP_PROFILES
